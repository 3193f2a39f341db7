//! Memory whose size comes from a file.

use std::io;

use lzofs_format::error::Result;

/// Gives an error where `Vec::resize` would abort the JVM.
pub fn resize(bytes: &mut Vec<u8>, len: usize) -> Result<()> {
    let more = len.saturating_sub(bytes.len());
    bytes.try_reserve(more).map_err(io::Error::from)?;
    bytes.resize(len, 0);
    Ok(())
}
