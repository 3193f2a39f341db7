//! Writing a remote file: in one request if it is small, else in parts.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lzofs_format::error::{Error, Result};
use lzofs_storage::Upload;
use lzofs_threads::Process;
use lzofs_threads::interrupt;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::backend::Multipart;
use crate::completion::Written;
use crate::site::{Session, Site};

const FIRST_PART_SIZE: usize = 8 << 20;
/// S3 takes 10,000 parts, so their size doubles after each of these runs.
const PARTS_OF_ONE_SIZE: usize = 1000;
const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;
/// So much of each end of a file is kept, to know it again in the storage.
const KEPT_END: usize = 64 << 10;
/// How long a dropped upload waits for its first reply, which says what there is to remove.
const BEGINNING_GRACE: Duration = Duration::from_secs(3);

pub struct RemoteUpload {
    site: Arc<Site>,
    key: String,
    buffer: Vec<u8>,
    /// Of all that has been written.
    size: u64,
    /// The first bytes, once they have left the buffer.
    start: Bytes,
    /// A task of its own, so that an interruption does not lose track of what it makes.
    beginning: JoinSet<Result<Arc<dyn Multipart>>>,
    /// Until they are complete.
    parts: Option<Arc<dyn Multipart>>,
    sent: usize,
    in_flight: JoinSet<Result<()>>,
    /// After one, bytes are missing.
    failure: Option<Error>,
    process: Process,
}

impl RemoteUpload {
    pub fn new(site: Arc<Site>, key: String) -> Self {
        Self {
            site,
            key,
            buffer: Vec::new(),
            size: 0,
            start: Bytes::new(),
            beginning: JoinSet::new(),
            parts: None,
            sent: 0,
            in_flight: JoinSet::new(),
            failure: None,
            process: Process::current(),
        }
    }

    fn part_size(&self) -> usize {
        FIRST_PART_SIZE << (self.sent / PARTS_OF_ONE_SIZE).min(8)
    }

    fn step(&mut self, work: impl AsyncFnOnce(&mut Self, &Session) -> Result<()>) -> Result<()> {
        if !self.process.is_current() {
            return Err(Error::failed("another process began this upload"));
        }
        if self.failure.is_none() {
            let site = Arc::clone(&self.site);
            self.failure = site.run(async |session| work(self, session).await).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    async fn begin(&mut self, session: &Session) -> Result<Arc<dyn Multipart>> {
        if self.parts.is_none() {
            self.start = Bytes::copy_from_slice(&self.buffer[..self.buffer.len().min(KEPT_END)]);
            let (retrier, backend) = (session.retrier.clone(), Arc::clone(&session.backend));
            let key = self.key.clone();
            let begin = async move { retrier.run(|| Arc::clone(&backend).begin(&key)).await };
            self.beginning.spawn(begin);
        }
        self.await_beginning().await
    }

    async fn await_beginning(&mut self) -> Result<Arc<dyn Multipart>> {
        if let Some(joined) = self.beginning.join_next().await {
            self.parts = Some(joined.map_err(Error::failed)??);
        }
        (self.parts.clone()).ok_or_else(|| Error::failed("the upload has not begun"))
    }

    async fn send_part(&mut self, session: &Session) -> Result<Arc<dyn Multipart>> {
        let parts = self.begin(session).await?;
        let others = match parts.takes_any_order() {
            true => (MAX_BYTES_IN_FLIGHT / self.part_size()).saturating_sub(1),
            false => 0,
        };
        self.wait_for_all_but(others).await?;
        let (index, content) = (self.sent, Bytes::from(mem::take(&mut self.buffer)));
        let (retrier, target) = (session.retrier.clone(), Arc::clone(&parts));
        self.in_flight.spawn(async move {
            let put = || target.put(index, content.clone());
            retrier.run(put).await
        });
        self.sent += 1;
        Ok(parts)
    }

    async fn wait_for_all_but(&mut self, parts: usize) -> Result<()> {
        while self.in_flight.len() > parts
            && let Some(joined) = self.in_flight.join_next().await
        {
            joined.map_err(Error::failed)??;
        }
        Ok(())
    }

    async fn complete(&mut self, session: &Session, may_replace: bool) -> Result<()> {
        let key = self.key.clone();
        let mut written = Written {
            session,
            key: &key,
            size: self.size,
            ends: Default::default(),
        };
        if self.parts.is_none() && session.backend.is_flat() {
            written.ends[0] = mem::take(&mut self.buffer).into();
            return written.put(may_replace).await;
        }
        let end =
            Bytes::copy_from_slice(&self.buffer[self.buffer.len().saturating_sub(KEPT_END)..]);
        let parts = self.send_part(session).await?;
        self.wait_for_all_but(0).await?;
        written.ends = [self.start.clone(), end];
        written.complete(&*parts, may_replace).await?;
        self.parts = None;
        Ok(())
    }
}

impl Write for RemoteUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        // A full part waits for more bytes, so that the last one is never empty.
        if self.buffer.len() >= self.part_size() || self.failure.is_some() {
            self.step(async |upload, session| upload.send_part(session).await.map(drop))?;
            self.buffer.reserve_exact(self.part_size());
        }
        let taken = bytes.len().min(self.part_size() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        self.size += taken as u64;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for RemoteUpload {
    fn finish(mut self: Box<Self>, may_replace: bool) -> Result<()> {
        self.step(async |upload, session| {
            let completed = upload.complete(session, may_replace).await;
            session.listings.forget(&upload.key);
            completed
        })
    }
}

impl Drop for RemoteUpload {
    fn drop(&mut self) {
        if self.parts.is_none() && self.beginning.is_empty() {
            return;
        } else if !self.process.is_current() {
            let tasks = (
                mem::take(&mut self.beginning),
                mem::take(&mut self.in_flight),
            );
            return mem::forget((self.parts.take(), tasks));
        }
        let site = Arc::clone(&self.site);
        let abort = || {
            site.run(async |session| {
                self.in_flight.shutdown().await;
                match timeout(BEGINNING_GRACE, self.await_beginning()).await {
                    Ok(Ok(parts)) => session.retrier.impatient().run(|| parts.abort()).await,
                    _ => Ok(()),
                }
            })
        };
        // An interruption is often why the upload is dropped.
        if let Err(error) = interrupt::scope(|| false, abort) {
            tracing::warn!("the parts of {:?} were not removed: {error}", self.key);
        }
    }
}
