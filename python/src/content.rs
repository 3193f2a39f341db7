//! The bytes behind a library's file object, whatever they come from.

use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_storage::Change;
use lzofs_threads::interrupt;

use lzofs_core::client::{Client, Source};
use lzofs_core::part::{PartReader, Stream};
use lzofs_core::read::Layout;
use lzofs_core::{hadoop_index, warn_about};

pub trait Content: Send {
    /// May be short, and is 0 only at the end.
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize>;

    fn size(&mut self) -> Result<u64>;
}

impl Content for PartReader {
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        let read = self.read_at(position, into);
        let warnings = self.take_warnings(false);
        warn_about(&self.part.source.path, &warnings);
        read
    }

    fn size(&mut self) -> Result<u64> {
        self.size()
    }
}

/// A file as it is stored.
impl Content for Source {
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        let len = self.size()?.saturating_sub(position).min(into.len() as u64) as usize;
        if len > 0 {
            self.object.read_densely(position, &mut into[..len])?;
        }
        match self.object.change()? {
            Change::None | Change::Grew => Ok(len),
            Change::Rewritten => Err(Error::Changed),
        }
    }

    fn size(&mut self) -> Result<u64> {
        Ok(self.object.status().size())
    }
}

/// A file's `.lzo.index`.
pub struct HadoopIndex(pub Arc<Layout>);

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

/// Gives a caller's compressed bytes from their start.
pub type Rewind = Arc<dyn Fn() -> io::Result<Box<dyn Read + Send>> + Send + Sync>;

/// What a caller's own stream decodes to. As in gzip, going back means starting again.
pub struct Piped {
    pub client: Arc<Client>,
    pub name: PathBuf,
    /// Called only once unless the stream `can_seek`.
    pub rewind: Rewind,
    pub can_seek: bool,
    pub stream: Option<Stream>,
}

impl Content for Piped {
    fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        let had_stream = self.stream.is_some();
        let stream = match &mut self.stream {
            Some(stream) if stream.held().start <= position => stream,
            Some(_) if !self.can_seek => return Err(ErrorKind::NotSeekable.into()),
            stream => stream.insert(Stream::of_pipe(&self.client, (self.rewind)()?)),
        };
        let had_ended = stream.has_ended;
        let slice = stream.slice_at(position);
        if stream.has_ended && !had_ended {
            warn_about(
                &self.name,
                &stream.summary().warnings(self.client.settings.tolerance()),
            );
        }
        match slice {
            Err(Error::Interrupted) if self.can_seek => {
                self.stream = None;
                // It struck the read-ahead of an earlier call.
                if had_stream && interrupt::check().is_ok() {
                    return self.read_at(position, into);
                }
            }
            Ok(None) if !self.can_seek && stream.summary().members == 0 => {
                let cause = "the stream is empty; whatever feeds it may have failed";
                return Err(Damage::new(Outcome::Unreadable, 0, cause).into());
            }
            _ => {}
        }
        Ok(slice?.as_deref().unwrap_or_default().read(into)?)
    }

    fn size(&mut self) -> Result<u64> {
        self.read_at(u64::MAX, &mut [0])?;
        Ok(self.stream.as_ref().map_or(0, |stream| stream.held().end))
    }
}
