//! The bytes behind a reader. They are streamed until a seek needs a block map.

use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;

use lzofs_core::client::{Client, PartId, PartReader, Reading, Source};
use lzofs_core::hadoop_index;
use lzofs_core::read::Slice;
use lzofs_core::split::{Extent, SplitRules};
use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_storage::Change;
use lzofs_threads::interrupt;

use crate::call::warn;
use crate::file_object::FileObject;

/// Decoding this much is cheaper than a scan.
const MAX_SKIP: u64 = 1 << 20;

pub trait Content: Send {
    /// May be short, and is 0 only at the end.
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize>;

    fn size(&mut self) -> Result<u64>;
}

struct Stream {
    reading: Reading,
    slice: Option<Slice>,
    /// Of the slice's first byte.
    position: u64,
    /// For the warnings, and gone once they have been given.
    path: Option<PathBuf>,
    allow_truncated: bool,
}

impl Stream {
    fn new(reading: Reading, path: PathBuf, allow_truncated: bool) -> Self {
        warn(&path, &reading.warnings);
        Self {
            reading,
            slice: None,
            position: 0,
            path: Some(path),
            allow_truncated,
        }
    }

    /// Goes only forward.
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        loop {
            if let Some(slice) = &self.slice {
                if position - self.position < slice.len() as u64 {
                    return Ok((&slice[(position - self.position) as usize..]).read(into)?);
                }
                self.position += slice.len() as u64;
                self.slice = None;
            }
            interrupt::check()?;
            self.slice = self.reading.next_slice()?;
            if self.slice.is_none() {
                if let Some(path) = self.path.take() {
                    warn(
                        &path,
                        &self.reading.summary().warnings(self.allow_truncated),
                    );
                }
                return Ok(0);
            }
        }
    }
}

/// A file object's content. As in `gzip`, going back means starting again.
pub struct Piped {
    file: FileObject,
    /// Where the compressed bytes start in the file object, if it can seek.
    start: Option<u64>,
    begin: Box<dyn Fn(FileObject) -> Stream + Send>,
    stream: Option<Stream>,
}

impl Piped {
    pub fn new(
        file: FileObject,
        start: Option<u64>,
        path: PathBuf,
        threads: usize,
        allow_truncated: bool,
    ) -> Self {
        let begin = move |file| {
            let reading = Reading::of_pipe(file, threads, allow_truncated);
            Stream::new(reading, path.clone(), allow_truncated)
        };
        Self {
            file,
            start,
            begin: Box::new(begin),
            stream: None,
        }
    }
}

impl Content for Piped {
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        let stream = match &mut self.stream {
            Some(stream) if stream.position <= position => stream,
            Some(_) if self.start.is_none() => {
                return Err(std::io::Error::from(ErrorKind::NotSeekable).into());
            }
            stream => {
                self.start.map_or(Ok(()), |start| self.file.seek(start))?;
                stream.insert((self.begin)(self.file.clone()))
            }
        };
        let read = stream.read_at(position, into);
        match (&read, self.start) {
            (Err(Error::Interrupted), Some(_)) => self.stream = None,
            (Ok(0), None) if stream.reading.summary().members == 0 => {
                let cause = "the stream is empty; whatever feeds it may have failed";
                return Err(Damage::new(Outcome::Unreadable, 0, cause).into());
            }
            _ => {}
        }
        read
    }

    fn size(&mut self) -> Result<u64> {
        self.read_at(u64::MAX, &mut [0])?;
        Ok(self.stream.as_ref().map_or(0, |stream| stream.position))
    }
}

/// Which of a stored file's content to read.
#[derive(Clone)]
pub enum Which {
    Whole,
    /// Its boundaries have been found.
    Listed(Extent),
    /// They are found when it is read, by search unless `must_scan`.
    OfRange {
        range: u64,
        rules: SplitRules,
        must_scan: bool,
    },
}

pub struct Decoded {
    client: Arc<Client>,
    opened: Source,
    extent: Which,
    stream: Option<Stream>,
    by_map: Option<PartReader>,
}

impl Decoded {
    pub fn new(client: Arc<Client>, opened: Source, extent: Which) -> Self {
        Self {
            client,
            opened,
            extent,
            stream: None,
            by_map: None,
        }
    }

    /// `None` where the block map is needed anyway.
    fn begin(&self) -> Result<Option<Stream>> {
        let Self { client, opened, .. } = self;
        let reading = match self.extent {
            Which::Whole if opened.entry.layout.get().is_none() => {
                client.stream(opened, u64::MAX)?
            }
            Which::OfRange {
                range,
                rules,
                must_scan,
            } => client.read_part(opened, rules, PartId::OfRange(range), must_scan)?,
            Which::Whole | Which::Listed(_) => return Ok(None),
        };
        let allow_truncated = client.settings.allow_truncated;
        Ok(Some(Stream::new(
            reading,
            opened.path.clone(),
            allow_truncated,
        )))
    }

    fn by_map(&mut self) -> Result<&PartReader> {
        self.stream = None;
        let reader = match self.by_map.take() {
            Some(reader) => reader,
            None => {
                let file = self.client.indexed(&self.opened)?;
                let part = match self.extent {
                    Which::Whole => Extent::whole(&file.layout),
                    Which::Listed(ref part) => part.clone(),
                    Which::OfRange { range, rules, .. } => {
                        (self
                            .client
                            .scanned_part(&file, rules, PartId::OfRange(range))?)
                        .0
                    }
                };
                PartReader::new(&self.client, file, part)
            }
        };
        Ok(self.by_map.insert(reader))
    }
}

impl Content for Decoded {
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        let streamed_to = self.stream.as_ref().map(|stream| stream.position);
        if position == 0 && streamed_to != Some(0) && self.by_map.is_none() {
            self.stream = None;
            self.stream = self.begin()?;
            if self.stream.is_none() && matches!(self.extent, Which::Whole) {
                let content = &self.by_map()?.file.layout;
                warn(&content.path, &content.warnings());
            }
        }
        let is_near = |stream: &&mut Stream| {
            let end = stream.position + stream.slice.as_deref().map_or(0, <[u8]>::len) as u64;
            (stream.position..=end + MAX_SKIP).contains(&position)
        };
        let Some(stream) = self.stream.as_mut().filter(is_near) else {
            return self.by_map()?.read_at(position, into);
        };
        let read = stream.read_at(position, into);
        // A stream repeats its error for good, and Ctrl-C should cost only one call.
        if matches!(read, Err(Error::Interrupted)) && self.opened.object.profile().can_seek {
            self.stream = None;
        }
        read
    }

    fn size(&mut self) -> Result<u64> {
        Ok(self.by_map()?.part.size())
    }
}

/// A file as it is stored.
pub struct Undecoded(pub Source);

impl Content for Undecoded {
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        let len = self.size()?.saturating_sub(position).min(into.len() as u64) as usize;
        if len > 0 {
            self.0.object.read_densely(position, &mut into[..len])?;
        }
        match self.0.object.change()? {
            Change::None | Change::Grew => Ok(len),
            Change::Rewritten => Err(Error::Changed),
        }
    }

    fn size(&mut self) -> Result<u64> {
        Ok(self.0.object.status().size())
    }
}

/// A file's `.lzo.index`.
pub struct HadoopIndex(pub Arc<lzofs_core::read::Layout>);

impl Content for HadoopIndex {
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        let range = position..position.saturating_add(into.len() as u64);
        Ok(hadoop_index::encode_range(&self.0.map, range)
            .as_slice()
            .read(into)?)
    }

    fn size(&mut self) -> Result<u64> {
        Ok(hadoop_index::encoded_len(&self.0.map))
    }
}
