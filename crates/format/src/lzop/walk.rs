//! Walking from header to header.

use super::header::{Header, HeaderError, MAGIC};
use super::{END_MARKER, trailer};
use crate::ending::is_tar_name;
use crate::error::{Outcome, Result};
use crate::{Ending, Format, Frame, Input, MAX_FRAME_HEADER, Step};

/// Enough for any header without an extra field.
const USUAL_HEADER: usize = 512;
/// The two length fields of a block.
const LENGTHS: usize = 8;

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Start,
    InMember(Format),
    AfterMember(Format),
}

#[derive(Clone, Default)]
pub struct Walk {
    offset: u64,
    stage: Stage,
    /// Decompressed, of the member's latest block.
    last_len: Option<usize>,
    /// By the name in the first header, which is all that a pipe has.
    is_tar: bool,
}

impl Walk {
    pub fn at_block(offset: u64, format: Format) -> Self {
        Self {
            offset,
            stage: Stage::InMember(format),
            ..Self::default()
        }
    }

    pub fn step(&mut self, input: &mut impl Input) -> Result<Step> {
        match self.stage {
            Stage::Start => self.member(input, Outcome::Unreadable),
            Stage::InMember(format) => self.block(input, format),
            // Less than the whole magic is trailing garbage, as it is to lzop.
            Stage::AfterMember(_) if input.peek(self.offset, MAGIC.len())? == MAGIC => {
                self.member(input, Outcome::Corrupt)
            }
            Stage::AfterMember(format) => {
                let ending = trailer::judge(input, self.offset, format, self.last_len)?;
                Ok(Step::End(match self.is_tar {
                    true => ending.for_tar(),
                    false => ending,
                }))
            }
        }
    }

    fn damaged(&self, outcome: Outcome, cause: impl ToString) -> Step {
        Step::End(Ending::damaged(outcome, self.offset, cause))
    }

    fn member(&mut self, input: &mut impl Input, if_bad: Outcome) -> Result<Step> {
        input.release_before(self.offset);
        let mut wanted = if input.is_exact() {
            MAGIC.len()
        } else {
            USUAL_HEADER
        };
        loop {
            let bytes = input.peek(self.offset, wanted)?;
            match Header::parse(bytes) {
                Ok(header) => {
                    *self = Self {
                        is_tar: self.is_tar || self.offset == 0 && is_tar_name(&header.name),
                        ..Self::at_block(self.offset + header.len as u64, header.format)
                    };
                    return Ok(Step::Member(header.format, Some(header)));
                }
                Err(HeaderError::Incomplete { needed }) if bytes.len() == wanted => wanted = needed,
                Err(error @ HeaderError::Incomplete { .. }) => {
                    return Ok(self.damaged(Outcome::Truncated, error));
                }
                Err(error) => return Ok(self.damaged(if_bad, error)),
            }
        }
    }

    fn block(&mut self, input: &mut impl Input, format: Format) -> Result<Step> {
        let offset = self.offset;
        let wanted = if input.is_exact() {
            LENGTHS
        } else {
            MAX_FRAME_HEADER
        };
        let bytes = input.peek(offset, wanted)?;
        if bytes.starts_with(&END_MARKER) {
            self.offset += END_MARKER.len() as u64;
            self.stage = Stage::AfterMember(format);
            return self.step(input);
        }
        if bytes.is_empty() && self.last_len.is_some() {
            return Ok(Step::End(Ending::unterminated(offset)));
        }
        if bytes.len() < LENGTHS {
            return Ok(self.damaged(Outcome::Truncated, "the file ends without an end marker"));
        }
        let frame = match Frame::parse(format, bytes) {
            Ok(frame) => frame,
            Err(error) => return Ok(self.damaged(Outcome::Corrupt, error)),
        };
        let head = input.peek(offset, frame.total_len().min(MAX_FRAME_HEADER))?;
        let fingerprint = frame.fingerprint(head);
        let end = offset + frame.total_len() as u64;
        if !input.reaches(end)? {
            let cut = Ending::damaged(Outcome::Truncated, offset, "the file ends inside a block");
            return Ok(Step::End(cut.losing(frame.decoded_len)));
        }
        self.offset = end;
        self.last_len = Some(frame.decoded_len);
        Ok(Step::Block {
            offset,
            frame,
            fingerprint,
        })
    }
}
