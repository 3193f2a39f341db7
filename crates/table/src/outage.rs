//! Telling when a storage is plainly down, so that not every file is given its own minute.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Error, Result};
use lzofs_storage::OUTLASTED_RETRIES;
use lzofs_threads::interrupt;
use lzofs_threads::sync::Mutex;

/// So many files or folders in a row have used up their retries.
const PLAINLY_DOWN: usize = 3;

/// By bucket, cluster or server.
#[derive(Default)]
pub struct Outages(Mutex<HashMap<PathBuf, Outage>>);

#[derive(Clone, Default)]
pub struct Outage(Arc<AtomicUsize>);

impl Outages {
    /// Of the storage that a URL is in.
    pub fn at(&self, url: &Path) -> Outage {
        let site = url.components().take(2).collect();
        self.0.lock().entry(site).or_default().clone()
    }
}

impl Outage {
    pub fn is_down(&self) -> bool {
        self.0.load(Relaxed) >= PLAINLY_DOWN
    }

    /// Once the storage is down, the waits of `work` end in `Interrupted`.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        let outage = self.clone();
        interrupt::nested_scope(move || outage.is_down(), work)
    }

    /// Fails with `Interrupted` if the storage is down, or goes down meanwhile.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = self.watch(|| interrupt::check().and_then(|()| work()));
        match &result {
            Ok(_) if !self.is_down() => self.0.store(0, Relaxed),
            Ok(_) => {}
            Err(error) => self.note(error),
        }
        result
    }

    pub fn note(&self, error: &Error) {
        if error
            .cause()
            .is_some_and(|cause| cause.kind() == OUTLASTED_RETRIES)
        {
            self.0.fetch_add(1, Relaxed);
        }
    }
}
