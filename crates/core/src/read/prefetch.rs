//! Reading and decoding ahead of sequential readers, as far as the cores and the latency need.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lzofs_codec::LANES;
use lzofs_threads::{Budget, Pool, interrupt};

use super::batch::{DecodeFor, batch_len};
use super::memory::capacity_for;
use super::pattern::{Advance, Window};
use super::reader_count::{Counted, ReaderCount};
use super::{Engine, IndexedFile, ReadPattern};

/// Batches in flight for each thread: enough that no core waits for the reader.
const BATCHES_AHEAD: usize = 3;
/// A reader that takes large bites needs a window of several.
const MIN_WINDOW: usize = 4 << 20;
/// What a reader may take in a microsecond of waiting for the storage: 2 GB/s.
const BYTES_PER_MICROSECOND: u128 = 2000;
/// Threads that do little but wait for slow storage.
const MAX_REQUESTS: usize = 256;
/// Reached only while a hung source holds up every worker.
const MAX_BACKLOG: usize = 4096;

pub struct Prefetcher {
    threads: usize,
    decoders: Pool,
    requests: Pool,
    readers: Arc<ReaderCount>,
    /// Bounds the decoding on the many threads of `requests`.
    pub(super) cores: Budget,
    /// Held by read-ahead that waits for the storage, up to `max_waiting` bytes.
    pub(super) memory: Budget,
    pub(super) max_waiting: usize,
    /// Held while a remote file is fetched whole.
    pub(super) whole_files: Budget,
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
            cores: Budget::new(threads),
            memory: Budget::new(max_waiting),
        }
    }

    /// Runs `work` on each batch that is newly wanted, less what the reader has passed by then.
    pub(super) fn queue(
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
