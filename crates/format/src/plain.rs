//! Plain text as a container, so that it is split, cached and held against its `.crc` by the code
//! that does so for compressed files. Its blocks are of one size, so finding them takes no reads.

use crate::error::Result;
use crate::{Ending, Format, Frame, Input, STANDARD_BLOCK, Step};

#[derive(Clone, Default)]
pub struct Walk {
    offset: u64,
    is_in_member: bool,
}

impl Walk {
    pub fn at_block(offset: u64) -> Self {
        let is_in_member = true;
        Self {
            offset,
            is_in_member,
        }
    }

    pub fn step(&mut self, input: &mut impl Input) -> Result<Step> {
        if !std::mem::replace(&mut self.is_in_member, true) {
            return Ok(Step::Member(Format::PLAIN, None));
        }
        let offset = self.offset;
        let len = match input.reaches(offset + STANDARD_BLOCK as u64)? {
            true => STANDARD_BLOCK,
            false => input.peek(offset, STANDARD_BLOCK)?.len(),
        };
        if len == 0 {
            return Ok(Step::End(Ending::Clean));
        }
        self.offset += len as u64;
        let frame = Frame {
            format: Format::PLAIN,
            decoded_len: len,
            payload_len: len,
            continues_group: false,
        };
        let fingerprint = frame.fingerprint(&[]);
        Ok(Step::Block {
            offset,
            frame,
            fingerprint,
        })
    }
}
