//! Walking a file from frame to frame without decoding. Files and pipes share this walk.

use lzofs_codec::Codec;

use super::lzop::{self, MAGIC};
use super::{Container, Ending, Format, Input, Step, hadoop, plain};
use crate::error::Result;

#[derive(Clone)]
pub enum Walker {
    /// With the codec to expect in Hadoop's container, which does not name its own.
    AtStart(Codec),
    Lzop(lzop::walk::Walk),
    Hadoop(hadoop::Walk),
    Plain(plain::Walk),
}

/// From the start of an LZO file.
impl Default for Walker {
    fn default() -> Self {
        Self::AtStart(Codec::Lzo1x)
    }
}

impl Walker {
    /// From the start of a file that is not compressed.
    pub fn plain() -> Self {
        Self::Plain(plain::Walk::default())
    }

    /// Starts at a block, which must not continue a group.
    pub fn at_block(offset: u64, format: Format) -> Self {
        match format.container() {
            Container::Lzop => Self::Lzop(lzop::walk::Walk::at_block(offset, format)),
            Container::Hadoop => Self::Hadoop(hadoop::Walk::at_group(offset, format.codec())),
            Container::Plain => Self::Plain(plain::Walk::at_block(offset)),
        }
    }

    pub fn step(&mut self, input: &mut impl Input) -> Result<Step> {
        match self {
            Self::Lzop(walk) => walk.step(input),
            Self::Hadoop(walk) => walk.step(input),
            Self::Plain(walk) => walk.step(input),
            Self::AtStart(codec) => {
                // The content decides the container. Whatever is neither fails Hadoop's first check.
                *self = match input.peek(0, MAGIC.len())? {
                    [] => return Ok(Step::End(Ending::Clean)),
                    head if MAGIC.starts_with(head) => Self::Lzop(Default::default()),
                    _ => Self::Hadoop(hadoop::Walk::at_start(*codec)),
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
