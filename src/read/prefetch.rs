//! Decoding ahead of sequential readers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::census::Census;
use super::memory::{capacity_for, is_large};
use super::{Engine, Pace, Source};
use crate::lzo1x::LANES;
use crate::sys::Pool;

/// Batches in flight for each thread: enough that no core waits for the reader.
const BATCHES_AHEAD: usize = 3;
/// A reader that takes large bites needs a window of several.
const MIN_WINDOW: usize = 4 << 20;
/// Reached only while a slow source holds up every worker.
const MAX_BACKLOG: usize = 4096;

pub struct Prefetcher {
    threads: usize,
    workers: Pool,
    census: Census,
}

impl Prefetcher {
    pub fn new(threads: usize) -> Self {
        Self {
            threads,
            workers: Pool::new("prefetch", threads),
            census: Census::new(),
        }
    }

    /// How many blocks of `block_len`, and how many bytes, are worth decoding within `allowed`.
    /// Both count, since the blocks ahead may be much smaller or larger than this one.
    fn window(&self, block_len: usize, allowed: usize) -> (usize, usize) {
        let capacity = capacity_for(block_len);
        let for_all_threads = capacity.saturating_mul(self.threads * LANES * BATCHES_AHEAD);
        let bytes = allowed.min(for_all_threads.max(MIN_WINDOW));
        (bytes / capacity, bytes)
    }
}

impl Engine {
    /// For a sequential reader, queues the blocks ahead and returns the index after the last.
    pub(super) fn prefetch(
        self: &Arc<Self>,
        source: &Arc<Source>,
        pace: &Pace,
        range: &Range<u64>,
        blocks: Range<usize>,
    ) -> Option<usize> {
        let (table, prefetcher) = (&source.content.table, &self.prefetcher);
        let block_len = table.block(blocks.end - 1).frame.decoded_len;
        let advance = pace.advance(range, blocks.clone(), |run_len, counted_in| {
            // Half of the cache is for prefetch, in equal shares. A window grows with its run.
            let share = self.cache.capacity() / 2 / prefetcher.census.count(counted_in);
            let earned = usize::try_from(run_len.saturating_mul(2)).unwrap_or(usize::MAX);
            let (count, bytes) = prefetcher.window(block_len, share.min(earned));
            let by_bytes = table.block_at(range.end.saturating_add(bytes as u64));
            let by_limit = table.block_at(pace.limit - 1).map(|last| last + 1);
            let stops = [by_bytes, by_limit, Some(table.block_count())];
            stops
                .into_iter()
                .flatten()
                .fold(blocks.end + count, usize::min)
        })?;
        let batch_len = if is_large(block_len) { 1 } else { LANES };
        for start in advance.newly_wanted.step_by(batch_len) {
            if prefetcher.workers.backlog() >= MAX_BACKLOG {
                break;
            }
            let (engine, source) = (Arc::clone(self), Arc::downgrade(source));
            let reader_at = Arc::downgrade(&advance.current_block);
            prefetcher.workers.spawn(move || {
                if let (Some(source), Some(reader_at)) = (source.upgrade(), reader_at.upgrade()) {
                    let unread = start.max(reader_at.load(Relaxed))..start + batch_len;
                    engine.decode_ahead(&source, unread);
                }
            });
        }
        Some(advance.wanted_to)
    }

    /// Claims blocks only when its turn comes, so no read ever waits behind the queue.
    fn decode_ahead(&self, source: &Source, mut blocks: Range<usize>) {
        if let Some(claim) = blocks.find_map(|index| self.cache.claim((source.content.id, index))) {
            // The reader repeats a failed decode, and gets the error.
            let _ = self.decode(source, claim, blocks.end, &mut || {});
        }
    }
}
