//! The threads and the budgets of read-ahead.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_threads::{Budget, Pool, interrupt};

use super::pattern::Advance;
use super::reader_count::ReaderCount;

/// Threads that do little but wait for slow storage.
const MAX_REQUESTS: usize = 256;
/// Reached only while a hung source holds up every worker.
const MAX_BACKLOG: usize = 4096;

pub struct Prefetcher {
    pub threads: usize,
    decoders: Pool,
    pub requests: Pool,
    pub readers: Arc<ReaderCount>,
    /// Bounds the decoding on the many threads of `requests`.
    pub cores: Budget,
    /// Held by read-ahead that waits for the storage, up to `max_waiting` bytes.
    pub memory: Budget,
    pub max_waiting: usize,
    /// Held while a remote file is fetched whole.
    pub whole_files: Budget,
    /// How many more remote bytes are to be read before a window may grow to its full size.
    pub slow_start: AtomicU64,
}

impl Prefetcher {
    pub fn new(cache_size: usize, threads: usize) -> Self {
        let max_waiting = cache_size / 8 * 5;
        Self {
            max_waiting,
            threads,
            decoders: Pool::new("prefetch", threads),
            requests: Pool::new("read-ahead", MAX_REQUESTS),
            readers: ReaderCount::new(),
            whole_files: Budget::new(1),
            slow_start: AtomicU64::new(0),
            cores: Budget::new(threads),
            memory: Budget::new(max_waiting),
        }
    }

    /// Runs `work` on each batch that is newly wanted, less what the reader has passed by then.
    pub fn queue(
        &self,
        advance: &Advance,
        is_slow: bool,
        work: impl Fn(Range<usize>) + Clone + Send + 'static,
    ) {
        let pool = if is_slow {
            &self.requests
        } else {
            &self.decoders
        };
        let wanted = &advance.newly_wanted;
        for start in wanted.clone().step_by(advance.batch_len) {
            if pool.backlog() >= MAX_BACKLOG {
                break;
            }
            let end = wanted.end.min(start + advance.batch_len);
            let (work, reader_at) = (work.clone(), Arc::downgrade(&advance.current_block));
            pool.offer(move || {
                if let Some(passed) = reader_at.upgrade().map(|at| at.load(Relaxed)) {
                    let reader_is_gone = move || reader_at.strong_count() == 0;
                    interrupt::scope(reader_is_gone, || work(start.max(passed)..end));
                }
            });
        }
    }
}
