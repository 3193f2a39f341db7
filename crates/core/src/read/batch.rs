//! Reading neighbouring blocks in one request, and decoding them side by side.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_codec::LANES;
use lzofs_format::error::{Error, Result};
use lzofs_format::{Block, Unpack, unpack_batch};
use lzofs_threads::{Budget, Permit};

use super::cache::{Claim, Decoded};
use super::memory::{capacity_for, is_large};
use super::{Engine, IndexedFile};

/// On slow storage, this much takes about as long to arrive as its first byte does.
const MAX_REQUEST: usize = 1 << 20;
const MAX_DECODED: usize = 4 << 20;
/// The least that the readers of one file may hold while they wait for its storage.
const MIN_UNFINISHED: usize = 4 << 20;

/// Whom a batch is decoded for.
pub(super) enum DecodeFor<'a> {
    /// With the way to let go of the blocks that the reader holds, before any wait for memory.
    Reader(&'a mut dyn FnMut()),
    ReadAhead,
}

/// How many blocks like this one make a batch.
pub(super) fn batch_len(block: Block, is_slow: bool) -> usize {
    let (frame_len, decoded_len) = (block.frame.total_len(), block.frame.decoded_len);
    match is_slow {
        _ if is_large(decoded_len) => 1,
        // Blocks differ a little, and a batch that does not fit takes two requests in turn.
        true => {
            (MAX_REQUEST / 16 * 15 / frame_len).clamp(1, MAX_DECODED / capacity_for(decoded_len))
        }
        false => LANES,
    }
}

fn span_of(file: &IndexedFile, blocks: &[Block]) -> Range<u64> {
    file.widen(blocks[0].offset..blocks[blocks.len() - 1].bytes().end)
}

impl Engine {
    /// Decodes and caches a batch that starts with the claimed block and stops before `batch_to`,
    /// and returns that block and the index after the batch.
    pub(super) fn decode(
        &self,
        file: &IndexedFile,
        first: Claim<'_>,
        batch_to: usize,
        mut purpose: DecodeFor<'_>,
    ) -> Result<(Decoded, usize)> {
        let (mut claims, mut blocks) = self.claim_batch(file, first, batch_to);
        let range = span_of(file, &blocks);
        let decoded_lens = blocks.iter().map(|block| block.frame.decoded_len);
        let lens: Vec<usize> = decoded_lens
            .chain([(range.end - range.start) as usize])
            .collect();
        let permit = self.admit(file, &lens, &mut purpose)?;
        let mut outputs = match &mut purpose {
            DecodeFor::Reader(unpin) => self.cache.reserve(&lens, unpin)?,
            DecodeFor::ReadAhead => self.cache.reserve(&lens, &mut || {})?,
        };
        let mut bytes = outputs.remove(blocks.len());

        let span = match file.read_span(range.start, &mut bytes, &blocks) {
            // The fault may lie in a block that nobody has asked for.
            Err(Error::Failed(_) | Error::Changed)
                if blocks.len() > 1 && !file.object.profile().is_metered =>
            {
                blocks.truncate(1);
                let len = span_of(file, &blocks).end - range.start;
                file.read_span(range.start, &mut bytes[..len as usize], &blocks)?
            }
            span => span?,
        };
        file.check_frame(claims[0].index(), &span)?;
        let others = claims[1..blocks.len()].iter();
        let sound = 1 + others
            .take_while(|c| file.check_frame(c.index(), &span).is_ok())
            .count();
        drop(permit);
        let end = claims[0].index() + sound;
        claims.truncate(sound);
        outputs.truncate(sound);

        let mut batch: Vec<Unpack<'_>> = (outputs.iter_mut().zip(&blocks))
            .map(|(output, block)| Unpack {
                frame: block.frame,
                bytes: span.get(block.bytes()),
                output,
            })
            .collect();
        let core = matches!(purpose, DecodeFor::ReadAhead).then(|| self.prefetcher.cores.take(1));
        let results = unpack_batch(&mut batch);
        drop(core);

        let mut settled = Vec::with_capacity(results.len());
        for (position, (claim, output)) in claims.into_iter().zip(outputs).enumerate() {
            settled.push(match results[position] {
                Ok(()) => {
                    self.counters.blocks_decoded.fetch_add(1, Relaxed);
                    self.counters
                        .bytes_decoded
                        .fetch_add(output.len() as u64, Relaxed);
                    file.layout.clear_suspect(claim.index());
                    Ok(claim.publish(output))
                }
                Err(cause) => {
                    Err(file.diagnose(claim.index(), span.get(blocks[position].bytes()), cause))
                }
            });
        }
        Ok((settled.swap_remove(0)?, end))
    }

    /// The claimed block, and the free ones right after it that fit in its batch.
    fn claim_batch<'a>(
        &'a self,
        file: &IndexedFile,
        first: Claim<'a>,
        batch_to: usize,
    ) -> (Vec<Claim<'a>>, Vec<Block>) {
        let (layout, start) = (&file.layout, first.index());
        let (mut claims, mut blocks) = (vec![first], vec![layout.map.block(start)]);
        let end = match layout.latency.get() {
            _ if is_large(blocks[0].frame.decoded_len) => start,
            Some(_) => batch_to,
            None => batch_to.min(start + LANES),
        };
        let mut decoded = capacity_for(blocks[0].frame.decoded_len);
        for index in start + 1..end {
            let block = layout.map.block(index);
            let span = file.widen(blocks[0].offset..block.bytes().end);
            decoded += capacity_for(block.frame.decoded_len);
            let fits = !is_large((span.end - span.start) as usize)
                && !is_large(block.frame.decoded_len)
                && decoded <= MAX_DECODED;
            let Some(claim) = fits.then(|| self.cache.claim((layout.id, index))).flatten() else {
                break;
            };
            claims.push(claim);
            blocks.push(block);
        }
        (claims, blocks)
    }

    /// Neither read-ahead nor the readers of one file may hold all memory, in case it hangs.
    fn admit(
        &self,
        file: &IndexedFile,
        lens: &[usize],
        purpose: &mut DecodeFor<'_>,
    ) -> Result<Permit> {
        let amount = lens.iter().map(|&len| capacity_for(len)).sum();
        let DecodeFor::Reader(unpin) = purpose else {
            return self
                .prefetcher
                .memory
                .try_take(amount)
                .ok_or(Error::Interrupted);
        };
        let limit = MIN_UNFINISHED.max(self.cache.capacity() / 8);
        let budget = file
            .layout
            .unfinished_reads
            .get_or_init(|| Budget::new(limit));
        budget.try_take(amount).map(Ok).unwrap_or_else(|| {
            unpin();
            budget.take(amount)
        })
    }
}
