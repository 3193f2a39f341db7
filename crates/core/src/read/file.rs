//! An open file, read as the version that its block map describes.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_format::{self, Block, MAX_FRAME_HEADER};
use lzofs_storage::{Change, Object};
use lzofs_threads::PerProcess;
use lzofs_threads::sync::Mutex;

use super::layout::{Layout, has_odd_length};
use crate::crc::{self, Sums};

/// A diagnosis takes up to a block of memory outside the budget.
static ONE_DIAGNOSIS_AT_A_TIME: PerProcess<Mutex<()>> = PerProcess::new();

pub struct IndexedFile {
    pub layout: Arc<Layout>,
    pub object: Arc<dyn Object>,
    pub sums: Option<Sums>,
}

/// Bytes of the file that were read in one go.
pub(super) struct Span<'a> {
    offset: u64,
    bytes: &'a [u8],
    /// What had become of the file afterwards. Asked only if a block has no checksum.
    change: Change,
}

impl Span<'_> {
    pub fn get(&self, range: Range<u64>) -> &[u8] {
        &self.bytes[(range.start - self.offset) as usize..(range.end - self.offset) as usize]
    }
}

impl IndexedFile {
    /// The bytes that it takes to read and check those in `range`.
    pub(super) fn widen(&self, range: Range<u64>) -> Range<u64> {
        match &self.sums {
            Some(sums) => sums.coverage.widen(range),
            None => range,
        }
    }

    pub(super) fn read_span<'a>(
        &self,
        offset: u64,
        bytes: &'a mut [u8],
        blocks: &[Block],
    ) -> Result<Span<'a>> {
        let started = Instant::now();
        self.object.read_at(offset, bytes)?;
        // A large read is slow even from memory.
        let mebibytes = 1 + (bytes.len() >> 20) as u32;
        self.layout.latency.record(started.elapsed() / mebibytes);
        let change = match blocks.iter().all(|block| block.frame.has_checksum()) {
            true => Change::None,
            false if self.layout.is_outdated() => Change::Rewritten,
            false => self.object.change()?,
        };
        Ok(Span {
            offset,
            bytes,
            change,
        })
    }

    /// Checks that a block's frame is as it was when the block map was built, and as its `.crc` says.
    pub(super) fn check_frame(&self, index: usize, span: &Span<'_>) -> Result<()> {
        let block = self.layout.map.block(index);
        let bytes = span.get(block.bytes());
        // The fingerprint covers a block's checksums, which in turn cover its bytes.
        let is_unchanged = block.frame.fingerprint(bytes) == block.fingerprint
            && match span.change {
                _ if block.frame.has_checksum() => true,
                Change::None => true,
                Change::Grew => !self.is_torn(block)?,
                Change::Rewritten => false,
            };
        if !is_unchanged {
            self.layout.mark_outdated();
            return Err(Error::Changed);
        }
        let Some(sums) = self.sums.as_ref().filter(|_| !block.frame.has_checksum()) else {
            return Ok(());
        };
        let pieces = self.widen(block.bytes());
        match sums.first_mismatch(pieces.start, span.get(pieces))? {
            None => Ok(()),
            // Its writer is at work on the `.crc` too.
            Some(_) if span.change != Change::None => Err(Error::Changed),
            Some(piece) => {
                if piece.start < block.offset + block.frame.header_len() as u64 {
                    self.judge_length(index, bytes);
                }
                Err(crc::mismatch(block.offset, &piece).into())
            }
        }
    }

    /// Explains why a block failed to unpack, and notes whether that misplaces later ones.
    pub(super) fn diagnose(&self, index: usize, bytes: &[u8], cause: impl ToString) -> Error {
        if matches!(self.object.change(), Ok(Change::Rewritten)) {
            return Error::Changed;
        }
        self.judge_length(index, bytes);
        let offset = self.layout.map.block(index).offset;
        let damage = self.layout.check_placement(index).err();
        let damage = damage.unwrap_or_else(|| Damage::new(Outcome::Corrupt, offset, cause));
        damage.into()
    }

    fn judge_length(&self, index: usize, bytes: &[u8]) {
        let layout = &self.layout;
        let frame = layout.map.block(index).frame;
        let alone = ONE_DIAGNOSIS_AT_A_TIME.get(Mutex::default).lock();
        let verdict = lzofs_format::length_is_wrong(frame, bytes);
        drop(alone);
        if verdict.unwrap_or_else(|| has_odd_length(&layout.map, index))
            || !frame.has_checksum() && !frame.is_stored() && layout.seems_stored(index)
        {
            layout.mark_wrong_length(index);
        }
    }

    /// Whether a rewrite that made the file longer overtook the read, between the block's header
    /// and its payload.
    fn is_torn(&self, block: Block) -> Result<bool> {
        let head = &mut [0; MAX_FRAME_HEADER][..block.frame.total_len().min(MAX_FRAME_HEADER)];
        match self.object.read_at(block.offset, head) {
            Err(Error::Changed) => Ok(true),
            read => read.map(|()| block.frame.fingerprint(head) != block.fingerprint),
        }
    }
}
