//! Walking a file from header to header without decoding. Files and pipes share this walk.

use std::io;

use super::header::{Header, HeaderError, MAGIC};
use super::{Damage, END_MARKER, Ending, Format, Frame, MAX_FRAME_HEADER, Outcome, sniff, trailer};

/// Enough for any header without an extra field.
const USUAL_HEADER: usize = 512;

/// Bytes that are read at offsets which never decrease.
pub trait Input {
    /// The `len` bytes at `offset`; fewer only where the input ends.
    fn peek(&mut self, offset: u64, len: usize) -> io::Result<&[u8]>;

    /// Whether the input is at least `end` bytes long.
    fn reaches(&mut self, end: u64) -> io::Result<bool>;
}

pub enum Step {
    Member(Header),
    /// A block that lies wholly within the input.
    Block {
        offset: u64,
        frame: Frame,
    },
    /// The last step.
    End(Ending),
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Start,
    InMember(Format),
    AfterMember(Format),
}

#[derive(Clone, Default)]
pub struct Walker {
    offset: u64,
    place: Place,
}

impl Walker {
    /// Continues an earlier walk from a block that it found.
    pub fn at_block(offset: u64, format: Format) -> Self {
        Self {
            offset,
            place: Place::InMember(format),
        }
    }

    pub fn step(&mut self, input: &mut impl Input) -> io::Result<Step> {
        match self.place {
            Place::Start => self.first_member(input),
            Place::InMember(format) => self.block(input, format),
            // Less than the whole magic is trailing garbage, as it is to lzop.
            Place::AfterMember(_) if input.peek(self.offset, MAGIC.len())? == MAGIC => {
                self.member(input, Outcome::Corrupt)
            }
            Place::AfterMember(format) => trailer::judge(input, self.offset, format).map(Step::End),
        }
    }

    fn damaged(&self, outcome: Outcome, cause: impl ToString) -> Step {
        Step::End(Ending::damaged(outcome, self.offset, cause))
    }

    fn first_member(&mut self, input: &mut impl Input) -> io::Result<Step> {
        let head = input.peek(0, USUAL_HEADER)?;
        if head.is_empty() {
            return Ok(Step::End(Ending::Clean));
        }
        if !head.starts_with(&MAGIC) && !MAGIC.starts_with(head) {
            return Ok(self.damaged(Outcome::Unreadable, sniff::not_lzop(head)));
        }
        self.member(input, Outcome::Unreadable)
    }

    fn member(&mut self, input: &mut impl Input, if_bad: Outcome) -> io::Result<Step> {
        let mut wanted = USUAL_HEADER;
        loop {
            let bytes = input.peek(self.offset, wanted)?;
            match Header::parse(bytes) {
                Ok(header) => {
                    self.offset += header.len as u64;
                    self.place = Place::InMember(header.format);
                    return Ok(Step::Member(header));
                }
                Err(HeaderError::Incomplete { needed }) if bytes.len() == wanted => wanted = needed,
                Err(error @ HeaderError::Incomplete { .. }) => {
                    return Ok(self.damaged(Outcome::Truncated, error));
                }
                Err(error) => return Ok(self.damaged(if_bad, error)),
            }
        }
    }

    fn block(&mut self, input: &mut impl Input, format: Format) -> io::Result<Step> {
        let offset = self.offset;
        let bytes = input.peek(offset, MAX_FRAME_HEADER)?;
        if bytes.starts_with(&END_MARKER) {
            self.offset += END_MARKER.len() as u64;
            self.place = Place::AfterMember(format);
            return self.step(input);
        }
        if bytes.len() < 8 {
            return Ok(self.damaged(Outcome::Truncated, "the file ends without an end marker"));
        }
        let frame = match Frame::parse(format, bytes) {
            Ok(frame) => frame,
            Err(error) => return Ok(self.damaged(Outcome::Corrupt, error)),
        };
        let end = offset + frame.total_len() as u64;
        if !input.reaches(end)? {
            return Ok(Step::End(Ending::Damaged {
                damage: Damage::new(Outcome::Truncated, offset, "the file ends inside a block"),
                lost: frame.decoded_len as u32,
            }));
        }
        self.offset = end;
        Ok(Step::Block { offset, frame })
    }
}
