//! A stream's blocks for a caller that asks for each. Input is read on the caller's thread.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use lzofs_codec::LANES;
use lzofs_format::error::Result;
use lzofs_format::{Frame, STANDARD_BLOCK};
use lzofs_threads::{Budget, Permit, Pool, interrupt};

use super::frames::{Frames, Piece, Summary, blocks_of, unpack};
use crate::read::Decoded;
use crate::read::memory::Memory;

const BATCHES_AHEAD: usize = 3;
/// For all streams of a client together.
const MAX_BYTES_AHEAD: usize = 24 << 20;

/// What the streams of one client share.
pub struct Decoders {
    pool: Pool,
    /// It has no limit of its own, so a caller may keep blocks without a deadlock.
    memory: Arc<Memory>,
    /// Bounds the blocks that are decoded ahead. Without a permit, a stream holds one block.
    ahead: Budget,
    max_batches: usize,
}

impl Decoders {
    pub fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            pool: Pool::new("decode", threads),
            memory: Memory::new(usize::MAX / 2),
            ahead: Budget::new(MAX_BYTES_AHEAD),
            max_batches: threads * BATCHES_AHEAD,
        })
    }
}

pub struct StreamBlock {
    pub offset: u64,
    pub frame: Frame,
    pub content: Decoded,
}

pub struct Blocks<R> {
    frames: Frames<R>,
    decoders: Arc<Decoders>,
    /// How many batches are queued. It grows as they are taken, so that one line costs little.
    depth: usize,
    /// What the next batch is expected to decode to.
    batch_len: usize,
    /// Past this offset, nothing is read before it is asked for.
    expected_end: u64,
    queued: VecDeque<(Receiver<Vec<Piece>>, Option<Permit>)>,
    ready: (std::vec::IntoIter<Piece>, Option<Permit>),
}

impl<R: Read> Blocks<R> {
    pub fn new(frames: Frames<R>, decoders: &Arc<Decoders>, expected_end: u64) -> Self {
        Self {
            frames,
            decoders: Arc::clone(decoders),
            depth: 1,
            batch_len: LANES * STANDARD_BLOCK,
            expected_end,
            queued: VecDeque::new(),
            ready: Default::default(),
        }
    }

    /// How far the input has been read.
    pub fn offset(&self) -> u64 {
        self.frames.position
    }

    /// Complete once `next_block` has given `None`.
    pub fn summary(&self) -> &Summary {
        &self.frames.summary
    }

    /// `None` after the last whole block; the summary then says how the file ends. Must not be
    /// called again after an error.
    pub fn next_block(&mut self) -> Result<Option<StreamBlock>> {
        loop {
            match self.ready.0.next() {
                Some(Piece::Member(_)) => {}
                Some(Piece::Block(block)) => {
                    return Ok(Some(StreamBlock {
                        offset: block.offset,
                        frame: block.frame,
                        content: Arc::new(block.content()?),
                    }));
                }
                None => {
                    self.ready.1 = None;
                    let filled = self.queue_batches();
                    let Some((batch, permit)) = self.queued.pop_front() else {
                        return filled.map(|()| None);
                    };
                    self.ready = (interrupt::receive(&batch)?.into_iter(), permit);
                    self.depth = self.decoders.max_batches.min(2 * self.depth);
                }
            }
        }
    }

    fn queue_batches(&mut self) -> Result<()> {
        while self.queued.is_empty()
            || self.queued.len() < self.depth && self.frames.position < self.expected_end
        {
            let permit = self.decoders.ahead.try_take(self.batch_len);
            let (mut batch, blocks) = (Vec::new(), if permit.is_some() { LANES } else { 1 });
            if permit.is_none() && !self.queued.is_empty()
                || !self
                    .frames
                    .fill(&self.decoders.memory, &mut batch, blocks)?
            {
                break;
            }
            let len: usize = blocks_of(&batch).map(|block| block.frame.decoded_len).sum();
            self.batch_len = len.max(LANES * STANDARD_BLOCK);
            // Small blocks take less to decode than to hand over, as does a batch with none behind it.
            let is_decoded_here = len < 32 << 10 || self.depth == 1 || permit.is_none();
            let (done, receiver) = mpsc::sync_channel(1);
            self.queued.push_back((receiver, permit));
            let decode = move || {
                unpack(&mut batch);
                let _ = done.send(batch);
            };
            match is_decoded_here {
                true => decode(),
                false => self.decoders.pool.spawn(decode),
            }
        }
        Ok(())
    }
}
