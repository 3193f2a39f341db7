//! The walk's view of bytes that can be read only once.

use std::io::{self, Read};

use super::Input;
use crate::AlignedBytes;
use crate::error::Result;

const FIRST_CAPACITY: usize = 16 << 10;

pub struct Pipe<R> {
    reader: R,
    buffer: AlignedBytes,
    filled: usize,
    /// Of the buffer's first byte.
    offset: u64,
    released: u64,
    /// Bytes that stay available behind what is released.
    margin: u64,
    has_ended: bool,
}

impl<R: Read> Pipe<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            buffer: AlignedBytes::default(),
            filled: 0,
            offset: 0,
            released: 0,
            margin: 0,
            has_ended: false,
        }
    }

    /// Says, before the first read, that the reader gives the bytes from `offset` on.
    pub fn start_at(&mut self, offset: u64) {
        (self.offset, self.released) = (offset, offset);
    }

    pub fn keep_behind(&mut self, margin: u64) {
        self.margin = margin;
    }

    /// The offset of the first byte that can still be asked for.
    pub fn first_kept(&self) -> u64 {
        self.released.max(self.offset)
    }

    /// Reads and drops the rest, and returns the input's length.
    pub fn drain(mut self) -> Result<u64> {
        let rest = match self.has_ended {
            true => 0,
            false => io::copy(&mut self.reader, &mut io::sink())?,
        };
        Ok(self.end() + rest)
    }

    fn end(&self) -> u64 {
        self.offset + self.filled as u64
    }

    /// The buffer grows only as bytes arrive, whatever a length field claims.
    fn make_room(&mut self) -> io::Result<()> {
        let passed = (self.released.min(self.end()) - self.offset) as usize;
        self.buffer.copy_within(passed..self.filled, 0);
        self.offset += passed as u64;
        self.filled -= passed;
        // Room for a few blocks keeps the moves rare, but every open stream holds that much.
        let room = (3 * self.filled).min(self.filled.clamp(256 << 10, 4 << 20));
        let len = (self.filled + room).max(FIRST_CAPACITY);
        self.buffer.try_resize(len.max(self.buffer.len()))
    }
}

impl<R: Read> Input for Pipe<R> {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        self.reaches(offset + len as u64)?;
        let start = (offset - self.offset).min(self.filled as u64) as usize;
        Ok(&self.buffer[start..self.filled.min(start + len)])
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        while self.end() < end && !self.has_ended {
            if self.filled == self.buffer.len() {
                self.make_room()?;
            }
            match self.reader.read(&mut self.buffer[self.filled..]) {
                Ok(0) => self.has_ended = true,
                Ok(len) => self.filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self.end() >= end)
    }

    fn release_before(&mut self, offset: u64) {
        self.released = self.released.max(offset.saturating_sub(self.margin));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_kept_byte_outlasts_the_next_read() {
        let bytes: Vec<u8> = (0..100_000).map(|at| (at % 251) as u8).collect();
        let mut pipe = Pipe::new(&bytes[..]);
        pipe.peek(0, 2000).unwrap();
        pipe.release_before(1000);
        let first = pipe.first_kept();
        assert!(pipe.peek(first, 50_000).unwrap() == &bytes[first as usize..][..50_000]);
    }
}
