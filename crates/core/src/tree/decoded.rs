//! Where a source is shown only decoded, no rows may be lost or doubled over its plain name.

use lzofs_format::error::Result;
use lzofs_storage::{FileType, is_valid_name};

use super::names;
use super::pairs::Pair;
use super::target::{Compare, Probe};

pub fn is_file(name: &[u8], probe: Probe<'_>) -> Result<bool> {
    Ok(is_valid_name(name) && probe(name)? == Some(FileType::RegularFile))
}

/// The source that wins a plain name.
pub fn source_of_plain(name: &[u8], probe: Probe<'_>) -> Result<Option<Vec<u8>>> {
    for claimant in names::claimants(name) {
        if is_file(&claimant, probe)? {
            return Ok(Some(claimant));
        }
    }
    Ok(None)
}

/// The source that claims the name of the regular file `real`, and how the two compare.
fn pair_of(real: &[u8], probe: Probe<'_>, compare: Compare<'_>) -> Result<Option<(Vec<u8>, Pair)>> {
    let Some(source) = source_of_plain(real, probe)? else {
        return Ok(None);
    };
    // Hadoop's jobs leave no input beside their output, and two of them may write the same rows.
    if names::is_deflate_name(&source) {
        return Ok(Some((source, Pair::Different)));
    }
    let pair = match compare(real, &source)? {
        // A source is decoded, so no other can take its place.
        Pair::SourceIsLonger if names::is_source_name(real) => Pair::Different,
        pair => pair,
    };
    Ok(Some((source, pair)))
}

/// The source that is shown in place of the regular file `real`, which is only its start.
pub fn longer_source(
    real: &[u8],
    probe: Probe<'_>,
    compare: Compare<'_>,
) -> Result<Option<Vec<u8>>> {
    let pair = pair_of(real, probe, compare)?;
    Ok(pair
        .filter(|pair| pair.1 == Pair::SourceIsLonger)
        .map(|pair| pair.0))
}

/// Whether a source's rows are there under its plain name. If not, it is decoded under its own.
pub fn is_under_plain_name(source: &[u8], probe: Probe<'_>, compare: Compare<'_>) -> Result<bool> {
    let Some(plain) = names::plain_name(source).filter(|plain| is_valid_name(plain)) else {
        return Ok(false);
    };
    if source_of_plain(&plain, probe)?.as_deref() != Some(source) {
        return Ok(false);
    }
    Ok(match probe(&plain)? {
        None => true,
        Some(FileType::RegularFile) => {
            pair_of(&plain, probe, compare)?.is_some_and(|pair| pair.1 != Pair::Different)
        }
        Some(_) => false,
    })
}
