//! Counting the sequential readers of the last second or two, who share the cache.

use std::time::Instant;

use lzofs_threads::sync::Mutex;

pub struct ReaderCount {
    started: Instant,
    /// A second, its count, and the count of the second before.
    counts: Mutex<(u64, usize, usize)>,
}

impl ReaderCount {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            counts: Mutex::default(),
        }
    }

    /// Counts a reader, once a second, and returns the total.
    pub fn count(&self, counted_in: &mut Option<u64>) -> usize {
        let (second, current, previous) = &mut *self.counts.lock();
        let now = self.started.elapsed().as_secs();
        if now != *second {
            *previous = if now == *second + 1 { *current } else { 0 };
            (*second, *current) = (now, 0);
        }
        *current += usize::from(counted_in.replace(now) != Some(now));
        (*current).max(*previous).max(1)
    }
}
