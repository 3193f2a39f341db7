//! What all readers of one client share. `ranges.rs` has the reads themselves.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::cache::Cache;
use super::prefetcher::Prefetcher;

/// More than a reader such as `head` takes to fill its pipe and leave.
const SLOW_START: u64 = 2 << 20;

#[derive(Default)]
pub struct Counters {
    pub hits: AtomicU64,
    pub misses: AtomicU64,
    pub blocks_decoded: AtomicU64,
    pub bytes_decoded: AtomicU64,
}

pub struct Engine {
    pub counters: Counters,
    pub(super) cache: Cache,
    pub(super) prefetcher: Prefetcher,
}

impl Engine {
    pub fn new(cache_size: usize, threads: usize) -> Arc<Self> {
        Arc::new(Self {
            counters: Counters::default(),
            cache: Cache::new(cache_size),
            prefetcher: Prefetcher::new(cache_size, threads),
        })
    }

    /// Fetches little ahead at first, for a command whose reader may want only a few lines.
    pub fn start_slowly(&self) {
        self.prefetcher.slow_start.store(SLOW_START, Relaxed);
    }

    /// Bytes cached, and the most there may be.
    pub fn cache_use(&self) -> (usize, usize) {
        (self.cache.used_bytes(), self.cache.capacity())
    }
}
