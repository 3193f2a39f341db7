//! Telling sequential readers from random ones.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lzofs_threads::sync::Mutex;

use super::reader_count::Counted;

/// Threads that share a descriptor each make their own run.
const MAX_RUNS: usize = 16;
/// The kernel splits even one large random read into consecutive requests.
const SEQUENTIAL_AFTER: u64 = 256 << 10;
/// What a reader has passed stays for late requests, up to this much.
const GRACE: usize = 3 << 20;

struct Run {
    end: u64,
    /// Bytes read before the latest request.
    len: u64,
    queued_to: usize,
    counted: Option<Counted>,
    current_block: Arc<AtomicUsize>,
}

/// The recent reads of one handle.
pub struct ReadPattern {
    runs: Mutex<Vec<Run>>,
    /// Nothing past this position is prefetched.
    pub(super) limit: u64,
    head_start: u64,
    pub(super) grace: usize,
}

/// How far ahead of a sequential reader to work.
pub(super) struct Window {
    /// The index after the last block.
    pub end: usize,
    /// Work is queued in whole batches of this many blocks, which go faster.
    pub batch_len: usize,
    /// Whether no later window will reach further.
    pub is_last: bool,
}

/// What a sequential reader should have decoded ahead.
pub(super) struct Advance {
    pub newly_wanted: Range<usize>,
    pub wanted_to: usize,
    pub batch_len: usize,
    /// Lets queued work see that the reader has passed it, or is gone.
    pub current_block: Arc<AtomicUsize>,
}

impl ReadPattern {
    /// For a reader that may go straight on or jump.
    pub fn new(limit: u64) -> Self {
        Self {
            runs: Mutex::default(),
            limit,
            head_start: 0,
            grace: GRACE,
        }
    }

    /// For a reader that is known to go straight to `limit`.
    pub fn sequential(limit: u64) -> Self {
        Self {
            head_start: u64::MAX / 2,
            ..Self::new(limit)
        }
    }

    /// For a reader that is known to jump.
    pub fn random() -> Self {
        Self::new(0)
    }

    /// Has the buffers of passed blocks reused at once, while they are still in the processor's
    /// cache. That holds for all readers of the client, so it is for commands.
    pub fn without_grace(self) -> Self {
        Self { grace: 0, ..self }
    }

    /// Records a read of `range`, which lies in `blocks`. For a sequential reader, `window` gets
    /// the length of its run and its mark in the count of readers.
    pub(super) fn advance(
        &self,
        range: &Range<u64>,
        blocks: Range<usize>,
        window: impl FnOnce(u64, &mut Option<Counted>) -> Window,
    ) -> Option<Advance> {
        let len = range.end - range.start;
        // Readahead requests run on several threads, so they arrive a little out of order.
        let continues =
            |run: &Run| run.end.abs_diff(range.start) <= 4 * len.max(run.len.min(32 << 10));
        let mut runs = self.runs.lock();
        let mut run = match runs.iter().rposition(continues) {
            Some(position) => runs.remove(position),
            None => Run {
                end: 0,
                len: self.head_start,
                queued_to: 0,
                counted: None,
                current_block: Arc::default(),
            },
        };
        let advance = (run.len >= SEQUENTIAL_AFTER && self.limit > 0).then(|| {
            run.current_block.fetch_max(blocks.start, Ordering::Relaxed);
            let window = window(run.len, &mut run.counted);
            let from = run.queued_to.max(blocks.start + 1);
            let count = window.end.saturating_sub(from);
            let odd = if window.is_last {
                0
            } else {
                count % window.batch_len
            };
            run.queued_to = from + count - odd;
            Advance {
                newly_wanted: from..run.queued_to,
                wanted_to: window.end,
                batch_len: window.batch_len,
                current_block: Arc::clone(&run.current_block),
            }
        });
        run.end = run.end.max(range.end);
        run.len = run.len.saturating_add(len);
        if runs.len() == MAX_RUNS {
            runs.remove(0);
        }
        runs.push(run);
        advance
    }
}
