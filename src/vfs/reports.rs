//! Log lines about files, each written once however often its cause is met.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash, RandomState};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use lru::LruCache;
use parking_lot::Mutex;

use crate::sys::shown;

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(16_384).unwrap();

pub struct Reports {
    /// Every error met, logged or not.
    pub errors: AtomicU64,
    hasher: RandomState,
    written: Mutex<LruCache<u64, ()>>,
}

impl Reports {
    pub fn new() -> Self {
        Self {
            errors: AtomicU64::new(0),
            hasher: RandomState::new(),
            written: Mutex::new(LruCache::sparse(REMEMBERED)),
        }
    }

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

    fn is_new(&self, path: &Path, topic: impl Hash) -> bool {
        let key = self.hasher.hash_one((path, topic));
        self.written.lock().put(key, ()).is_none()
    }
}
