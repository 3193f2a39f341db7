//! Where a source is shown only decoded, no rows may be lost or doubled over its plain name.

use lzofs_format::error::Result;
use lzofs_storage::{FileType, is_valid_name};

use super::pairs::Pair;
use lzofs_core::names;

/// Gives the type of a real entry that the rules let in.
pub type Probe<'a> = &'a dyn Fn(&[u8]) -> Result<Option<FileType>>;
type Compare<'a> = &'a dyn Fn(&[u8], &[u8]) -> Result<Pair>;

/// What can be asked about the real entries of one folder.
pub struct Siblings<'a> {
    pub probe: Probe<'a>,
    /// Compares a real file with the content of the source that claims its name.
    pub compare: Compare<'a>,
    /// Whether a regular file is one of Hadoop's Snappy or LZ4 codec, and is to be decoded.
    pub is_in_blocks: &'a dyn Fn(&[u8]) -> Result<bool>,
}

impl Siblings<'_> {
    pub fn is_file(&self, name: &[u8]) -> Result<bool> {
        Ok(is_valid_name(name) && (self.probe)(name)? == Some(FileType::RegularFile))
    }

    /// The source that wins a plain name.
    pub fn source_of_plain(&self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        for claimant in names::claimants(name) {
            if self.is_file(&claimant)? {
                return Ok(Some(claimant));
            }
        }
        Ok(None)
    }

    /// The source that claims the name of the regular file `real`, and how the two compare.
    fn pair_of(&self, real: &[u8]) -> Result<Option<(Vec<u8>, Pair)>> {
        let Some(source) = self.source_of_plain(real)? else {
            return Ok(None);
        };
        // Hadoop's jobs leave no input beside their output, and two of them may write the same rows.
        if names::is_deflate_name(&source) {
            return Ok(Some((source, Pair::Different)));
        }
        let pair = match (self.compare)(real, &source)? {
            // A source is decoded, so no other can take its place.
            Pair::SourceIsLonger if names::is_source_name(real) => Pair::Different,
            pair => pair,
        };
        Ok(Some((source, pair)))
    }

    /// The source that is shown in place of the regular file `real`, which is only its start.
    pub fn longer_source(&self, real: &[u8]) -> Result<Option<Vec<u8>>> {
        let pair = self.pair_of(real)?;
        Ok(pair
            .filter(|pair| pair.1 == Pair::SourceIsLonger)
            .map(|pair| pair.0))
    }

    /// Whether a source's rows are there under its plain name. If not, it is decoded under its own.
    pub fn is_under_plain_name(&self, source: &[u8]) -> Result<bool> {
        let Some(plain) = names::plain_name(source).filter(|plain| is_valid_name(plain)) else {
            return Ok(false);
        };
        if self.source_of_plain(&plain)?.as_deref() != Some(source) {
            return Ok(false);
        }
        Ok(match (self.probe)(&plain)? {
            None => true,
            Some(FileType::RegularFile) => self
                .pair_of(&plain)?
                .is_some_and(|pair| pair.1 != Pair::Different),
            Some(_) => false,
        })
    }
}
