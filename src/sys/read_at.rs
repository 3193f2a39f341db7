//! Positioned reads, so that threads share one file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub trait ReadAt: Sync {
    /// Fills `buffer`, or fails with `UnexpectedEof` where the data ends first.
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}

impl ReadAt for File {
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }
}

#[cfg(any(test, feature = "internals"))]
impl ReadAt for Vec<u8> {
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut rest = self.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }
}
