//! Reading and decoding ahead of sequential readers, as far as the cores and the latency need.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use lzofs_codec::LANES;

use super::batch::{DecodeFor, batch_len};
use super::memory::capacity_for;
use super::pattern::Window;
use super::reader_count::Counted;
use super::{Engine, IndexedFile, ReadPattern};

/// Batches in flight for each thread: enough that no core waits for the reader.
const BATCHES_AHEAD: usize = 3;
/// A reader that takes large bites needs a window of several.
const MIN_WINDOW: usize = 4 << 20;
/// What a reader may take in a microsecond of waiting for the storage: 2 GB/s.
const BYTES_PER_MICROSECOND: u128 = 2000;

impl Engine {
    /// The bytes worth having ahead of a reader that has come `run_len` and whose blocks each take
    /// `capacity`. Readers share `all` bytes equally, and a window grows with its run.
    pub(super) fn window_bytes(
        &self,
        all: usize,
        run_len: u64,
        counted: &mut Option<Counted>,
        capacity: usize,
        latency: Option<Duration>,
    ) -> usize {
        let prefetcher = &self.prefetcher;
        let share = all / prefetcher.readers.count(counted);
        let for_all_threads = capacity.saturating_mul(prefetcher.threads * LANES * BATCHES_AHEAD);
        let for_latency = latency.unwrap_or_default().as_micros() * BYTES_PER_MICROSECOND;
        let needed = for_latency.max(for_all_threads.max(MIN_WINDOW) as u128);
        let growth = if latency.is_some() { 8 } else { 2 };
        needed.min(u128::from(run_len) * growth).min(share as u128) as usize
    }

    /// For a sequential reader, queues the blocks ahead and returns the index after the last.
    pub(super) fn prefetch(
        self: &Arc<Self>,
        file: &Arc<IndexedFile>,
        pattern: &ReadPattern,
        range: &Range<u64>,
        blocks: Range<usize>,
    ) -> Option<usize> {
        let (map, latency) = (&file.layout.map, file.layout.latency.get());
        let block = map.block(blocks.end - 1);
        let capacity = capacity_for(block.frame.decoded_len);
        let advance = pattern.advance(range, blocks.clone(), |run_len, counted| {
            // Half of the cache. On slow storage, compressed bytes in flight take a good part of it.
            let all = self.cache.capacity() / 8 * if latency.is_some() { 3 } else { 4 };
            let bytes = self.window_bytes(all, run_len, counted, capacity, latency);
            // Both blocks and bytes count, since those ahead may be much smaller or larger.
            let by_bytes = map.block_at(range.end.saturating_add(bytes as u64));
            let by_limit = map.block_at(pattern.limit - 1);
            let limit = by_limit.map_or(map.block_count(), |last| last + 1);
            let end = (blocks.end + bytes / capacity)
                .min(by_bytes.unwrap_or(limit))
                .min(limit);
            Window {
                end,
                batch_len: batch_len(block, latency.is_some()),
                is_last: end == limit,
            }
        })?;
        if !advance.newly_wanted.is_empty() {
            let work = self.decoder_of(file);
            self.prefetcher.queue(&advance, latency.is_some(), work);
        }
        Some(advance.wanted_to)
    }

    /// Starts on a block that a reader will jump to, if it would wait long for it then.
    pub fn expect(self: &Arc<Self>, file: &Arc<IndexedFile>, index: usize) {
        if file.layout.latency.get().is_some() {
            let work = self.decoder_of(file);
            self.prefetcher
                .requests
                .offer(move || work(index..index + 1));
        }
    }

    /// Claims blocks only when its turn comes, so no read ever waits behind the queue.
    fn decoder_of(
        self: &Arc<Self>,
        file: &Arc<IndexedFile>,
    ) -> impl Fn(Range<usize>) + Clone + Send + 'static {
        let (engine, file) = (Arc::clone(self), Arc::downgrade(file));
        move |blocks| {
            let Some(file) = file.upgrade() else { return };
            let mut next = blocks.start;
            while let Some(claim) =
                (next..blocks.end).find_map(|index| engine.cache.claim((file.layout.id, index)))
            {
                // The reader repeats a failed decode, and gets the error.
                match engine.decode(&file, claim, blocks.end, DecodeFor::ReadAhead) {
                    Ok((_, end)) => next = end,
                    Err(_) => break,
                }
            }
        }
    }
}
