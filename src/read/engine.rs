//! Turns ranges of content into decoded blocks, through the cache.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::cache::{Cache, Claim, Decoded, Lookup};
use super::census::Census;
use super::memory::{capacity_for, is_large};
use super::pace::Advance;
use super::{Pace, Pieces, ReadError, Source};
use crate::index::Block;
use crate::lzo1x::LANES;
use crate::lzop::{Unpack, unpack_batch};
use crate::sys::Pool;

/// Batches in flight for each thread: enough that no core waits for the reader.
const BATCHES_AHEAD: usize = 3;
/// A reader that takes large bites needs a window of several.
const MIN_WINDOW: usize = 4 << 20;
/// Reached only while a slow source holds up every worker.
const MAX_BACKLOG: usize = 4096;

#[derive(Default)]
pub struct Counters {
    pub hits: AtomicU64,
    pub misses: AtomicU64,
    pub blocks_decoded: AtomicU64,
    pub bytes_decoded: AtomicU64,
}

pub struct Engine {
    pub counters: Counters,
    cache: Cache,
    threads: usize,
    prefetchers: Pool,
    census: Census,
}

impl Engine {
    pub fn new(cache_size: usize, threads: usize) -> Arc<Self> {
        Arc::new(Self {
            counters: Counters::default(),
            cache: Cache::new(cache_size),
            threads,
            prefetchers: Pool::new("prefetch", threads),
            census: Census::new(),
        })
    }

    /// For reading straight through, where the cache holds little but prefetched blocks.
    pub fn for_commands(threads: usize) -> Arc<Self> {
        Self::new((64 << 20).max(threads.saturating_mul(8 << 20)), threads)
    }

    /// Bytes cached, and the most there may be.
    pub fn cache_use(&self) -> (usize, usize) {
        (self.cache.used_bytes(), self.cache.capacity())
    }

    /// Appends `range`, which must lie within the content's size, to `out`. On failure, `out`
    /// has gained the good bytes before the fault.
    pub fn read(
        self: &Arc<Self>,
        source: &Arc<Source>,
        pace: &Pace,
        range: Range<u64>,
        out: &mut Pieces,
    ) -> Result<(), ReadError> {
        let table = &source.content.table;
        let good = range.start..range.end.min(table.content_len);
        if !good.is_empty()
            && let (Some(first), Some(last)) =
                (table.block_at(good.start), table.block_at(good.end - 1))
        {
            let wanted_to = self.prefetch(source, pace, &good, first..last + 1);
            for index in first..=last {
                let batch_to = wanted_to.unwrap_or(0).max(last + 1);
                let decoded = self.placed_block(source, index, batch_to, &mut || out.unpin())?;
                let span = table.block(index).content();
                let within =
                    |position: u64| (position.clamp(span.start, span.end) - span.start) as usize;
                out.push(decoded, within(good.start)..within(good.end));
                if wanted_to.is_some() && good.end >= span.end {
                    self.cache.mark_spent((source.content.id, index));
                }
            }
        }
        match source.content.lost_tail() {
            Some((damage, _)) if !range.is_empty() && range.end > good.end => {
                Err(damage.clone().into())
            }
            _ => Ok(()),
        }
    }

    /// One whole block, for a reader that holds no other.
    pub fn block(
        self: &Arc<Self>,
        source: &Arc<Source>,
        pace: &Pace,
        index: usize,
    ) -> Result<Decoded, ReadError> {
        let span = source.content.table.block(index).content();
        let wanted_to = self.prefetch(source, pace, &span, index..index + 1);
        let decoded = self.placed_block(source, index, wanted_to.unwrap_or(0), &mut || {})?;
        if wanted_to.is_some() {
            self.cache.mark_spent((source.content.id, index));
        }
        Ok(decoded)
    }

    /// A block, once no earlier one is known or suspected to have misplaced it.
    fn placed_block(
        &self,
        source: &Source,
        index: usize,
        batch_to: usize,
        unpin: &mut dyn FnMut(),
    ) -> Result<Decoded, ReadError> {
        let content = &source.content;
        while let Some(suspect) = content.open_suspect_before(index) {
            content.check_placement(index)?;
            match self.fetch(source, suspect, 0, unpin) {
                Ok(_) | Err(ReadError::Damaged(_)) => content.clear_suspect(suspect),
                Err(error) => return Err(error),
            }
        }
        content.check_placement(index)?;
        let decoded = self.fetch(source, index, batch_to, unpin)?;
        content.check_placement(index)?;
        Ok(decoded)
    }

    /// On a miss, free blocks below `batch_to` are decoded beside the one asked for.
    fn fetch(
        &self,
        source: &Source,
        index: usize,
        batch_to: usize,
        unpin: &mut dyn FnMut(),
    ) -> Result<Decoded, ReadError> {
        loop {
            let decoded = match self.cache.lookup((source.content.id, index)) {
                Lookup::Ready(decoded) => Some(decoded),
                // If that decode fails, the next round repeats it and learns why.
                Lookup::InFlight(flight) => self.cache.wait(&flight, unpin),
                Lookup::Claimed(claim) => {
                    self.counters.misses.fetch_add(1, Relaxed);
                    return self.decode(source, claim, batch_to, unpin);
                }
            };
            if let Some(decoded) = decoded {
                self.counters.hits.fetch_add(1, Relaxed);
                return Ok(decoded);
            }
        }
    }

    /// Decodes and caches a batch that starts with the claimed block, and returns that block.
    fn decode(
        &self,
        source: &Source,
        first: Claim<'_>,
        batch_to: usize,
        unpin: &mut dyn FnMut(),
    ) -> Result<Decoded, ReadError> {
        let content = &source.content;
        let is_small = |&index: &usize| !is_large(content.table.block(index).frame.decoded_len);
        let batch = first.index()..batch_to.min(first.index() + LANES);
        let others = batch.take_while(is_small).skip(1);
        let mut claims = vec![first];
        claims.extend(others.filter_map(|index| self.cache.claim((content.id, index))));

        let blocks: Vec<Block> = claims
            .iter()
            .map(|c| content.table.block(c.index()))
            .collect();
        let frame_lens = blocks.iter().map(|block| block.frame.total_len());
        let decoded_lens = blocks.iter().map(|block| block.frame.decoded_len);
        let lens: Vec<usize> = frame_lens.chain(decoded_lens).collect();
        let mut frames = self.cache.reserve(&lens, unpin)?;
        let mut outputs = frames.split_off(blocks.len());

        source.read_frame(blocks[0], &mut frames[0])?;
        let rest = blocks.iter().zip(&mut frames).skip(1);
        let rest_read = rest.map_while(|(&block, bytes)| source.read_frame(block, bytes).ok());
        outputs.truncate(1 + rest_read.count());

        let parts = outputs.iter_mut().zip(&frames).zip(&blocks);
        let mut batch: Vec<Unpack<'_>> = parts
            .map(|((output, bytes), block)| Unpack {
                frame: block.frame,
                bytes,
                output,
            })
            .collect();
        let results = unpack_batch(&mut batch);

        let mut settled = Vec::with_capacity(results.len());
        for (position, (claim, output)) in claims.into_iter().zip(outputs).enumerate() {
            settled.push(match results[position] {
                Ok(()) => {
                    self.counters.blocks_decoded.fetch_add(1, Relaxed);
                    self.counters
                        .bytes_decoded
                        .fetch_add(output.len() as u64, Relaxed);
                    content.clear_suspect(claim.index());
                    Ok(claim.publish(output))
                }
                Err(cause) => Err(source.diagnose(claim.index(), &frames[position], cause)),
            });
        }
        settled.swap_remove(0)
    }

    /// For a sequential reader, queues the blocks ahead and returns the index after the last.
    fn prefetch(
        self: &Arc<Self>,
        source: &Arc<Source>,
        pace: &Pace,
        range: &Range<u64>,
        blocks: Range<usize>,
    ) -> Option<usize> {
        let table = &source.content.table;
        let block_len = table.block(blocks.end - 1).frame.decoded_len;
        let Advance {
            newly_wanted,
            wanted_to,
            current_block,
        } = pace.advance(range, blocks.clone(), |run_len, counted_in| {
            // Half of the cache is for prefetch, in equal shares. A window grows with its run.
            let share = self.cache.capacity() / 2 / self.census.count(counted_in);
            let earned = usize::try_from(run_len.saturating_mul(2)).unwrap_or(usize::MAX);
            let window = share.min(earned);
            let usual_capacity = capacity_for(block_len);
            let useful = (self.threads * LANES * BATCHES_AHEAD).max(MIN_WINDOW / usual_capacity);
            let by_count = blocks.end + (window / usual_capacity).min(useful);
            // The blocks ahead may be much larger than this one.
            let window = window.min(MIN_WINDOW.max(useful.saturating_mul(usual_capacity)));
            let by_bytes = table.block_at(range.end.saturating_add(window as u64));
            let by_limit = table.block_at(pace.limit - 1).map(|last| last + 1);
            let stops = [by_bytes, by_limit, Some(table.block_count())];
            stops.into_iter().flatten().fold(by_count, usize::min)
        })?;
        let batch_len = if is_large(block_len) { 1 } else { LANES };
        for start in newly_wanted.step_by(batch_len) {
            if self.prefetchers.backlog() >= MAX_BACKLOG {
                break;
            }
            let engine = Arc::clone(self);
            let (source, reader_at) = (Arc::downgrade(source), Arc::downgrade(&current_block));
            self.prefetchers.spawn(move || {
                if let (Some(source), Some(reader_at)) = (source.upgrade(), reader_at.upgrade()) {
                    engine.decode_ahead(
                        &source,
                        start.max(reader_at.load(Relaxed))..start + batch_len,
                    );
                }
            });
        }
        Some(wanted_to)
    }

    /// Claims blocks only when its turn comes, so no read ever waits behind the queue.
    fn decode_ahead(&self, source: &Source, mut blocks: Range<usize>) {
        if let Some(claim) = blocks.find_map(|index| self.cache.claim((source.content.id, index))) {
            // The reader repeats a failed decode, and gets the error.
            let _ = self.decode(source, claim, blocks.end, &mut || {});
        }
    }
}
