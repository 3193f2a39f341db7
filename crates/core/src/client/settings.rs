//! How a client reads.

#![expect(
    unpredictable_function_pointer_comparisons,
    reason = "a false difference only makes a second client"
)]

use std::io;

use lzofs_format::error::Tolerance;
use lzofs_storage::{Connect, Location, RemoteOptions};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub cache_size: usize,
    pub threads: usize,
    pub index_dir: Option<Location>,
    /// The most that a local store may take on disk.
    pub index_dir_size: u64,
    /// Whether a block map in the store may stand in for a scan.
    pub trusts_store: bool,
    /// Whether a file whose size someone waits for is likely to be read next, as in a mount.
    pub expects_reads: bool,
    pub allow_truncated: bool,
    pub allow_unterminated: bool,
    pub ignore_crc: bool,
    pub remote: RemoteOptions,
    /// `None` in a build without remote storage.
    pub connect: Option<Connect>,
}

impl Settings {
    /// For reading straight through, where the cache holds little but what is read ahead.
    pub fn for_threads(threads: usize) -> Self {
        Self {
            cache_size: (64 << 20).max(threads.saturating_mul(8 << 20)),
            threads,
            index_dir: None,
            index_dir_size: 256 << 20,
            trusts_store: true,
            expects_reads: false,
            allow_truncated: false,
            allow_unterminated: false,
            ignore_crc: false,
            remote: RemoteOptions::default(),
            connect: None,
        }
    }

    pub fn tolerance(&self) -> Tolerance {
        Tolerance::new(self.allow_unterminated, self.allow_truncated)
    }

    /// The store that `--index-dir` names. Without that option it is `lzofs` in the user's cache folder.
    pub fn index_dir(option: Option<&Location>) -> io::Result<Option<Location>> {
        match option {
            Some(Location::Path(dir)) if dir == "none" => Ok(None),
            Some(dir) => dir.absolute().map(Some),
            None => Ok(dirs::cache_dir().map(|cache| Location::Path(cache.join("lzofs")))),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::for_threads(lzofs_threads::cores())
    }
}
