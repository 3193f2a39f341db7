//! Log lines about files, each written once however often its cause is met.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash, RandomState};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use lzofs_core::read::Layout;
use lzofs_core::recent::Recent;
use lzofs_format::error::Error;
use lzofs_storage::shown;
use rustix::io::Errno;

use super::error;

const REMEMBERED: usize = 16_384;

#[derive(Default)]
pub struct Reports {
    /// Every error met, logged or not.
    pub errors: AtomicU64,
    hasher: RandomState,
    written: Recent<u64, (), REMEMBERED>,
}

impl Reports {
    /// Warnings that differ only in their numbers, as those of a growing file do, get one line.
    pub fn warn(&self, path: &Path, message: &str) {
        if self.is_new(path, message.replace(|c: char| c.is_ascii_digit(), "")) {
            tracing::warn!("{}: {message}", shown(path));
        }
    }

    /// Errors with the same `topic` get one line between them.
    pub fn error(&self, path: &Path, topic: impl Hash, message: impl Display) {
        self.errors.fetch_add(1, Ordering::Relaxed);
        if self.is_new(path, topic) {
            tracing::error!("{}: {message}", shown(path));
        }
    }

    /// Logs a failure of the storage, though not its ordinary answers, and gives the errno.
    pub fn failure(&self, path: &Path, failure: &Error) -> Errno {
        let is_ordinary = match failure.cause().map(Errno::from_io_error) {
            Some(Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS)) | None => true,
            Some(_) => matches!(failure, Error::Absent(_)),
        };
        if !is_ordinary {
            self.error(path, failure.to_string(), failure);
        }
        error::of_tree(failure)
    }

    /// Logs a failed read, once for each kind of failure and version of a file.
    pub fn read_failure(&self, layout: &Layout, failure: &Error) -> Errno {
        let (path, version) = (&layout.path, layout.status.version);
        match failure {
            Error::Interrupted => {}
            // Files that are still being written would otherwise get a line for each version.
            Error::Damaged(damage) if layout.map.ending.damage() == Some(damage) => {
                self.error(path, (version.identity, damage.outcome.name()), failure);
            }
            _ => self.error(path, (version, std::mem::discriminant(failure)), failure),
        }
        error::of_read(failure)
    }

    fn is_new(&self, path: &Path, topic: impl Hash) -> bool {
        let key = self.hasher.hash_one((path, topic));
        self.written.put(key, ()).is_none()
    }
}
