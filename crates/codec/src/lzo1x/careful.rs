//! Decodes one step at a time in safe code. Every verdict on a stream, good or bad, is made here.

use std::ops::Range;

use super::parse::Parser;
use crate::DecodeError;

/// A copy up to this long is rounded up to it where there is room, which saves calling `memmove`.
const SHORT_COPY: usize = 32;

/// A block being decoded, between two steps. A step is a match and the literals after it.
pub struct Decoding<'a> {
    pub parser: Parser<'a>,
    pub output: &'a mut [u8],
    /// Bytes of `output` below this are final. The rest are never the source of a final byte.
    pub written: usize,
    /// Set once the stream has ended, well or badly.
    pub outcome: Option<Result<(), DecodeError>>,
}

impl<'a> Decoding<'a> {
    /// Starts a block by copying the literals before its first match.
    pub fn open(input: &'a [u8], output: &'a mut [u8]) -> Self {
        let mut block = Self {
            parser: Parser::new(input),
            output,
            written: 0,
            outcome: None,
        };
        let literals = block.parser.opening_literals();
        if let Err(error) = literals.and_then(|literals| block.copy_literals(literals)) {
            block.outcome = Some(Err(error));
        }
        block
    }

    /// Takes any step at all. Stays out of line to leave the quick loop its registers.
    #[inline(never)]
    pub fn step(&mut self) {
        if let Err(error) = self.try_step() {
            self.outcome = Some(Err(error));
        }
    }

    fn try_step(&mut self) -> Result<(), DecodeError> {
        let Some(found) = self.parser.next_match()? else {
            if self.written < self.output.len() {
                return Err(DecodeError::TooFewBytes);
            }
            self.outcome = Some(Ok(()));
            return Ok(());
        };
        self.copy_match(found.distance, found.len)?;
        let literals = self.parser.literals(found.trailing)?;
        self.copy_literals(literals)
    }

    fn copy_match(&mut self, distance: usize, len: usize) -> Result<(), DecodeError> {
        let mut to = self.written;
        let from = to
            .checked_sub(distance)
            .ok_or(DecodeError::MatchBeforeStart)?;
        if len > self.output.len() - to {
            return Err(DecodeError::TooManyBytes);
        }
        let end = to + len;
        // A match that overlaps itself is a repeating pattern, and each round doubles it.
        while to < end {
            let count = (to - from).min(end - to);
            if count <= SHORT_COPY && SHORT_COPY <= self.output.len() - to {
                self.output.copy_within(from..from + SHORT_COPY, to);
            } else {
                self.output.copy_within(from..from + count, to);
            }
            to += count;
        }
        self.written = end;
        Ok(())
    }

    #[inline(always)]
    fn copy_literals(&mut self, literals: Range<usize>) -> Result<(), DecodeError> {
        let count = literals.len();
        let from = &self.parser.input[literals.start..];
        let to = &mut self.output[self.written..];
        match (from.first_chunk::<SHORT_COPY>(), to.first_chunk_mut()) {
            (Some(from), Some(to)) if count <= SHORT_COPY => *to = *from,
            _ => {
                let to = to.get_mut(..count).ok_or(DecodeError::TooManyBytes)?;
                to.copy_from_slice(&from[..count]);
            }
        }
        self.written += count;
        Ok(())
    }
}
