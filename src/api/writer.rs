use std::fmt;
use std::io::{self, Write};

use lzofs_format::STANDARD_BLOCK;
use lzofs_format::lzop::{END_MARKER, Label, Packer, Packing};

/// Compresses into a `.lzo` stream that lzop and hadoop-lzo read.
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
pub struct Writer<W: Write> {
    output: W,
    packer: Packer,
    pending: Vec<u8>,
    frame: Vec<u8>,
    is_broken: bool,
}

impl<W: Write> Writer<W> {
    /// Writes the header to `output`.
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(&Packing::default().header(Label::PIPE))?;
        Ok(Self {
            output,
            packer: Packer::new(Packing::default()),
            pending: Vec::with_capacity(STANDARD_BLOCK),
            frame: Vec::new(),
            is_broken: false,
        })
    }

    /// Writes the last block and the end marker, flushes, and gives the output back.
    pub fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        self.output.write_all(&END_MARKER)?;
        self.output.flush()?;
        Ok(self.output)
    }

    fn write_block(&mut self) -> io::Result<()> {
        if self.is_broken {
            return Err(io::Error::other(
                "an earlier write failed in the middle of a block",
            ));
        }
        if !self.pending.is_empty() {
            self.is_broken = true;
            self.packer.pack(&self.pending, &mut self.frame);
            self.output.write_all(&self.frame)?;
            self.pending.clear();
            self.is_broken = false;
        }
        Ok(())
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.pending.len() == STANDARD_BLOCK {
            self.write_block()?;
        }
        let len = data.len().min(STANDARD_BLOCK - self.pending.len());
        self.pending.extend_from_slice(&data[..len]);
        Ok(len)
    }

    /// Ends the current block early, which costs some compression.
    fn flush(&mut self) -> io::Result<()> {
        self.write_block()?;
        self.output.flush()
    }
}

impl<W: Write> fmt::Debug for Writer<W> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Writer").finish_non_exhaustive()
    }
}
