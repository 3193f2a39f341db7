//! Reading: the content of a stream or a split, in pieces that each lie in one block; a bare chunk.

use std::collections::VecDeque;
use std::iter::zip;

use lzofs_codec::{Codec, lzo1x};
use lzofs_format::error::{Error, Outcome, Result, Tolerance};
use lzofs_format::{
    Ending, Format, Frame, Input, MAX_BLOCK, STANDARD_BLOCK, SplitWalker, Step, Unpack, Walker,
    unpack_batch,
};

use crate::java::Source;
use crate::line_ends;
use crate::memory::resize;
use crate::window::{Stream, Window};

/// With its offset in the file.
type Block = (u64, Frame);

pub struct Decoder {
    walker: SplitWalker,
    window: Window,
    tolerance: Tolerance,
    /// A block before this offset is decoded together with the next, which is faster than in turn.
    pairs_before: u64,
    /// Of the latest member.
    format: Option<Format>,
    members: usize,
    /// What follows the blocks that are ready.
    ending: Option<Ending>,
    /// The offset of each decoded block that has not been served in full, and its end in `content`.
    ready: VecDeque<(u64, usize)>,
    content: Vec<u8>,
    served: usize,
    /// In the file, of the block that the last piece was from.
    pub block_offset: u64,
    /// The first block of a pair, which the window may drop on its way to the second.
    waiting: Vec<u8>,
    line_ends: Vec<u16>,
}

impl Decoder {
    /// Reads one block at a time and only on demand, since the stream's owner may watch its
    /// position, or refill it.
    pub fn of_stream(tolerance: Tolerance) -> Self {
        Self {
            walker: Walker::default().into(),
            window: Window::exact(),
            tolerance,
            pairs_before: 0,
            format: None,
            members: 0,
            ending: None,
            ready: VecDeque::new(),
            content: Vec::new(),
            served: 0,
            block_offset: 0,
            waiting: Vec::new(),
            line_ends: Vec::new(),
        }
    }

    pub fn of_split(start: u64, end: u64, may_search: bool, tolerance: Tolerance) -> Self {
        Self {
            walker: SplitWalker::new(start..end, may_search),
            window: Window::default(),
            pairs_before: end,
            members: usize::from(start > 0),
            ..Self::of_stream(tolerance)
        }
    }

    pub fn read_header(&mut self, source: &mut Source<'_, '_>) -> Result<()> {
        self.step(source)?;
        self.check_ending()
    }

    /// At most `room` bytes, all from one block; none at the end. With them, if `finds_lines`, the
    /// positions of their line ends.
    pub fn next_piece(
        &mut self,
        source: &mut Source<'_, '_>,
        room: usize,
        finds_lines: bool,
    ) -> Result<(&[u8], &[u16])> {
        if self.ready.is_empty() {
            self.window.forget_end();
        }
        while self.ready.is_empty() && self.ending.is_none() {
            self.decode_more(source)?;
        }
        let Some(&(offset, end)) = self.ready.front() else {
            return self.check_ending().map(|()| Default::default());
        };
        let from = self.served;
        (self.block_offset, self.served) = (offset, end.min(from + room));
        if self.served == end {
            self.ready.pop_front();
        }
        let piece = &self.content[from..self.served];
        Ok(match finds_lines {
            true => (piece, line_ends::find(piece, &mut self.line_ends)),
            false => (piece, &[]),
        })
    }

    /// Parquet and the shuffle read a stream's last byte and never close it. The collector cannot
    /// see native memory, and would let gigabytes of it pile up.
    pub fn free_buffers_if_done(&mut self) {
        if self.ready.is_empty() && self.window.shrink_at_end() {
            self.content = Vec::new();
        }
    }

    fn check_ending(&self) -> Result<()> {
        let ending = self.ending.as_ref();
        match ending.and_then(|ending| ending.loss(self.tolerance)) {
            Some((damage, _)) => Err(damage.clone().into()),
            None => Ok(()),
        }
    }

    /// One step of the walk, with its block if it found one.
    fn step(&mut self, source: &mut Source<'_, '_>) -> Result<Option<Block>> {
        match self.walker.step(&mut Stream(&mut self.window, source))? {
            Step::Block { offset, frame, .. } => return Ok(Some((offset, frame))),
            Step::Member(format, _) => {
                self.format = Some(format);
                self.members += 1;
            }
            Step::End(ending) => self.ending = Some(ending),
        }
        Ok(None)
    }

    fn decode_more(&mut self, source: &mut Source<'_, '_>) -> Result<()> {
        let Some(first) = self.step(source)? else {
            return Ok(());
        };
        let mut blocks = vec![first];
        let is_waiting = first.0 < self.pairs_before && first.1.decoded_len <= STANDARD_BLOCK;
        if is_waiting {
            let input = &mut Stream(&mut self.window, source);
            bytes_of(input, first)?.clone_into(&mut self.waiting);
            self.walker.release_before(input, end_of(first));
            blocks.extend(self.step(source)?);
        }
        let input = &mut Stream(&mut self.window, source);
        let bytes: [&[u8]; 2] = match blocks[..] {
            [_, second] => [&self.waiting, bytes_of(input, second)?],
            _ if is_waiting => [&self.waiting, &[]],
            _ => [bytes_of(input, first)?, &[]],
        };

        let len = blocks.iter().map(|(_, frame)| frame.decoded_len).sum();
        resize(&mut self.content, len)?;
        let outputs = <[_; 2]>::from(self.content.split_at_mut(first.1.decoded_len));
        let mut batch: Vec<_> = zip(&blocks, zip(bytes, outputs))
            .map(|(&(_, frame), (bytes, output))| Unpack {
                frame,
                bytes,
                output,
            })
            .collect();
        let mut end = 0;
        for ((offset, frame), unpacked) in zip(blocks, unpack_batch(&mut batch)) {
            self.walker.release_before(input, end_of((offset, frame)));
            if let Err(cause) = unpacked {
                self.ending = Some(Ending::damaged(Outcome::Corrupt, offset, cause));
                break;
            }
            end += frame.decoded_len;
            self.ready.push_back((offset, end));
        }
        self.served = 0;
        Ok(())
    }

    pub fn move_to(&mut self, offset: u64) {
        self.walker = match self.format.filter(|_| offset > 0) {
            Some(format) => Walker::at_block(offset, format),
            None => Walker::default(),
        }
        .into();
        self.window.restart(offset);
        self.members = usize::from(offset > 0);
        self.ready.clear();
        self.ending = None;
    }

    pub fn warnings(&self) -> Vec<String> {
        let Some(ending) = &self.ending else {
            return Vec::new();
        };
        let mut warnings = ending.warnings(self.members);
        warnings.extend(ending.tolerated(self.tolerance));
        warnings
    }
}

fn end_of((offset, frame): Block) -> u64 {
    offset + frame.total_len() as u64
}

fn bytes_of(input: &mut impl Input, (offset, frame): Block) -> Result<&[u8]> {
    let bytes = input.peek(offset, frame.total_len())?;
    match bytes.len() == frame.total_len() {
        true => Ok(bytes),
        false => Err(Error::Changed),
    }
}

pub fn decode_chunk(chunk: &[u8]) -> Result<Vec<u8>> {
    let bad = |cause| Error::failed(format_args!("bad LZO1X stream: {cause}"));
    let len = Codec::Lzo1x.decoded_len(chunk).map_err(bad)?;
    if len > MAX_BLOCK {
        return Err(Error::failed("a chunk is past the limit of 64 MiB"));
    }
    let mut content = Vec::new();
    resize(&mut content, len)?;
    lzo1x::decode(chunk, &mut content).map_err(bad)?;
    Ok(content)
}
