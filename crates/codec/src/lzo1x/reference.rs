//! A plain decoder to test the fast one against. It shares no code with it, takes one instruction
//! at a time and moves one byte at a time.

use super::DecodeError;

/// Gives the same result as [`super::decode`], errors included.
pub fn decode(input: &[u8], output: &mut [u8]) -> Result<(), DecodeError> {
    let mut stream = Stream {
        input,
        output,
        written: 0,
    };
    // How many literals the previous instruction copied.
    let mut literals = 0;
    if input.first().is_some_and(|&first| first > 17) {
        literals = stream.byte()? - 17;
        stream.copy_literals(literals)?;
    }
    loop {
        let opcode = stream.byte()?;
        let (len, distance);
        match opcode {
            0..16 if literals == 0 => {
                literals = stream.length(opcode, 15)?.saturating_add(3);
                stream.copy_literals(literals)?;
                continue;
            }
            0..16 if literals < 4 => {
                len = 2;
                distance = 1 + opcode / 4 + stream.byte()? * 4;
                literals = opcode % 4;
            }
            0..16 => {
                len = 3;
                distance = 2049 + opcode / 4 + stream.byte()? * 4;
                literals = opcode % 4;
            }
            16..32 => {
                len = stream.length(opcode % 8, 7)?.saturating_add(2);
                let word = stream.byte()? + stream.byte()? * 256;
                distance = word / 4 + if opcode < 24 { 16384 } else { 32768 };
                literals = word % 4;
                if distance == 16384 {
                    return stream.finish();
                }
            }
            32..64 => {
                len = stream.length(opcode % 32, 31)?.saturating_add(2);
                let word = stream.byte()? + stream.byte()? * 256;
                distance = 1 + word / 4;
                literals = word % 4;
            }
            _ => {
                len = 1 + opcode / 32;
                distance = 1 + opcode / 4 % 8 + stream.byte()? * 8;
                literals = opcode % 4;
            }
        }
        stream.copy_match(distance, len)?;
        stream.copy_literals(literals)?;
    }
}

struct Stream<'a> {
    input: &'a [u8],
    output: &'a mut [u8],
    written: usize,
}

impl Stream<'_> {
    fn byte(&mut self) -> Result<usize, DecodeError> {
        let byte = self.input.split_off_first();
        Ok(usize::from(*byte.ok_or(DecodeError::InputEndsEarly)?))
    }

    fn length(&mut self, field: usize, largest: usize) -> Result<usize, DecodeError> {
        if field != 0 {
            return Ok(field);
        }
        let mut len = largest;
        loop {
            match self.byte()? {
                0 => len = len.saturating_add(255),
                last => return Ok(len.saturating_add(last)),
            }
        }
    }

    fn push(&mut self, byte: u8) -> Result<(), DecodeError> {
        let slot = self.output.get_mut(self.written);
        *slot.ok_or(DecodeError::TooManyBytes)? = byte;
        self.written += 1;
        Ok(())
    }

    fn copy_literals(&mut self, count: usize) -> Result<(), DecodeError> {
        let literals = self.input.split_off(..count);
        for &byte in literals.ok_or(DecodeError::InputEndsEarly)? {
            self.push(byte)?;
        }
        Ok(())
    }

    fn copy_match(&mut self, distance: usize, len: usize) -> Result<(), DecodeError> {
        if distance > self.written {
            return Err(DecodeError::MatchBeforeStart);
        }
        for _ in 0..len {
            self.push(self.output[self.written - distance])?;
        }
        Ok(())
    }

    fn finish(&self) -> Result<(), DecodeError> {
        if !self.input.is_empty() {
            Err(DecodeError::BytesAfterEnd)
        } else if self.written < self.output.len() {
            Err(DecodeError::TooFewBytes)
        } else {
            Ok(())
        }
    }
}
