//! Counting the sequential readers of the last second or two, who share the cache.

use std::sync::Arc;
use std::time::Instant;

use lzofs_threads::sync::Mutex;

pub struct ReaderCount {
    started: Instant,
    /// A second, its count, and the count of the second before.
    counts: Mutex<(u64, usize, usize)>,
}

/// A reader's mark in the count. One that is closed leaves its share to the others at once.
pub struct Counted {
    readers: Arc<ReaderCount>,
    second: u64,
}

impl Drop for Counted {
    fn drop(&mut self) {
        let (second, current, previous) = &mut *self.readers.counts.lock();
        match *second - self.second {
            0 => *current -= 1,
            1 => *previous -= 1,
            _ => {}
        }
    }
}

impl ReaderCount {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            started: Instant::now(),
            counts: Mutex::default(),
        })
    }

    /// Counts a reader, once a second, and returns the total.
    pub fn count(self: &Arc<Self>, counted: &mut Option<Counted>) -> usize {
        let (second, current, previous) = &mut *self.counts.lock();
        let now = self.started.elapsed().as_secs();
        if now != *second {
            *previous = if now == *second + 1 { *current } else { 0 };
            (*second, *current) = (now, 0);
        }
        let mark = counted.get_or_insert_with(|| Counted {
            readers: Arc::clone(self),
            second: u64::MAX,
        });
        *current += usize::from(std::mem::replace(&mut mark.second, now) != now);
        (*current).max(*previous).max(1)
    }
}
