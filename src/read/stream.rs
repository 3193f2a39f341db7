//! Decompressing a pipe, which has no block table and can be read only once.

use std::io::{self, Read};
use std::sync::Arc;

use super::ReadError;
use super::memory::{Buffer, Memory, is_large};
use crate::container::lzop::{
    Damage, Ending, Frame, Input, Outcome, Step, Unpack, Walker, unpack_batch,
};
use crate::lzo1x::LANES;
use crate::sys::ordered_pipeline;

/// For all blocks in flight. One block may pass it.
const BUDGET: usize = 96 << 20;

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

struct Lane {
    offset: u64,
    frame: Frame,
    bytes: Buffer,
    output: Buffer,
    failure: Option<Damage>,
}

impl Lane {
    /// Waits for memory, which earlier batches free as they are drained.
    fn new(memory: &Arc<Memory>, offset: u64, frame: Frame, data: &[u8]) -> io::Result<Self> {
        let mut buffers = loop {
            match memory.try_take(&[data.len(), frame.decoded_len], true) {
                Some(buffers) => break buffers?,
                None => memory.wait(),
            }
        };
        let (output, mut bytes) = (buffers.remove(1), buffers.remove(0));
        bytes.copy_from_slice(data);
        Ok(Self {
            offset,
            frame,
            bytes,
            output,
            failure: None,
        })
    }
}

/// A large block ends its batch, which therefore never waits for memory that it holds itself.
fn is_full(batch: &[Lane]) -> bool {
    batch.len() == LANES
        || batch
            .iter()
            .any(|lane| is_large(lane.bytes.len().max(lane.output.len())))
}

fn unpack(batch: &mut [Lane]) {
    let blocks = batch.iter_mut().map(|lane| Unpack {
        frame: lane.frame,
        bytes: &lane.bytes,
        output: &mut lane.output,
    });
    let results = unpack_batch(&mut blocks.collect::<Vec<_>>());
    for (lane, result) in batch.iter_mut().zip(results) {
        lane.failure = result
            .err()
            .map(|cause| Damage::new(Outcome::Corrupt, lane.offset, cause));
    }
}

/// How a stream ended after its last whole block.
pub struct StreamEnd {
    pub ending: Ending,
    pub members: usize,
}

/// Gives each good block to `sink`, in order, and stops at the first that is not. It then calls
/// `stop_input`, which must end a read that is waiting.
pub fn decompress<E: From<ReadError> + Send>(
    reader: impl Read + Send,
    stop_input: impl Fn() + Sync,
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
    let memory = Memory::new(BUDGET);
    let mut fill = |batch: &mut Vec<Lane>| -> io::Result<bool> {
        while ending.is_none() && !is_full(batch) {
            match walker.step(&mut pipe)? {
                Step::Member(_) => members += 1,
                Step::Block { offset, frame } => {
                    let data = pipe.peek(offset, frame.total_len())?;
                    batch.push(Lane::new(&memory, offset, frame, data)?);
                }
                Step::End(end) => ending = Some(end),
            }
        }
        Ok(!batch.is_empty())
    };
    ordered_pipeline(
        threads,
        || Ok(Vec::new()),
        |batch| fill(batch).map_err(|error| E::from(error.into())),
        |batch| {
            unpack(batch);
            Ok(())
        },
        |batch| {
            batch.drain(..).try_for_each(|lane| match lane.failure {
                Some(damage) => Err(E::from(damage.into())),
                None => sink(&lane.output),
            })
        },
        stop_input,
    )?;
    Ok(StreamEnd {
        ending: ending.unwrap_or(Ending::Clean),
        members,
    })
}
