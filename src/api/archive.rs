use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_core::part::{ExtentReader, Part, Portion};
use lzofs_core::split::Extent;
use lzofs_format::error::Error;
use lzofs_storage::Location;

use super::{ArchiveOptions, SplitOptions};

/// One opened file, for any number of threads. All files that a process opens with the same options
/// share one cache, one set of threads and their connections.
///
/// Every checksum is verified. A damaged file gives its good bytes and then an error. After a
/// `fork`, the child must open the file again.
///
/// ```
/// use std::io::{BufRead, BufReader};
/// # use std::io::Write;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("numbers.csv.lzo");
/// # let mut writer = lzofs::Writer::new(std::fs::File::create(&path)?)?;
/// # writeln!(writer, "number")?;
/// # (0..200_000).try_for_each(|number| writeln!(writer, "{number}"))?;
/// # writer.finish()?;
///
/// let archive = lzofs::Archive::open(&path)?;
/// let mut options = lzofs::SplitOptions::default();
/// options.parts = Some(2);
/// options.header_lines = 1;
///
/// let workers = Vec::from_iter(archive.splits(&options)?.iter().map(|split| {
///     let lines = BufReader::new(archive.read_split(split)).lines();
///     std::thread::spawn(|| lines.skip(1).try_fold(0, |rows, line| line.map(|_| rows + 1)))
/// }));
/// assert_eq!(workers.len(), 2);
/// let rows = workers.into_iter().map(|worker| worker.join().unwrap());
/// assert_eq!(rows.sum::<std::io::Result<u32>>()?, 200_000);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Archive {
    part: Arc<Part>,
    whole: Arc<ExtentReader>,
}

/// One of Hadoop's splits of a file, and the records that its mapper gets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
    /// The split's bytes in the compressed file.
    pub compressed: Range<u64>,
    /// Its whole records, as positions in the content. May be empty.
    pub decompressed: Range<u64>,
    /// How many bytes from the start of the content a [`SplitReader`] gives before those.
    pub header_len: u64,
}

/// The header and the records of one split. Like a `File`, it has no buffer.
pub struct SplitReader {
    reader: ExtentReader,
    position: u64,
}

impl Archive {
    /// Opens a regular file or a URL, and reads its block headers unless this process has lately.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::open_with(path, &ArchiveOptions::default())
    }

    /// Like [`open`](Self::open), with options.
    pub fn open_with(path: impl AsRef<Path>, options: &ArchiveOptions) -> io::Result<Self> {
        let client = Client::shared(&options.settings()?);
        let source = client.open_at(&Location::parse(path.as_ref().as_os_str())?)?;
        let part = Arc::new(Part::new(&client, &source, Portion::Whole));
        let whole = Arc::new(part.scanned()?.0);
        Ok(Self { part, whole })
    }

    /// The length of the content. For a damaged file it counts at least one byte that was lost.
    pub fn size(&self) -> u64 {
        self.whole.extent.size()
    }

    /// Reads content from `offset` on. As with a file, the count may be short, and is 0 at the end.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Ok(self.whole.read_at(offset, buffer)?)
    }

    /// Fills all of `buffer` with content from `offset` on, or fails.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        Ok(self.whole.read_exact_at(offset, buffer)?)
    }

    /// The splits whose parts a mount shows under these options; at least one.
    pub fn splits(&self, options: &SplitOptions) -> io::Result<Vec<Split>> {
        let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidInput, cause);
        let rules = options
            .rules()
            .map_err(invalid)?
            .for_name(&self.part.source.path);
        let parts = match self.part.client.parts(&self.part.source, rules) {
            Err(Error::Failed(cause)) if cause.kind() == io::ErrorKind::FileTooLarge => {
                return Err(invalid(cause.to_string()));
            }
            list => list?,
        };
        let splits = parts.parts.iter().cloned().map(|part| Split {
            compressed: part.compressed,
            decompressed: part.body,
            header_len: part.header_len,
        });
        Ok(splits.collect())
    }

    /// A reader for one of this file's [`splits`](Self::splits).
    pub fn read_split(&self, split: &Split) -> SplitReader {
        // A split's fields are public, so they may hold anything.
        let end = split.decompressed.end.min(self.size());
        let part = Extent {
            compressed: split.compressed.clone(),
            header_len: split.header_len.min(self.size()),
            body: split.decompressed.start.min(end)..end,
        };
        SplitReader {
            reader: ExtentReader::new(&self.part.client, Arc::clone(&self.whole.file), part),
            position: 0,
        }
    }
}

impl Read for SplitReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.reader.read_at(self.position, buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for SplitReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let moved = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.reader.extent.size().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = moved.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Archive");
        fields.field("path", &self.part.source.path);
        fields.finish_non_exhaustive()
    }
}

impl fmt::Debug for SplitReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("SplitReader");
        fields.field("position", &self.position);
        fields.finish_non_exhaustive()
    }
}
