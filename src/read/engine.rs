//! Turns ranges of content into decoded blocks, through the cache.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::cache::{Cache, Claim, Decoded, Lookup};
use super::memory::is_large;
use super::prefetch::Prefetcher;
use super::{Pace, Pieces, ReadError, Source};
use crate::container::lzop::{Unpack, unpack_batch};
use crate::index::Block;
use crate::lzo1x::LANES;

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
            prefetcher: Prefetcher::new(threads),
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
    pub(super) fn decode(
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
}
