//! Opens that were refused because the kernel's idea of the file was out of date.
//!
//! On `ESTALE` the kernel looks the path up and opens it again, but only once. For that second
//! try the lookup keeps its file open, so even a file that changes all the time can be opened.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lzofs_core::client::Source;
use lzofs_storage::Object;
use parking_lot::Mutex;

/// Who is waiting for a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Caller {
    pub thread: u32,
}

/// The file that a lookup described, kept for the open that follows.
pub enum Pinned {
    Real(Arc<dyn Object>),
    View(Source),
}

type Retry = (Instant, Option<Pinned>);

/// By calling thread and node key.
#[derive(Default)]
pub struct Retries(Mutex<HashMap<(u32, u64), Retry>>);

impl Retries {
    const ABANDONED: Duration = Duration::from_secs(5);

    pub fn expects(&self, caller: Caller, key: u64) -> bool {
        self.0.lock().contains_key(&(caller.thread, key))
    }

    pub fn pin(&self, caller: Caller, key: u64, pinned: Pinned) {
        let mut retries = self.0.lock();
        let retry = retries.get_mut(&(caller.thread, key));
        let replaced = retry.map(|retry| std::mem::replace(retry, (Instant::now(), Some(pinned))));
        // Closing a file can wait on the network.
        drop(retries);
        drop(replaced);
    }

    pub fn release_old(&self) {
        let is_old = |_: &_, retry: &mut Retry| retry.0.elapsed() > Self::ABANDONED;
        let old: Vec<_> = self.0.lock().extract_if(is_old).collect();
        drop(old);
    }

    pub fn expect(&self, caller: Caller, key: u64) {
        let retry = (Instant::now(), None);
        self.0.lock().entry((caller.thread, key)).or_insert(retry);
    }

    pub fn take(&self, caller: Caller, key: u64) -> Option<Option<Pinned>> {
        let retry = self.0.lock().remove(&(caller.thread, key));
        retry.map(|(_, pinned)| pinned)
    }
}
