//! The names of a table: each data file once, decoded. What holds no rows never gets this far.

use lzofs_format::error::Result;
use lzofs_storage::{FileType, is_valid_name};

use super::decoded::Siblings;
use super::{Target, View};
use lzofs_core::compression;
use lzofs_core::names;

impl Siblings<'_> {
    pub fn in_table(&self, name: &[u8]) -> Result<Option<Target>> {
        let decoded = |source: Vec<u8>| Target::View(View::Plain, source);
        Ok(match (self.probe)(name)? {
            None => self.source_of(name)?.map(decoded),
            Some(FileType::RegularFile) if names::is_source_name_in_any_case(name) => {
                (!self.is_under_plain_name(name)?).then(|| decoded(name.to_vec()))
            }
            Some(FileType::RegularFile) => match self.longer_source(name)? {
                Some(source) => Some(decoded(source)),
                None if (self.is_in_blocks)(name)? => {
                    let plain = compression::without_codec_suffix(name)
                        .filter(|plain| is_valid_name(plain));
                    let is_under_plain_name = match plain {
                        Some(plain) if (self.probe)(plain)?.is_none() => {
                            self.source_of(plain)?.as_deref() == Some(name)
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
    fn source_of(&self, plain: &[u8]) -> Result<Option<Vec<u8>>> {
        if let Some(source) = self.source_of_plain(plain)? {
            return Ok(Some(source));
        }
        for (suffix, _) in compression::CODEC_SUFFIXES {
            let source = [plain, suffix].concat();
            if (self.probe)(&source)? == Some(FileType::RegularFile)
                && (self.is_in_blocks)(&source)?
            {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }
}
