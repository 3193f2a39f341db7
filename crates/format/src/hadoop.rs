//! The container of Hadoop's LZO, Snappy and LZ4 codecs: groups, each of a decompressed total and
//! then chunks that add up to it. A chunk is a length and a compressed stream. There is no magic,
//! checksum or end marker.

use lzofs_codec::{Codec, DecodeError};

use super::block::{BlockError, MAX_GROUP};
use super::{
    Ending, Format, Frame, Input, MAX_BLOCK, MAX_FRAME_HEADER, STANDARD_BLOCK, Step, be_u32, sniff,
};
use crate::error::{Outcome, Result};

/// Each empty file that was joined to others leaves four zeros. This many are a zeroed stretch.
const LONG_RUN_OF_ZEROS: usize = 256;
#[derive(Clone, Default)]
pub struct Walk {
    codec: Codec,
    offset: u64,
    /// Decompressed bytes that the current group still owes.
    owed: usize,
    is_in_member: bool,
    /// Found and held back while its member is announced.
    pending: Option<(Frame, u32)>,
}

/// A chunk's frame, its fingerprint, and what its group owes after it; or how the file ends there.
type Chunk = std::result::Result<(Frame, u32, usize), Ending>;

impl Walk {
    pub fn at_start(codec: Codec) -> Self {
        Self {
            codec,
            ..Self::default()
        }
    }

    pub fn at_group(offset: u64, codec: Codec) -> Self {
        Self {
            codec,
            offset,
            is_in_member: true,
            ..Self::default()
        }
    }

    pub fn step(&mut self, input: &mut impl Input) -> Result<Step> {
        if let Some((frame, fingerprint)) = self.pending.take() {
            let offset = self.offset;
            self.offset += frame.total_len() as u64;
            return Ok(Step::Block {
                offset,
                frame,
                fingerprint,
            });
        }
        let is_first = self.offset == 0;
        if self.owed == 0
            && let Some(step) = self.pass_empty_groups(input, is_first)?
        {
            return Ok(step);
        }
        match self.chunk(input)? {
            Ok((frame, fingerprint, owed)) => {
                self.pending = Some((frame, fingerprint));
                self.owed = owed;
            }
            Err(ending) if is_first && !self.starts_as_expected(input, &ending)? => {
                return self.other_format(input);
            }
            Err(ending) => return Ok(Step::End(ending)),
        }
        match std::mem::replace(&mut self.is_in_member, true) {
            true => self.step(input),
            false => Ok(Step::Member(Format::hadoop(self.codec), None)),
        }
    }

    /// Hadoop stops at an empty group, so what follows one counts as another member.
    fn pass_empty_groups(
        &mut self,
        input: &mut impl Input,
        is_first: bool,
    ) -> Result<Option<Step>> {
        match input.peek(self.offset, MAX_FRAME_HEADER)? {
            [] => return Ok(Some(Step::End(Ending::Clean))),
            [0, 0, 0, 0, ..] => {}
            _ => return Ok(None),
        }
        let run = input.peek(self.offset, LONG_RUN_OF_ZEROS)?;
        let zeros = run.iter().take_while(|&&byte| byte == 0).count();
        let is_to_the_end = zeros == run.len();
        if is_first && is_to_the_end && zeros != 4 {
            return self.other_format(input).map(Some);
        }
        if zeros == LONG_RUN_OF_ZEROS {
            let cause = "a long run of zeros stands in place of a group";
            let ending = Ending::damaged(Outcome::Corrupt, self.offset, cause);
            return Ok(Some(Step::End(ending)));
        }
        self.offset += (zeros - zeros % 4) as u64;
        self.is_in_member = false;
        if is_first {
            // Other formats start with zeros too.
            let is_expected = is_to_the_end
                || match self.chunk(input)? {
                    Ok(_) => true,
                    Err(ending) => self.starts_as_expected(input, &ending)?,
                };
            return match is_expected {
                true => Ok(Some(Step::Member(Format::hadoop(self.codec), None))),
                false => self.other_format(input).map(Some),
            };
        }
        Ok((is_to_the_end && zeros % 4 == 0).then_some(Step::End(Ending::Clean)))
    }

    fn chunk(&self, input: &mut impl Input) -> Result<Chunk> {
        let (offset, continues_group) = (self.offset, self.owed > 0);
        let damaged = |outcome, cause: &dyn ToString, lost| {
            let ending = Ending::damaged(outcome, offset, cause.to_string());
            Ok(Err(ending.losing(lost)))
        };
        let cut = |lost| damaged(Outcome::Truncated, &"the file ends inside a group", lost);

        let mut head = [0; MAX_FRAME_HEADER];
        let found = input.peek(offset, head.len())?;
        head[..found.len()].copy_from_slice(found);
        let (owed, payload_len) = match (continues_group, be_u32(found, 0), be_u32(found, 4)) {
            (true, Some(len), _) => (self.owed, len as usize),
            (false, Some(total), Some(len)) => (total as usize, len as usize),
            _ => return cut(self.owed),
        };
        let mut frame = Frame {
            format: Format::hadoop(self.codec),
            decoded_len: owed.min(MAX_BLOCK),
            payload_len,
            continues_group,
        };
        if let Err(error) = frame.checked() {
            return damaged(Outcome::Corrupt, &error, 1);
        }
        if owed > MAX_GROUP {
            return damaged(Outcome::Corrupt, &"a group has a negative length", 1);
        }
        let end = offset + frame.total_len() as u64;
        if !input.reaches(end)? {
            return cut(owed);
        }
        if !self.ends_a_stream(input, end)? {
            let cause = format!("a chunk does not end as {} does", self.codec.name());
            return damaged(Outcome::Corrupt, &cause, 1);
        }
        // Only a chunk's own bytes say how long it is, unless it is plain to see that it is alone.
        // With no end marker, only they say that the file's first chunk is of this codec.
        let must_show_codec = offset == 0 && self.codec.end_marker().is_empty();
        if must_show_codec
            || continues_group
            || owed > STANDARD_BLOCK
            || !self.starts_a_small_group(input, end)?
        {
            match self
                .codec
                .decoded_len(input.peek(end - payload_len as u64, payload_len)?)
            {
                Ok(len) if (1..=frame.decoded_len).contains(&len) => frame.decoded_len = len,
                Ok(_) => return damaged(Outcome::Corrupt, &"a chunk does not fit its group", 1),
                Err(error) => {
                    return damaged(Outcome::Corrupt, &BlockError::Stream(self.codec, error), 1);
                }
            }
        }
        Ok(match frame.checked() {
            Ok(frame) => Ok((frame, frame.fingerprint(&head), owed - frame.decoded_len)),
            Err(error) => Err(Ending::damaged(Outcome::Corrupt, offset, error)),
        })
    }

    /// For a first chunk that fails: whether the file is damaged, and not of some other format.
    fn starts_as_expected(&self, input: &mut impl Input, ending: &Ending) -> Result<bool> {
        let head = input.peek(self.offset, MAX_FRAME_HEADER)?;
        let Some(frame) =
            Frame::first_of_group(self.codec, head).filter(|_| sniff::signature(head).is_none())
        else {
            return Ok(false);
        };
        let payload = input.peek(self.offset + 8, frame.payload_len)?;
        let has_end_marker = !self.codec.end_marker().is_empty();
        Ok(match ending.damage().map(|damage| damage.outcome) {
            Some(Outcome::Truncated) => match self.codec.decoded_len(payload) {
                Ok(len) => !has_end_marker && len <= frame.decoded_len,
                Err(error) => error == DecodeError::InputEndsEarly,
            },
            _ => has_end_marker && self.codec.can_end(payload),
        })
    }

    fn other_format(&self, input: &mut impl Input) -> Result<Step> {
        let cause = sniff::describe(input, self.codec)?;
        Ok(Step::End(Ending::damaged(Outcome::Unreadable, 0, cause)))
    }

    /// Asks for the next frame's first bytes too, so that one read serves both.
    fn ends_a_stream(&self, input: &mut impl Input, end: u64) -> Result<bool> {
        let len = Codec::MAX_END_MARKER;
        let edge = input.peek(end - len as u64, len + MAX_FRAME_HEADER)?;
        Ok(edge.get(..len).is_some_and(|last| self.codec.can_end(last)))
    }

    /// A further chunk of the same group would pass for one only if its bytes held an end of stream
    /// just where its first four point. Snappy and LZ4 have no such end, but their first byte is
    /// never zero, so those four point too far for a small group.
    fn starts_a_small_group(&self, input: &mut impl Input, offset: u64) -> Result<bool> {
        match Frame::parse(
            Format::hadoop(self.codec),
            input.peek(offset, MAX_FRAME_HEADER)?,
        ) {
            Ok(next) if next.decoded_len <= STANDARD_BLOCK => {
                self.ends_a_stream(input, offset + next.total_len() as u64)
            }
            _ => Ok(false),
        }
    }
}
