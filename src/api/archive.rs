use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use lzofs_core::client::{Client, PartReader};
use lzofs_core::read::IndexedFile;
use lzofs_core::split::Extent;
use lzofs_format::error::Error;
use lzofs_storage::Location;

use super::{ArchiveOptions, SplitOptions};

/// One opened file. Its clones and readers share one scan and one cache, on any threads.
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
    pub(super) client: Arc<Client>,
    whole: Arc<PartReader>,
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
    reader: PartReader,
    position: u64,
}

impl Archive {
    /// Opens a regular file or a URL, and reads its block headers unless this process has lately.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::open_with(path, &ArchiveOptions::default())
    }

    /// Like [`open`](Self::open), with options.
    pub fn open_with(path: impl AsRef<Path>, options: &ArchiveOptions) -> io::Result<Self> {
        let client = Client::sharing_maps(options.settings()?);
        let opened = client.open_at(&Location::parse(path.as_ref().as_os_str())?)?;
        let file = client.indexed(&opened)?;
        let part = Extent::whole(&file.layout);
        let whole = Arc::new(PartReader::new(&client, file, part));
        Ok(Self { client, whole })
    }

    /// The length of the content. For a damaged file it counts at least one byte that was lost.
    pub fn size(&self) -> u64 {
        self.whole.part.size()
    }

    /// Reads content from `offset` on. As with a file, the count may be short, and is 0 at the end.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Ok(self.whole.read_at(offset, buffer)?)
    }

    /// Fills all of `buffer` with content from `offset` on, or fails.
    pub fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            let len = self.read_at(buffer, offset)?;
            if len == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            (buffer, offset) = (&mut buffer[len..], offset + len as u64);
        }
        Ok(())
    }

    /// The splits whose parts a mount shows under these options; at least one.
    pub fn splits(&self, options: &SplitOptions) -> io::Result<Vec<Split>> {
        let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidInput, cause);
        let rules = options.rules().map_err(invalid)?;
        let parts = match self.client.parts(self.file(), rules) {
            Err(Error::Failed(cause)) if cause.kind() == io::ErrorKind::FileTooLarge => {
                return Err(invalid(cause.to_string()));
            }
            list => list?.parts,
        };
        let splits = parts.into_iter().map(|part| Split {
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
            reader: PartReader::new(&self.client, Arc::clone(self.file()), part),
            position: 0,
        }
    }

    pub(super) fn file(&self) -> &Arc<IndexedFile> {
        &self.whole.file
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
        seek(&mut self.position, self.reader.part.size(), to)
    }
}

pub(super) fn seek(position: &mut u64, size: u64, to: SeekFrom) -> io::Result<u64> {
    let moved = match to {
        SeekFrom::Start(position) => Some(position),
        SeekFrom::End(distance) => size.checked_add_signed(distance),
        SeekFrom::Current(distance) => position.checked_add_signed(distance),
    };
    *position = moved.ok_or(io::ErrorKind::InvalidInput)?;
    Ok(*position)
}

impl fmt::Debug for Archive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Archive");
        fields.field("path", &self.file().layout.path);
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
