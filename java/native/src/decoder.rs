//! Reading: the content of a stream or a split, one block at a time; a bare chunk; an index.

use lzofs_codec::{Codec, lzo1x};
use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_format::hadoop_index::{self, Obstacle};
use lzofs_format::{
    BlockMap, Ending, Format, Input, MAX_BLOCK, SplitWalker, Step, Unpack, Walker, unpack_batch,
};

use crate::java::Source;
use crate::memory::resize;
use crate::window::{Stream, Window};

pub struct Decoder {
    walker: SplitWalker,
    window: Window,
    allow_truncated: bool,
    /// Of the latest member.
    format: Option<Format>,
    members: usize,
    ending: Option<Ending>,
    /// Of the block that `content` is from.
    pub block_offset: u64,
    content: Vec<u8>,
    served: usize,
}

impl Decoder {
    pub fn new(walker: SplitWalker, is_past_header: bool, allow_truncated: bool) -> Self {
        Self {
            walker,
            window: Window::default(),
            allow_truncated,
            format: None,
            members: usize::from(is_past_header),
            ending: None,
            block_offset: 0,
            content: Vec::new(),
            served: 0,
        }
    }

    pub fn read_header(&mut self, source: &mut Source<'_, '_>) -> Result<()> {
        self.step(source)
    }

    /// At most `room` bytes, all from one block; none at the end.
    pub fn next_piece(&mut self, source: &mut Source<'_, '_>, room: usize) -> Result<&[u8]> {
        while self.served == self.content.len() && self.ending.is_none() {
            self.step(source)?;
        }
        let from = self.served;
        self.served = self.content.len().min(from + room);
        Ok(&self.content[from..self.served])
    }

    /// Parquet and the shuffle read a stream's last byte and never close it. The collector cannot
    /// see native memory, and would let gigabytes of it pile up.
    pub fn free_buffers_if_done(&mut self) {
        if self.served == self.content.len() && self.window.shrink_at_end() {
            (self.content, self.served) = (Vec::new(), 0);
        }
    }

    fn step(&mut self, source: &mut Source<'_, '_>) -> Result<()> {
        let input = &mut Stream(&mut self.window, source);
        match self.walker.step(input)? {
            Step::Member(format, _) => {
                self.format = Some(format);
                self.members += 1;
            }
            Step::Block { offset, frame, .. } => {
                resize(&mut self.content, frame.decoded_len)?;
                // None of it may be served unless it unpacks.
                self.served = frame.decoded_len;
                let block = Unpack {
                    frame,
                    bytes: input.peek(offset, frame.total_len())?,
                    output: &mut self.content,
                };
                if block.bytes.len() < frame.total_len() {
                    return Err(Error::Changed);
                }
                let unpacked = unpack_batch(&mut [block]).remove(0);
                unpacked.map_err(|cause| Damage::new(Outcome::Corrupt, offset, cause))?;
                input.release_before(offset + frame.total_len() as u64);
                (self.block_offset, self.served) = (offset, 0);
            }
            Step::End(ending) => match ending.loss(self.allow_truncated) {
                Some((damage, _)) => return Err(damage.clone().into()),
                None => self.ending = Some(ending),
            },
        }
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
        (self.served, self.ending) = (self.content.len(), None);
    }

    pub fn warnings(&self) -> Vec<String> {
        let Some(ending) = &self.ending else {
            return Vec::new();
        };
        let mut warnings = ending.warnings(self.members);
        // What is left of damage is a truncation that was allowed.
        warnings.extend(ending.damage().map(Damage::to_string));
        warnings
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

/// The bytes of a `.lzo.index`; `None` for a container that has none.
pub fn index(source: &mut Source<'_, '_>, allow_truncated: bool) -> Result<Option<Vec<u8>>> {
    let input = &mut Stream(&mut Window::default(), source);
    // An index does not depend on the file's size, which is not known here.
    let (mut map, mut walker) = (BlockMap::empty(0), Walker::default());
    while !map.record(walker.skip(input)?)? {}
    match hadoop_index::check_indexable(&map, allow_truncated) {
        Ok(()) => Ok(Some(hadoop_index::encode(&map))),
        Err(Obstacle::NotLzop) => Ok(None),
        Err(obstacle) => Err(Error::failed(obstacle)),
    }
}
