//! The names of a table: each data file once, decoded. What holds no rows never gets this far.

use lzofs_format::error::Result;
use lzofs_storage::{FileType, is_valid_name};

use super::decoded::{is_under_plain_name, longer_source, source_of_plain};
use super::target::{Compare, Probe};
use super::{Target, View, names};
use crate::encoding;

/// Whether a regular file is one of Hadoop's Snappy or LZ4 codec, and is to be decoded.
type InBlocks<'a> = &'a dyn Fn(&[u8]) -> Result<bool>;

pub fn resolve(
    name: &[u8],
    probe: Probe<'_>,
    compare: Compare<'_>,
    is_in_blocks: InBlocks<'_>,
) -> Result<Option<Target>> {
    let decoded = |source: Vec<u8>| Target::View(View::Plain, source);
    Ok(match probe(name)? {
        None => source_of(name, probe, is_in_blocks)?.map(decoded),
        Some(FileType::RegularFile) if names::is_source_name_in_any_case(name) => {
            (!is_under_plain_name(name, probe, compare)?).then(|| decoded(name.to_vec()))
        }
        Some(FileType::RegularFile) => match longer_source(name, probe, compare)? {
            Some(source) => Some(decoded(source)),
            None if is_in_blocks(name)? => {
                let plain =
                    encoding::without_codec_suffix(name).filter(|plain| is_valid_name(plain));
                let is_under_plain_name = match plain {
                    Some(plain) if probe(plain)?.is_none() => {
                        source_of(plain, probe, is_in_blocks)?.as_deref() == Some(name)
                    }
                    _ => false,
                };
                (!is_under_plain_name).then(|| decoded(name.to_vec()))
            }
            None => Some(Target::Unopened),
        },
        Some(kind) => Some(Target::Real(kind)),
    })
}

/// The source that wins a plain name: an LZO file, or else one of Hadoop's other block codecs.
fn source_of(
    plain: &[u8],
    probe: Probe<'_>,
    is_in_blocks: InBlocks<'_>,
) -> Result<Option<Vec<u8>>> {
    if let Some(source) = source_of_plain(plain, probe)? {
        return Ok(Some(source));
    }
    for (suffix, _) in encoding::CODEC_SUFFIXES {
        let source = [plain, suffix].concat();
        if probe(&source)? == Some(FileType::RegularFile) && is_in_blocks(&source)? {
            return Ok(Some(source));
        }
    }
    Ok(None)
}
