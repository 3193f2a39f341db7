//! Telling sequential readers from random ones.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

/// Threads that share a descriptor each make their own run.
const MAX_RUNS: usize = 16;
/// The kernel splits even one large random read into consecutive requests.
const SEQUENTIAL_AFTER: u64 = 256 << 10;

struct Run {
    end: u64,
    /// Bytes read before the latest request.
    len: u64,
    queued_to: usize,
    counted_in: Option<u64>,
    current_block: Arc<AtomicUsize>,
}

/// The recent reads of one handle.
pub struct Pace {
    runs: Mutex<Vec<Run>>,
    /// Nothing past this position is prefetched.
    pub(super) limit: u64,
    head_start: u64,
}

/// What a sequential reader should have decoded ahead.
pub(super) struct Advance {
    pub newly_wanted: Range<usize>,
    pub wanted_to: usize,
    /// Lets queued work see that the reader has passed it, or is gone.
    pub current_block: Arc<AtomicUsize>,
}

impl Pace {
    /// For a reader whose habits are not known yet.
    pub fn new(limit: u64) -> Self {
        Self {
            runs: Mutex::default(),
            limit,
            head_start: 0,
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

    /// Records a read of `range`, which lies in `blocks`. For a sequential reader, `window` gets
    /// the length of its run and its mark in the census of readers, and says where to stop.
    pub(super) fn advance(
        &self,
        range: &Range<u64>,
        blocks: Range<usize>,
        window: impl FnOnce(u64, &mut Option<u64>) -> usize,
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
                counted_in: None,
                current_block: Arc::default(),
            },
        };
        let advance = (run.len >= SEQUENTIAL_AFTER && self.limit > 0).then(|| {
            run.current_block.fetch_max(blocks.start, Ordering::Relaxed);
            let wanted_to = window(run.len, &mut run.counted_in);
            let from = run.queued_to.max(blocks.start + 1);
            // Work is queued in whole batches, which decode faster.
            let count = wanted_to.saturating_sub(from);
            run.queued_to = from + count - count % crate::lzo1x::LANES;
            Advance {
                newly_wanted: from..run.queued_to,
                wanted_to,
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
