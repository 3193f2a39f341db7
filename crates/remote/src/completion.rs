//! The last request of an upload, whose reply may be slow or lost.
//!
//! S3 may take minutes to join the parts, and says nothing meanwhile. And if the reply is lost, the
//! repeated request fails because the first has worked: the name is taken, or the upload is gone.
//! To give up in either case would lose a dump that was piped in. So while there is doubt, the
//! storage is asked whether the file is there and is ours.

use std::cell::Cell;
use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::select;
use lzofs_format::error::{Error, Result};
use lzofs_storage::Version;
use tokio::time::{Instant, sleep, timeout};

use crate::backend::{Attempt, Fault, Item, Multipart};
use crate::retry::Meter;
use crate::site::Session;

const LONGEST_COMPLETION: Duration = Duration::from_secs(15 * 60);
const LOOK_EVERY: Duration = Duration::from_secs(4);

/// Enough of a file to know it again.
pub struct Written<'a> {
    pub session: &'a Session,
    pub key: &'a str,
    pub size: u64,
    /// Its first and its last bytes.
    pub ends: [Bytes; 2],
}

impl Written<'_> {
    /// For a file that is all in its first end.
    pub async fn put(&self, may_replace: bool) -> Result<()> {
        let is_repeat = Cell::new(false);
        let put = || async {
            let is_repeat = is_repeat.replace(true);
            let put = (self.session.backend).put(self.key, self.ends[0].clone(), may_replace);
            match put.await {
                Err(fault) if is_repeat && is_taken(&fault) && self.has_arrived(None).await? => {
                    Ok(())
                }
                result => result,
            }
        };
        self.session.retrier.run(put).await
    }

    pub async fn complete(&self, parts: &dyn Multipart, may_replace: bool) -> Result<()> {
        let head = || self.session.backend.head(self.key);
        let before = match self.session.retrier.run(head).await {
            Ok(item) => Some(item.status().version),
            // One who may only write cannot look, now or later.
            Err(Error::Absent(_) | Error::Refused(_)) => None,
            Err(error) => return Err(error),
        };
        let (is_repeat, end) = (Cell::new(false), Instant::now() + LONGEST_COMPLETION);
        let complete = || async {
            let is_repeat = is_repeat.replace(true);
            let asked = pin!(async {
                match parts.complete(may_replace).await {
                    Err(fault) if is_repeat && self.has_arrived(before).await.unwrap_or(false) => {
                        tracing::debug!("the upload is complete, though {fault}");
                        Ok(())
                    }
                    // The server may still be working on the first request.
                    Err(fault) if is_repeat && matches!(fault.error, Error::Absent(_)) => {
                        std::future::pending().await
                    }
                    result => result,
                }
            });
            let seen = pin!(self.await_arrival(before, end));
            select(asked, seen).await.factor_first().0
        };
        self.session.retrier.run(complete).await
    }

    /// Keeps the attempt from counting as stalled.
    async fn await_arrival(&self, before: Option<Version>, end: Instant) -> Attempt<()> {
        while Instant::now() < end {
            sleep(LOOK_EVERY).await;
            Meter::current().note_progress();
            if let Ok(Ok(true)) = timeout(LOOK_EVERY, self.has_arrived(before)).await {
                return Ok(());
            }
            Meter::current().note_progress();
        }
        Err(Error::failed("the server did not complete the upload in 15 minutes").into())
    }

    /// `before` had the name earlier, and may differ from our file in the middle alone.
    async fn has_arrived(&self, before: Option<Version>) -> Attempt<bool> {
        let item = self.session.backend.head(self.key).await?;
        if item.size != self.size || Some(item.status().version) == before {
            return Ok(false);
        }
        let [first, last] = &self.ends;
        Ok(self.holds(&item, 0, first).await?
            && self
                .holds(&item, self.size - last.len() as u64, last)
                .await?)
    }

    async fn holds(&self, item: &Item, offset: u64, mut expected: &[u8]) -> Attempt<bool> {
        if expected.is_empty() {
            return Ok(true);
        }
        let file = Arc::clone(&self.session.backend).open(self.key, item);
        let mut chunks = file
            .read(offset..offset + expected.len() as u64, false)
            .await?;
        while let Some(chunk) = chunks.try_next().await? {
            match expected.strip_prefix(&chunk[..]) {
                Some(rest) => expected = rest,
                None => return Ok(false),
            }
        }
        Ok(expected.is_empty())
    }
}

fn is_taken(fault: &Fault) -> bool {
    (fault.error.cause()).is_some_and(|cause| cause.kind() == ErrorKind::AlreadyExists)
}
