//! The names of a table: each data file once, decoded. What holds no rows never gets this far.

use lzofs_format::error::Result;
use lzofs_storage::{FileType, is_valid_name};

use super::target::Probe;
use super::views::source_of_plain;
use super::{Target, View, names};

pub fn resolve(name: &[u8], probe: Probe<'_>) -> Result<Option<Target>> {
    let decoded = |source: &[u8]| Target::View(View::Plain, source.to_vec());
    Ok(match (probe(name)?, names::plain_name(name)) {
        (None, _) => source_of_plain(name, probe)?.map(|source| decoded(&source)),
        (Some(FileType::RegularFile), Some(plain)) => {
            (!is_counted_as(name, &plain, probe)?).then(|| decoded(name))
        }
        (Some(FileType::RegularFile), None) if names::is_source_name_in_any_case(name) => {
            Some(decoded(name))
        }
        (Some(FileType::RegularFile), None) => Some(Target::Unopened),
        (Some(kind), _) => Some(Target::Real(kind)),
    })
}

/// Whether a source's rows are there under its plain name.
fn is_counted_as(source: &[u8], plain: &[u8], probe: Probe<'_>) -> Result<bool> {
    if !is_valid_name(plain) || source_of_plain(plain, probe)?.as_deref() != Some(source) {
        return Ok(false);
    }
    Ok(match probe(plain)? {
        None => true,
        // lzop keeps its input, and Hadoop's jobs have none beside their output.
        Some(FileType::RegularFile) => !names::is_deflate_name(source),
        Some(_) => false,
    })
}
