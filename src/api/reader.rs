use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::{Archive, Split, SplitOptions, SplitReader};

/// Larger reads pass the buffer by, and a small one after a seek should cost one block.
const BUFFER_SIZE: usize = 32 << 10;

/// The decompressed content of a `.lzo` file.
///
/// Reading straight through decodes ahead on all cores; a read after a seek decodes one block.
/// Recent blocks are cached, up to 8 MiB for each core and at least 64 MiB, in one cache for the
/// whole process.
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
#[derive(Debug)]
pub struct Reader {
    archive: Archive,
    /// A copy, since readers that each held a cached block could together hold all of the cache.
    buffered: BufReader<SplitReader>,
}

impl Reader {
    /// Opens a regular file or a URL, and reads its block headers unless this process has lately.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let archive = Archive::open(path)?;
        let whole = Split {
            compressed: 0..0,
            decompressed: 0..archive.size(),
            header_len: 0,
        };
        let buffered = BufReader::with_capacity(BUFFER_SIZE, archive.read_split(&whole));
        Ok(Self { archive, buffered })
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
        self.archive.splits(&SplitOptions {
            split_size,
            ..SplitOptions::default()
        })
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.buffered.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.buffered.consume(amount);
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match buffer.is_empty() {
            true => Ok(0),
            false => self.buffered.read(buffer),
        }
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.buffered.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.buffered.stream_position()
    }
}
