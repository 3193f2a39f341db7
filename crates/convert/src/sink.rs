//! An output on its way, with its length and its hash.

use std::io::{self, Read, Write};

use lzofs_core::write::Output;
use lzofs_format::error::{Error, Result};
use lzofs_threads::interrupt;
use sha2::{Digest, Sha256};

const PIECE: usize = 256 << 10;

pub struct Sink {
    pub output: Output,
    pub size: u64,
    pub hash: Sha256,
    /// Kept here, since whoever writes cannot tell the destination's errors from the source's.
    pub failure: Option<Error>,
}

impl Sink {
    pub fn new(output: Output) -> Self {
        Self {
            output,
            size: 0,
            hash: Sha256::new(),
            failure: None,
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.output.write_all(bytes).map_err(Error::from);
        written.inspect_err(|error| self.failure = Some(error.clone()))?;
        self.hash.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives all of `bytes` to `take`, unless the caller gives up.
pub fn in_pieces(mut bytes: impl Read, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut piece = vec![0; PIECE];
    while let len @ 1.. = bytes.read(&mut piece)? {
        interrupt::check()?;
        take(&piece[..len])?;
    }
    Ok(())
}

/// For an output that does not decode to what went into it.
pub fn mismatch() -> Error {
    Error::failed("its output did not read back as it was written, and was discarded")
}
