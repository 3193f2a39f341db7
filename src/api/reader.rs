use std::fmt;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use lzofs_core::read::{Decoded, ReadPattern};
use lzofs_format::error::Error;

use super::archive::seek;
use super::{Archive, Split, SplitOptions};

/// The decompressed content of a `.lzo` file.
///
/// Reading straight through decodes ahead on all cores; a read after a seek decodes one block.
/// Recent blocks are cached, up to 8 MiB for each core and at least 64 MiB.
/// Every checksum is verified. A damaged file gives its good bytes and then an error.
///
/// ```
/// use std::io::{Read, Seek, SeekFrom};
/// # use std::io::Write;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("greeting.lzo");
/// # let mut writer = lzofs::Writer::new(std::fs::File::create(&path)?)?;
/// # writer.write_all(b"hello, world")?;
/// # writer.finish()?;
///
/// let mut reader = lzofs::Reader::open(&path)?;
/// reader.seek(SeekFrom::End(-5))?;
/// let mut text = String::new();
/// reader.read_to_string(&mut text)?;
/// assert_eq!(text, "world");
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Reader {
    archive: Archive,
    pattern: ReadPattern,
    position: u64,
    block: Option<(Range<u64>, Decoded)>,
}

impl Reader {
    /// Opens a regular file or a URL, and reads its block headers unless this process has lately.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let archive = Archive::open(path)?;
        Ok(Self {
            pattern: ReadPattern::new(archive.size()),
            archive,
            position: 0,
            block: None,
        })
    }

    /// The length of the content. For a damaged file it counts at least one byte that was lost.
    pub fn size(&self) -> u64 {
        self.archive.size()
    }

    /// The splits that hadoop-lzo makes of every `split_size` compressed bytes; at least one.
    ///
    /// ```
    /// use std::io::{BufRead, Read, Seek, SeekFrom};
    /// # use std::io::Write;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("numbers.lzo");
    /// # let mut writer = lzofs::Writer::new(std::fs::File::create(&path)?)?;
    /// # (0..200_000).try_for_each(|number| writeln!(writer, "{number}"))?;
    /// # writer.finish()?;
    ///
    /// let mut reader = lzofs::Reader::open(&path)?;
    /// let mut lines = Vec::new();
    /// for split in reader.splits(400_000)? {
    ///     let range = split.decompressed;
    ///     reader.seek(SeekFrom::Start(range.start))?;
    ///     lines.push(reader.by_ref().take(range.end - range.start).lines().count());
    /// }
    /// assert!(lines.len() > 1);
    /// assert_eq!(lines.iter().sum::<usize>(), 200_000);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn splits(&mut self, split_size: u64) -> io::Result<Vec<Split>> {
        self.block = None;
        self.archive.splits(&SplitOptions {
            split_size,
            ..SplitOptions::default()
        })
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let position = self.position;
        self.block.take_if(|(span, _)| !span.contains(&position));
        let (span, block) = match &mut self.block {
            Some(held) => held,
            none => {
                let (file, engine) = (self.archive.file(), &self.archive.client.engine);
                let layout = &file.layout;
                let Some(index) = layout.block_at(position).map_err(Error::from)? else {
                    return Ok(&[]);
                };
                let block = engine.block(file, &self.pattern, index)?;
                none.insert((layout.map.block(index).content(), block))
            }
        };
        Ok(&block[(position - span.start) as usize..])
    }

    fn consume(&mut self, amount: usize) {
        self.position = self.position.saturating_add(amount as u64);
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        seek(&mut self.position, self.archive.size(), to)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Reader");
        fields.field("path", &self.archive.file().layout.path);
        fields
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
