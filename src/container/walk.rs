//! Walking a file from frame to frame without decoding. Files and pipes share this walk.

use super::lzop::{self, Header, MAGIC};
use super::{Container, Ending, Format, Frame, hadoop};
use crate::error::Result;

/// The bytes of a file, for a walk that goes mostly forward.
pub trait Input {
    /// The `len` bytes at `offset`; fewer only where the input ends.
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]>;

    /// Whether the input is at least `end` bytes long.
    fn reaches(&mut self, end: u64) -> Result<bool>;

    /// Says that nothing before `offset` will be asked for again.
    fn release_before(&mut self, _offset: u64) {}
}

pub enum Step {
    /// Hadoop's container has no header.
    Member(Format, Option<Header>),
    /// A block that lies wholly within the input.
    Block {
        offset: u64,
        frame: Frame,
        fingerprint: u32,
    },
    /// The last step.
    End(Ending),
}

#[derive(Clone, Default)]
pub enum Walker {
    #[default]
    AtStart,
    Lzop(lzop::walk::Walk),
    Hadoop(hadoop::Walk),
}

impl Walker {
    /// Starts at a block, which must not continue a group.
    pub fn at_block(offset: u64, format: Format) -> Self {
        match format.container() {
            Container::Lzop => Self::Lzop(lzop::walk::Walk::at_block(offset, format)),
            Container::Hadoop => Self::Hadoop(hadoop::Walk::at_group(offset)),
        }
    }

    pub fn step(&mut self, input: &mut impl Input) -> Result<Step> {
        match self {
            Self::Lzop(walk) => walk.step(input),
            Self::Hadoop(walk) => walk.step(input),
            Self::AtStart => {
                // The content decides the container. Whatever is neither fails Hadoop's first check.
                *self = match input.peek(0, MAGIC.len())? {
                    [] => return Ok(Step::End(Ending::Clean)),
                    head if MAGIC.starts_with(head) => Self::Lzop(Default::default()),
                    _ => Self::Hadoop(Default::default()),
                };
                self.step(input)
            }
        }
    }
}
