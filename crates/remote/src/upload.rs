//! Writing a remote file: in one request if it is small, else in parts.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use lzofs_format::error::{Error, Result};
use lzofs_storage::Upload;
use lzofs_threads::interrupt;
use tokio::task::JoinSet;

use crate::backend::Multipart;
use crate::site::{Session, Site};

const FIRST_PART_SIZE: usize = 8 << 20;
/// S3 takes 10,000 parts, so their size doubles after each of these runs.
const PARTS_OF_ONE_SIZE: usize = 1000;
const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;

pub struct RemoteUpload {
    site: Arc<Site>,
    key: String,
    buffer: Vec<u8>,
    /// Until they are complete.
    parts: Option<Arc<dyn Multipart>>,
    sent: usize,
    in_flight: JoinSet<Result<()>>,
    /// After one, bytes are missing.
    failure: Option<Error>,
    process: u32,
}

impl RemoteUpload {
    pub fn new(site: Arc<Site>, key: String) -> Self {
        Self {
            site,
            key,
            buffer: Vec::new(),
            parts: None,
            sent: 0,
            in_flight: JoinSet::new(),
            failure: None,
            process: std::process::id(),
        }
    }

    fn part_size(&self) -> usize {
        FIRST_PART_SIZE << (self.sent / PARTS_OF_ONE_SIZE).min(8)
    }

    fn step(&mut self, work: impl AsyncFnOnce(&mut Self, &Session) -> Result<()>) -> Result<()> {
        if self.process != std::process::id() {
            return Err(Error::failed("another process began this upload"));
        }
        if self.failure.is_none() {
            let site = Arc::clone(&self.site);
            self.failure = site.run(async |session| work(self, session).await).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    async fn send_part(&mut self, session: &Session) -> Result<Arc<dyn Multipart>> {
        let begin = || Arc::clone(&session.backend).begin(&self.key);
        let parts = match self.parts.clone() {
            Some(parts) => parts,
            None => session.retrier.run(begin).await?,
        };
        self.parts = Some(Arc::clone(&parts));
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
        if self.parts.is_none() {
            let content = Bytes::from(mem::take(&mut self.buffer));
            let put = || session.backend.put(&self.key, content.clone(), may_replace);
            return session.retrier.run(put).await;
        }
        let parts = self.send_part(session).await?;
        self.wait_for_all_but(0).await?;
        let complete = || parts.complete(may_replace);
        session.retrier.run(complete).await?;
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
        let Some(parts) = self.parts.take() else {
            return;
        };
        if self.process != std::process::id() {
            return mem::forget((parts, mem::take(&mut self.in_flight)));
        }
        let abort = || {
            self.site.run(async |session| {
                self.in_flight.shutdown().await;
                session.retrier.impatient().run(|| parts.abort()).await
            })
        };
        // An interruption is often why the upload is dropped.
        if let Err(error) = interrupt::scope(|| false, abort) {
            tracing::warn!("the parts of {:?} were not removed: {error}", self.key);
        }
    }
}
