//! Reading only some of a table: by `--include` and `--exclude`, or by a glob in place of the table's path.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::GlobMatcher;
use lzofs_core::options::glob;
use lzofs_core::split::tails;
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Location, Scheme};

use lzofs_core::names;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// A path, and the same without its LZO suffix.
fn spellings(path: &Path) -> impl Iterator<Item = PathBuf> {
    let plain = path
        .file_name()
        .and_then(|name| names::plain_name(name.as_bytes()));
    let plain = plain.map(|plain| path.with_file_name(OsStr::from_bytes(&plain)));
    [path.to_owned()].into_iter().chain(plain)
}

#[derive(Clone, Default)]
pub struct Selection {
    pub excludes: Vec<GlobMatcher>,
    /// With none, every file is read.
    pub includes: Vec<GlobMatcher>,
}

impl Selection {
    /// Whether an include matches a tail of the file's path, or of one of its folders from `root` down.
    pub fn take_file(&self, root: &Path, path: &Path) -> bool {
        let is_match = |tail: &Path| self.includes.iter().any(|glob| glob.is_match(tail));
        let places = path.ancestors().take_while(|place| place.starts_with(root));
        self.includes.is_empty()
            || places
                .flat_map(spellings)
                .any(|place| tails(&place).any(is_match))
    }

    /// False if no file below this folder can be taken, so that it need not be listed. A key comes only
    /// once in a partition's path, so `dt=3` rules out all below `dt=4`.
    pub fn may_take_below(&self, root: &Path, folder: &Path) -> bool {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let key = name
            .split_inclusive('=')
            .next()
            .filter(|key| key.ends_with('='));
        let rules_out = |include: &GlobMatcher| {
            let first = include.glob().glob().split('/').next().unwrap_or_default();
            key.is_some_and(|key| first.starts_with(key))
                && glob(first).is_ok_and(|first| !first.is_match(&*name))
        };
        !self.includes.iter().all(rules_out) || self.take_file(root, folder)
    }
}

/// The part of a source from its first name with a wildcard on.
pub struct Pattern {
    pub whole: GlobMatcher,
    /// For each level of folders, as far as the pattern fixes the level.
    levels: Vec<GlobMatcher>,
}

impl Pattern {
    /// The folder before the first wildcard, and the rest. `None` if there is no wildcard.
    pub fn split(source: &Location) -> Result<Option<(Location, Self)>> {
        let text = match source {
            Location::Path(path) => path.to_str(),
            Location::Url(url) => (url.scheme != Scheme::Web).then(|| url.with_secrets()),
        };
        let halves = text.and_then(|text| {
            let slash = text[..text.find(WILDCARDS)?].rfind('/');
            Some(slash.map_or((".", text), |slash| text.split_at(slash + 1)))
        });
        let Some((folder, rest)) = halves else {
            return Ok(None);
        };
        let rest = rest.trim_end_matches('/');
        let levels = rest.split('/').take_while(|level| !level.contains("**"));
        let pattern = Self {
            whole: glob(rest).map_err(|error| Error::new(ErrorKind::InvalidInput, error))?,
            // Braces with a slash in them are no glob by halves.
            levels: levels.map_while(|level| glob(level).ok()).collect(),
        };
        Ok(Some((Location::parse(folder.as_ref())?, pattern)))
    }

    /// Whether it matches a file or one of its folders. Paths are those below the fixed folder.
    pub fn takes_file(&self, path: &Path) -> bool {
        let places = path.ancestors().filter(|place| *place != "");
        places
            .flat_map(spellings)
            .any(|place| self.whole.is_match(place))
    }

    pub fn may_take_below(&self, folder: &Path) -> bool {
        folder
            .iter()
            .zip(&self.levels)
            .all(|(name, level)| level.is_match(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_include_takes_files_by_their_folders_and_spares_other_partitions_a_listing() {
        let includes = |text| Selection {
            includes: vec![glob(text).unwrap()],
            ..Selection::default()
        };
        let (root, file) = (Path::new("/data/t"), Path::new("/data/t/y=1/m=2/a.csv.lzo"));
        for (text, is_taken) in [
            ("m=2", true),
            ("y=1/m=*", true),
            ("*.csv", true),
            ("t", true),
            ("data", false),
            ("m=3", false),
        ] {
            assert_eq!(includes(text).take_file(root, file), is_taken, "{text}");
        }
        for (text, is_listed) in [
            ("y=1", true),
            ("y=1/m=2", true),
            ("m=3", true),
            ("y=2", false),
            ("y={2,3}/m=2", false),
        ] {
            assert_eq!(
                includes(text).may_take_below(root, &root.join("y=1")),
                is_listed,
                "{text}"
            );
        }
    }
}
