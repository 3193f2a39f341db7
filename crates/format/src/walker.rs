//! Walking a file from frame to frame without decoding. Files and pipes share this walk.

use super::lzop::{self, MAGIC};
use super::{Container, Ending, Format, Input, Step, hadoop};
use crate::error::Result;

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
            Container::Hadoop => Self::Hadoop(hadoop::Walk::at_group(offset, format.codec())),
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

    /// As [`step`](Self::step), for a caller that wants no payloads. The input may jump over them,
    /// so it must be able to go back.
    pub fn skip(&mut self, input: &mut impl Input) -> Result<Step> {
        let step = match self {
            Self::Lzop(walk) => walk.step(&mut Probing(input))?,
            // Hadoop's walk comes back to a chunk after it has looked at its end.
            _ => self.step(input)?,
        };
        if let Step::Block { offset, .. } = step {
            input.release_before(offset);
        }
        Ok(step)
    }
}

struct Probing<'a, I>(&'a mut I);

impl<I: Input> Input for Probing<'_, I> {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        self.0.peek(offset, len)
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        self.0.probe(end)
    }

    fn release_before(&mut self, offset: u64) {
        self.0.release_before(offset);
    }
}
