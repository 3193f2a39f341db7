//! Reads a stream, with every check, as opening literals and then pairs of a match and literals.

use std::ops::Range;

use crate::DecodeError;

/// An order to repeat `len` bytes from `distance` bytes back. Neither is ever zero.
pub struct Match {
    pub distance: usize,
    pub len: usize,
    /// The literal count in the instruction's two spare bits, for [`Parser::literals`].
    pub trailing: usize,
}

#[derive(Clone, Copy)]
pub struct Parser<'a> {
    pub input: &'a [u8],
    pub position: usize,
    /// How many literals came last, which decides what an opcode below 16 means.
    pub last_literals: usize,
}

impl<'a> Parser<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self {
            input,
            position: 0,
            last_literals: 0,
        }
    }

    /// Where the literals before the first match are in the input.
    pub fn opening_literals(&mut self) -> Result<Range<usize>, DecodeError> {
        match self.peek()? {
            first @ 18.. => {
                self.position += 1;
                self.literals(first - 17)
            }
            _ => self.literals(0),
        }
    }

    /// The next match, or `None` at an end marker that also ends the input.
    #[inline(always)]
    pub fn next_match(&mut self) -> Result<Option<Match>, DecodeError> {
        let opcode = self.byte()?;
        let (len, distance, spare) = match opcode {
            64.. => {
                let distance = 1 + (opcode >> 2 & 7) + (self.byte()? << 3);
                (1 + (opcode >> 5), distance, opcode)
            }
            32.. => {
                let len = self.length(opcode, 31, 2)?;
                let word = self.word()?;
                (len, 1 + (word >> 2), word)
            }
            16.. => {
                let len = self.length(opcode, 7, 2)?;
                let word = self.word()?;
                match ((opcode & 8) << 11) + (word >> 2) {
                    0 if self.position == self.input.len() => return Ok(None),
                    0 => return Err(DecodeError::BytesAfterEnd),
                    offset => (len, 16384 + offset, word),
                }
            }
            // Literals came last: otherwise `literals` would have taken this opcode for a run.
            _ => {
                let (len, base) = if self.last_literals < 4 {
                    (2, 1)
                } else {
                    (3, 2049)
                };
                (len, base + (opcode >> 2) + (self.byte()? << 2), opcode)
            }
        };
        Ok(Some(Match {
            distance,
            len,
            trailing: spare & 3,
        }))
    }

    /// Where the literals after a match are in the input: its trailing ones, a run, or none.
    #[inline(always)]
    pub fn literals(&mut self, trailing: usize) -> Result<Range<usize>, DecodeError> {
        let mut count = trailing;
        if trailing == 0 && self.peek()? < 16 {
            let opcode = self.byte()?;
            count = self.length(opcode, 15, 3)?;
        }
        let start = self.position;
        if count > self.input.len() - start {
            return Err(DecodeError::InputEndsEarly);
        }
        self.position += count;
        self.last_literals = count;
        Ok(start..self.position)
    }

    /// `base` plus the length field under `mask`, which when zero continues in the next bytes.
    #[inline(always)]
    fn length(&mut self, opcode: usize, mask: usize, base: usize) -> Result<usize, DecodeError> {
        if opcode & mask != 0 {
            return Ok(base + (opcode & mask));
        }
        // Saturates because 17 MB of zeros would overflow 32 bits.
        let mut len = base + mask;
        loop {
            match self.byte()? {
                0 => len = len.saturating_add(255),
                last => return Ok(len.saturating_add(last)),
            }
        }
    }

    #[inline(always)]
    fn peek(&self) -> Result<usize, DecodeError> {
        match self.input.get(self.position) {
            Some(&byte) => Ok(usize::from(byte)),
            None => Err(DecodeError::InputEndsEarly),
        }
    }

    #[inline(always)]
    fn byte(&mut self) -> Result<usize, DecodeError> {
        let byte = self.peek()?;
        self.position += 1;
        Ok(byte)
    }

    #[inline(always)]
    fn word(&mut self) -> Result<usize, DecodeError> {
        Ok(self.byte()? | self.byte()? << 8)
    }
}
