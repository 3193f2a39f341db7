//! How a walk gets at the bytes of a file.

use crate::error::Result;

/// The bytes of a file, for a walk that goes mostly forward.
pub trait Input {
    /// The `len` bytes at `offset`; fewer only where the input ends.
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]>;

    /// Whether the input is at least `end` bytes long.
    fn reaches(&mut self, end: u64) -> Result<bool>;

    /// Says that nothing before `offset` will be asked for again.
    fn release_before(&mut self, _offset: u64) {}

    /// As [`reaches`](Self::reaches), for a caller that wants none of the bytes before `end`.
    fn probe(&mut self, end: u64) -> Result<bool> {
        self.release_before(end.saturating_sub(1));
        self.reaches(end)
    }

    /// Whether someone watches how far the input has been read. Then a walk through an lzop member
    /// asks for no byte past the header or block that it reports, at the price of more peeks.
    fn is_exact(&self) -> bool {
        false
    }
}

/// A whole file in memory.
impl Input for &[u8] {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        let rest = self.get(offset as usize..).unwrap_or_default();
        Ok(&rest[..len.min(rest.len())])
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        Ok(end <= self.len() as u64)
    }
}
