//! Credentials that are fetched once for all requests, and again before they expire.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use lzofs_format::error::Error;
use lzofs_threads::sync::Mutex;

use crate::backend::{Attempt, Fault};
use crate::retry::Meter;

const RENEW_BEFORE: Duration = Duration::from_secs(120);
/// A helper may wait for its user to log in.
const LONGEST_FETCH: Duration = Duration::from_secs(300);

/// With the time when they expire, if they do.
pub type Fetched<T> = (Arc<T>, Option<SystemTime>);

pub struct Renewed<T> {
    kept: Mutex<Option<Fetched<T>>>,
    /// Held while fetching. Those who waited for a fetch share its outcome.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Attempt<Arc<T>>)>>,
}

impl<T> Renewed<T> {
    pub fn new() -> Self {
        Self {
            kept: Mutex::default(),
            last_fetch: tokio::sync::Mutex::default(),
        }
    }

    pub fn forget(&self) {
        *self.kept.lock() = None;
    }

    pub async fn get(&self, fetch: impl Future<Output = Attempt<Fetched<T>>>) -> Attempt<Arc<T>> {
        if let Some(kept) = self.lasting(RENEW_BEFORE) {
            return Ok(kept);
        }
        let late = || refused("the source of credentials does not answer").into();
        // Boxed, since every request's future would otherwise be as large as a fetch.
        let renew = Box::pin(self.renew(fetch));
        (Meter::current().allow(LONGEST_FETCH, renew).await).unwrap_or_else(|| Err(late()))
    }

    async fn renew(&self, fetch: impl Future<Output = Attempt<Fetched<T>>>) -> Attempt<Arc<T>> {
        let asked = Instant::now();
        let mut last_fetch = self.last_fetch.lock().await;
        if let Some((_, outcome)) = last_fetch.as_ref().filter(|(ended, _)| *ended > asked) {
            return outcome.clone();
        }
        let outcome = match fetch.await {
            Ok(fetched) => Ok(Arc::clone(&self.kept.lock().insert(fetched).0)),
            // They have been found before, so their source may be back soon.
            Err(fault) if self.kept.lock().is_some() => {
                (self.lasting(Duration::ZERO)).ok_or_else(|| Fault::passing(fault))
            }
            Err(fault) => Err(fault),
        };
        last_fetch.insert((Instant::now(), outcome)).1.clone()
    }

    fn lasting(&self, time: Duration) -> Option<Arc<T>> {
        let (kept, expiry) = self.kept.lock().clone()?;
        (expiry.is_none_or(|expiry| SystemTime::now() + time < expiry)).then_some(kept)
    }
}

impl<T> std::fmt::Debug for Renewed<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("credentials")
    }
}

pub fn refused(why: impl ToString) -> Error {
    Error::new(ErrorKind::PermissionDenied, why)
}
