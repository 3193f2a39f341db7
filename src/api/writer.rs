use std::fmt;
use std::io::{self, Write};

use lzofs_core::write::MemberWriter;

/// Compresses into a `.lzo` stream that lzop and hadoop-lzo read, on all cores.
///
/// The output is written only during a call, and may be a few blocks behind until
/// [`flush`](Write::flush). Flush before a `fork` whose child goes on with the writer.
///
/// The stream is whole only after [`finish`](Self::finish). Without that, or after an error, it
/// reads as truncated, so that half a job never passes for a whole one.
///
/// ```
/// use std::io::Write;
///
/// let mut writer = lzofs::Writer::new(Vec::new())?;
/// writer.write_all(&[b'a'; 10_000])?;
/// let compressed = writer.finish()?;
/// assert!(compressed.starts_with(b"\x89LZO") && compressed.len() < 200);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Writer<W: Write>(MemberWriter<W>);

impl<W: Write> Writer<W> {
    /// Writes the header to `output`.
    pub fn new(output: W) -> io::Result<Self> {
        MemberWriter::new(output).map(Self)
    }

    /// Writes the last blocks and the end marker, flushes, and gives the output back.
    pub fn finish(self) -> io::Result<W> {
        self.0.finish()
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.write(data)
    }

    /// Ends the current block early, which costs some compression.
    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<W: Write> fmt::Debug for Writer<W> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Writer").finish_non_exhaustive()
    }
}
