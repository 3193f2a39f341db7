//! Turns ranges of content into decoded blocks, through the cache.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Error, Result};

use super::batch::DecodeFor;
use super::cache::{Decoded, Lookup};
use super::{Engine, IndexedFile, ReadPattern, Slices};

impl Engine {
    /// Appends `range`, which must lie within the content's size, to `out`. On failure, `out`
    /// has gained the good bytes before the fault.
    pub fn read(
        self: &Arc<Self>,
        file: &Arc<IndexedFile>,
        pattern: &ReadPattern,
        range: Range<u64>,
        out: &mut Slices,
    ) -> Result<()> {
        let map = &file.layout.map;
        let good = range.start..range.end.min(map.content_len);
        if !good.is_empty()
            && let (Some(first), Some(last)) =
                (map.block_at(good.start), map.block_at(good.end - 1))
        {
            let wanted_to = self.prefetch(file, pattern, &good, first..last + 1);
            for index in first..=last {
                let batch_to = wanted_to.unwrap_or(0).max(last + 1);
                let decoded = self.placed_block(file, index, batch_to, &mut || out.unpin())?;
                let span = map.block(index).content();
                let within =
                    |position: u64| (position.clamp(span.start, span.end) - span.start) as usize;
                out.push(decoded, within(good.start)..within(good.end));
                if wanted_to.is_some() && good.end >= span.end {
                    self.cache
                        .mark_passed((file.layout.id, index), pattern.grace);
                }
            }
        }
        match file.layout.lost_tail() {
            Some((damage, _)) if !range.is_empty() && range.end > good.end => {
                Err(damage.clone().into())
            }
            _ => Ok(()),
        }
    }

    /// One whole block, for a reader that holds no other.
    pub fn block(
        self: &Arc<Self>,
        file: &Arc<IndexedFile>,
        pattern: &ReadPattern,
        index: usize,
    ) -> Result<Decoded> {
        let span = file.layout.map.block(index).content();
        let wanted_to = self.prefetch(file, pattern, &span, index..index + 1);
        let decoded = self.placed_block(file, index, wanted_to.unwrap_or(0), &mut || {})?;
        if wanted_to.is_some() {
            self.cache
                .mark_passed((file.layout.id, index), pattern.grace);
        }
        Ok(decoded)
    }

    /// A block, once no earlier one is known or suspected to have misplaced it.
    fn placed_block(
        &self,
        file: &IndexedFile,
        index: usize,
        batch_to: usize,
        unpin: &mut dyn FnMut(),
    ) -> Result<Decoded> {
        let layout = &file.layout;
        while let Some(suspect) = layout.open_suspect_before(index) {
            layout.check_placement(index)?;
            match self.fetch(file, suspect, 0, unpin) {
                Ok(_) | Err(Error::Damaged(_)) => layout.clear_suspect(suspect),
                Err(error) => return Err(error),
            }
        }
        layout.check_placement(index)?;
        let decoded = self.fetch(file, index, batch_to, unpin)?;
        layout.check_placement(index)?;
        Ok(decoded)
    }

    /// On a miss, free blocks below `batch_to` are decoded beside the one asked for.
    fn fetch(
        &self,
        file: &IndexedFile,
        index: usize,
        batch_to: usize,
        unpin: &mut dyn FnMut(),
    ) -> Result<Decoded> {
        loop {
            let decoded = match self.cache.lookup((file.layout.id, index)) {
                Lookup::Ready(decoded) => Some(decoded),
                // If that decode fails, the next round repeats it and learns why.
                Lookup::Pending(decode) => self.cache.wait(&decode, unpin)?,
                Lookup::Claimed(claim) => {
                    self.counters.misses.fetch_add(1, Relaxed);
                    return Ok(self
                        .decode(file, claim, batch_to, DecodeFor::Reader(unpin))?
                        .0);
                }
            };
            if let Some(decoded) = decoded {
                self.counters.hits.fetch_add(1, Relaxed);
                return Ok(decoded);
            }
        }
    }
}
