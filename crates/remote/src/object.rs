//! One version of a remote file.

use std::cell::{Cell, RefCell};
use std::io::{self, IoSliceMut, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Object, Profile, Status};
use lzofs_threads::PerProcess;
use lzofs_threads::sync::Mutex;

use crate::backend::{Attempt, Chunks, Fault, Item, Ranges};
use crate::retry::Meter;
use crate::site::Site;

#[derive(Clone)]
pub struct RemoteObject {
    site: Arc<Site>,
    key: String,
    item: Item,
    status: Status,
    profile: Profile,
    ranges: Arc<PerProcess<Box<dyn Ranges>>>,
}

impl RemoteObject {
    pub fn new(site: Arc<Site>, key: String, item: Item, profile: Profile) -> Self {
        Self {
            status: item.status(),
            ranges: Arc::default(),
            site,
            key,
            item,
            profile,
        }
    }

    /// `attempt` is told whether it is a retry.
    fn fetch<T>(&self, attempt: impl AsyncFn(&dyn Ranges, bool) -> Attempt<T>) -> Result<T> {
        self.site.run(async |session| {
            let open = || Arc::clone(&session.backend).open(&self.key, &self.item);
            let (ranges, was_tried) = (self.ranges.get(open), Cell::new(false));
            let attempt = || attempt(&**ranges, was_tried.replace(true));
            match session.retrier.run(attempt).await {
                Err(Error::Changed | Error::Absent(_)) => {
                    session.listings.forget(&self.key);
                    Err(Error::Changed)
                }
                result => result,
            }
        })
    }
}

impl Object for RemoteObject {
    fn status(&self) -> &Status {
        &self.status
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.read_pieces(offset, &mut [into])
    }

    fn read_pieces(&self, offset: u64, pieces: &mut [&mut [u8]]) -> Result<()> {
        if !self.profile.can_seek {
            let why = "the web server ignores ranges or gives no version, so this file can be \
                read only from start to end";
            return Err(Error::new(io::ErrorKind::NotSeekable, why));
        }
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        let end = offset.saturating_add(len as u64);
        if len == 0 {
            return Ok(());
        } else if end > self.status.size() {
            return Err(Error::failed("a read went past the end of the file"));
        }
        // A retry asks only for what is missing.
        let mut pieces = Vec::from_iter(pieces.iter_mut().map(|piece| IoSliceMut::new(piece)));
        let (filled, unfilled) = (Cell::new(0), RefCell::new(&mut pieces[..]));
        self.fetch(async |ranges, is_retry| {
            let (meter, next) = (Meter::current(), || offset + filled.get() as u64);
            let mut chunks = ranges.read(next()..end, is_retry).await?;
            while let Some(chunk) = chunks.try_next().await? {
                meter.count_content(chunk.len());
                if chunk.len() > len - filled.get() {
                    return Err(Error::failed("the server sent more than was asked for").into());
                }
                let unfilled = &mut *unfilled.borrow_mut();
                let copied = (&chunk[..]).read_vectored(unfilled).map_err(Error::from)?;
                IoSliceMut::advance_slices(unfilled, copied);
                filled.set(filled.get() + copied);
                if next() == end {
                    return Ok(());
                }
            }
            Err(Fault::passing("the server's reply was cut short"))
        })
    }

    fn read_through(&self) -> Result<Box<dyn Read + Send>> {
        if self.profile.can_seek {
            return Err(io::ErrorKind::Unsupported.into());
        }
        Ok(Box::new(Stream {
            file: self.clone(),
            reply: PerProcess::new(),
            fetched: 0,
            chunk: Some(Bytes::new()),
        }))
    }
}

struct Stream {
    file: RemoteObject,
    reply: PerProcess<Mutex<Option<Chunks>>>,
    fetched: u64,
    /// `None` at the end.
    chunk: Option<Bytes>,
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.chunk.as_ref().is_some_and(Bytes::is_empty) {
            let reply = self.reply.get(Default::default);
            self.chunk = self.file.fetch(async |ranges, is_retry| {
                let open = reply.lock().take();
                let mut chunks = match open {
                    Some(chunks) => chunks,
                    None => ranges.read(self.fetched..u64::MAX, is_retry).await?,
                };
                let chunk = chunks.try_next().await?;
                Meter::current().count_content(chunk.as_ref().map_or(0, Bytes::len));
                *reply.lock() = Some(chunks);
                Ok(chunk)
            })?;
            self.fetched += self.chunk.as_ref().map_or(0, Bytes::len) as u64;
        }
        (self.chunk.as_mut()).map_or(Ok(0), |chunk| chunk.reader().read(into))
    }
}
