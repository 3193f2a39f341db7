//! What all readers of one client share. `ranges.rs` has the reads themselves.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::cache::Cache;
use super::prefetcher::Prefetcher;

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

    /// Bytes cached, and the most there may be.
    pub fn cache_use(&self) -> (usize, usize) {
        (self.cache.used_bytes(), self.cache.capacity())
    }
}
