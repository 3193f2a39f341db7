//! What each kind of storage must do. Every call is one attempt: retries are made above it.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use lzofs_format::error::Error;
use lzofs_storage::{Status, Time};

pub type Attempt<T> = Result<T, Fault>;
pub type Chunks = BoxStream<'static, Attempt<Bytes>>;

/// A file or a folder.
#[derive(Clone, Debug, Default)]
pub struct Item {
    pub is_folder: bool,
    pub size: u64,
    pub modified: Time,
    /// Differs between two contents of one key.
    pub tag: Box<str>,
    /// Can be read only from its start.
    pub is_stream: bool,
}

impl Item {
    pub fn folder() -> Self {
        Self {
            is_folder: true,
            ..Self::default()
        }
    }

    pub fn status(&self) -> Status {
        Status::of_object(self.size, self.modified, self.tag.as_bytes())
    }
}

#[derive(Default)]
pub struct Page {
    /// By whole key. A folder's ends in a slash.
    pub items: Vec<(String, Item)>,
    pub next: Option<String>,
}

#[async_trait]
pub trait Backend: Send + Sync {
    /// Whether folders are only prefixes, and a listing may start in the middle of a name.
    fn is_flat(&self) -> bool;

    /// The keys with a prefix, as far as their next slash.
    async fn list(&self, prefix: &str, page: Option<&str>, most: Option<usize>) -> Attempt<Page>;

    async fn head(&self, key: &str) -> Attempt<Item>;

    /// Asks nothing yet.
    fn open(self: Arc<Self>, key: &str, item: &Item) -> Box<dyn Ranges>;

    /// Writes a small file, whole or not at all.
    async fn put(&self, key: &str, content: Bytes, may_replace: bool) -> Attempt<()>;

    async fn begin(self: Arc<Self>, key: &str) -> Attempt<Arc<dyn Multipart>>;

    async fn remove(&self, key: &str) -> Attempt<()>;
}

/// One version of a file.
#[async_trait]
pub trait Ranges: Send + Sync {
    /// Gives that version's bytes or fails with `Changed`. A stream's range ends at `u64::MAX`.
    async fn read(&self, range: Range<u64>, is_retry: bool) -> Attempt<Chunks>;
}

/// A large file on its way up.
#[async_trait]
pub trait Multipart: Send + Sync {
    fn takes_any_order(&self) -> bool;

    async fn put(&self, index: usize, content: Bytes) -> Attempt<()>;

    async fn complete(&self, may_replace: bool) -> Attempt<()>;

    async fn abort(&self) -> Attempt<()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    None,
    Waiting,
    NewCredentials,
    /// The bucket is in this region.
    Region(String),
}

/// Why an attempt failed. Its message holds no URL.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub struct Fault {
    pub error: Error,
    pub remedy: Remedy,
}

impl Fault {
    pub fn passing(message: impl ToString) -> Self {
        Self {
            error: Error::failed(message),
            remedy: Remedy::Waiting,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let remedy = Remedy::None;
        Self { error, remedy }
    }
}
