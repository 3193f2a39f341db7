//! The names of a table: each data file once, decoded. What holds no rows never gets this far.

use lzofs_format::error::Result;
use lzofs_storage::FileType;

use super::decoded::{is_under_plain_name, longer_source, source_of_plain};
use super::target::{Compare, Probe};
use super::{Target, View, names};

pub fn resolve(name: &[u8], probe: Probe<'_>, compare: Compare<'_>) -> Result<Option<Target>> {
    let decoded = |source: Vec<u8>| Target::View(View::Plain, source);
    Ok(match probe(name)? {
        None => source_of_plain(name, probe)?.map(decoded),
        Some(FileType::RegularFile) if names::is_source_name_in_any_case(name) => {
            (!is_under_plain_name(name, probe, compare)?).then(|| decoded(name.to_vec()))
        }
        Some(FileType::RegularFile) => {
            Some(longer_source(name, probe, compare)?.map_or(Target::Unopened, decoded))
        }
        Some(kind) => Some(Target::Real(kind)),
    })
}
