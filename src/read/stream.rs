//! Decompressing a pipe, which has no block table and can be read only once.

use std::io::{self, Read};

use super::ReadError;
use crate::lzo1x::LANES;
use crate::lzop::{
    Damage, Ending, Frame, Input, Outcome, STANDARD_BLOCK, Step, Unpack, Walker, unpack_batch,
};
use crate::sys::ordered_pipeline;

struct Pipe<R> {
    reader: R,
    buffer: Vec<u8>,
    buffer_offset: u64,
}

impl<R: Read> Input for Pipe<R> {
    fn peek(&mut self, offset: u64, len: usize) -> io::Result<&[u8]> {
        self.reaches(offset + len as u64)?;
        let mut passed = ((offset - self.buffer_offset) as usize).min(self.buffer.len());
        // Dropping what was passed only when it is the larger part keeps the moves linear.
        if passed > self.buffer.len() / 2 {
            self.buffer.drain(..passed);
            self.buffer_offset += passed as u64;
            passed = 0;
        }
        let rest = &self.buffer[passed..];
        Ok(&rest[..len.min(rest.len())])
    }

    fn reaches(&mut self, end: u64) -> io::Result<bool> {
        let missing = end.saturating_sub(self.buffer_offset + self.buffer.len() as u64);
        self.buffer.try_reserve(missing as usize)?;
        let read = (&mut self.reader)
            .take(missing)
            .read_to_end(&mut self.buffer)?;
        Ok(read as u64 == missing)
    }
}

#[derive(Default)]
struct Lane {
    bytes: Vec<u8>,
    output: Vec<u8>,
}

#[derive(Default)]
struct Batch {
    frames: Vec<(u64, Frame)>,
    lanes: [Lane; LANES],
    /// The first block that failed, and why.
    failure: Option<(usize, Damage)>,
}

impl Batch {
    /// Large blocks go one to a batch, to bound memory.
    fn is_full(&self) -> bool {
        let is_large = |(_, frame): &(u64, Frame)| frame.decoded_len > STANDARD_BLOCK;
        self.frames.len() == LANES || self.frames.iter().any(is_large)
    }

    fn push(&mut self, offset: u64, frame: Frame, bytes: &[u8]) {
        let lane = &mut self.lanes[self.frames.len()];
        bytes.clone_into(&mut lane.bytes);
        lane.output.resize(frame.decoded_len, 0);
        self.frames.push((offset, frame));
    }

    fn unpack(&mut self) {
        let blocks = self.frames.iter().zip(&mut self.lanes);
        let mut blocks: Vec<Unpack<'_>> = blocks
            .map(|(&(_, frame), lane)| Unpack {
                frame,
                bytes: &lane.bytes,
                output: &mut lane.output,
            })
            .collect();
        let mut results = unpack_batch(&mut blocks).into_iter().enumerate();
        self.failure = results.find_map(|(lane, result)| {
            let damage = Damage::new(Outcome::Corrupt, self.frames[lane].0, result.err()?);
            Some((lane, damage))
        });
    }
}

/// How a stream ended after its last whole block.
pub struct StreamEnd {
    pub ending: Ending,
    pub members: usize,
}

/// Gives each good block to `sink`, in order, and stops at the first that is not.
pub fn decompress<E: From<ReadError> + Send>(
    reader: impl Read + Send,
    threads: usize,
    mut sink: impl FnMut(&[u8]) -> Result<(), E> + Send,
) -> Result<StreamEnd, E> {
    let mut pipe = Pipe {
        reader,
        buffer: Vec::new(),
        buffer_offset: 0,
    };
    let mut walker = Walker::default();
    let (mut ending, mut members) = (None, 0);
    let mut fill = |batch: &mut Batch| -> io::Result<bool> {
        batch.frames.clear();
        while ending.is_none() && !batch.is_full() {
            match walker.step(&mut pipe)? {
                Step::Member(_) => members += 1,
                Step::Block { offset, frame } => {
                    batch.push(offset, frame, pipe.peek(offset, frame.total_len())?);
                }
                Step::End(end) => ending = Some(end),
            }
        }
        Ok(!batch.frames.is_empty())
    };
    ordered_pipeline(
        threads,
        || Ok(Batch::default()),
        |batch| fill(batch).map_err(|error| E::from(error.into())),
        |batch| {
            batch.unpack();
            Ok(())
        },
        |batch| {
            let failure = batch.failure.take();
            let good = failure.as_ref().map_or(batch.frames.len(), |f| f.0);
            for lane in &batch.lanes[..good] {
                sink(&lane.output)?;
            }
            failure.map_or(Ok(()), |(_, damage)| Err(E::from(damage.into())))
        },
    )?;
    Ok(StreamEnd {
        ending: ending.unwrap_or(Ending::Clean),
        members,
    })
}
