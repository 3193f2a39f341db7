//! A stream's blocks for a caller that asks for each. Input is read on the caller's thread.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use lzofs_format::Frame;
use lzofs_format::error::Result;
use lzofs_threads::{Pool, interrupt};

use super::frames::{Frames, Piece, Summary, blocks_of, unpack};
use crate::read::Decoded;
use crate::read::memory::Memory;

const BATCHES_AHEAD: usize = 3;
const MAX_BYTES_AHEAD: usize = 24 << 20;

pub struct StreamBlock {
    pub offset: u64,
    pub frame: Frame,
    pub content: Decoded,
}

pub struct Blocks<R> {
    frames: Frames<R>,
    memory: Arc<Memory>,
    decoders: Pool,
    max_batches: usize,
    /// Past this offset, nothing is read before it is asked for.
    expected_end: u64,
    /// Each with the bytes that it decodes to.
    queued: VecDeque<(Receiver<Vec<Piece>>, usize)>,
    ready: std::vec::IntoIter<Piece>,
}

impl<R: Read> Blocks<R> {
    pub fn new(frames: Frames<R>, threads: usize, expected_end: u64) -> Self {
        Self {
            frames,
            // The queue's length is the bound, so the caller may keep blocks without a deadlock.
            memory: Memory::new(usize::MAX / 2),
            decoders: Pool::new("decode", threads),
            max_batches: threads * BATCHES_AHEAD,
            expected_end,
            queued: VecDeque::new(),
            ready: Vec::new().into_iter(),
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
            match self.ready.next() {
                Some(Piece::Member(_)) => {}
                Some(Piece::Block(block)) => {
                    return Ok(Some(StreamBlock {
                        offset: block.offset,
                        frame: block.frame,
                        content: Arc::new(block.content()?),
                    }));
                }
                None => {
                    let filled = self.queue_batches();
                    match self.queued.pop_front() {
                        Some((batch, _)) => self.ready = interrupt::receive(&batch)?.into_iter(),
                        None => return filled.map(|()| None),
                    }
                }
            }
        }
    }

    fn queue_batches(&mut self) -> Result<()> {
        while self.queued.is_empty()
            || self.queued.len() < self.max_batches
                && self.queued.iter().map(|batch| batch.1).sum::<usize>() < MAX_BYTES_AHEAD
                && self.frames.position < self.expected_end
        {
            let mut batch = Vec::new();
            if !self.frames.fill(&self.memory, &mut batch)? {
                break;
            }
            let len = blocks_of(&batch).map(|block| block.frame.decoded_len).sum();
            let (done, receiver) = mpsc::sync_channel(1);
            self.queued.push_back((receiver, len));
            let decode = move || {
                unpack(&mut batch);
                let _ = done.send(batch);
            };
            // Small blocks take less to decode than to hand over.
            match len < 32 << 10 {
                true => decode(),
                false => self.decoders.spawn(decode),
            }
        }
        Ok(())
    }
}
