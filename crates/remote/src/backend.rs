//! What each kind of storage must do. Every call is one attempt: retries are made above it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use lzofs_format::error::Error;
use lzofs_storage::{Mark, Status, Time};

pub type Attempt<T> = Result<T, Fault>;
pub type Chunks = BoxStream<'static, Attempt<Bytes>>;

/// One octal digit of a mode, as far as a read-only mount has a use for it.
pub const READ: u32 = 4;
pub const SEARCH: u32 = 1;

/// A file or a folder.
#[derive(Clone, Debug)]
pub struct Item {
    pub is_folder: bool,
    pub size: u64,
    pub modified: Time,
    pub mark: Mark,
    /// What its backend needs to ask for this very version.
    pub tag: Box<str>,
    /// Can be read only from its start.
    pub is_unseekable: bool,
    /// What the storage lets everybody do: [`READ`] and [`SEARCH`], unless it says less.
    pub public_rights: u32,
    /// Why its length could not be learned. Then `size` is an upper bound, and it does not open.
    pub failure: Option<Error>,
}

impl Item {
    pub fn file(size: u64, modified: Time, mark: Mark) -> Self {
        Self {
            is_folder: false,
            size,
            modified,
            mark,
            tag: Box::default(),
            is_unseekable: false,
            public_rights: READ | SEARCH,
            failure: None,
        }
    }

    pub fn folder() -> Self {
        Self {
            is_folder: true,
            ..Self::file(0, (0, 0), Mark::unique())
        }
    }

    /// Of a file.
    pub fn status(&self) -> Status {
        Status::of_object(self.size, self.modified, self.mark).granting_others(self.public_rights)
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

    /// Whether items say what others may do with them.
    fn has_permissions(&self) -> bool {
        false
    }

    /// The keys with a prefix, as far as their next slash. Unless the storage is flat, the prefix is
    /// a folder's, or ends in a dot and gets only its first page.
    async fn list(&self, prefix: &str, page: Option<&str>, most: Option<usize>) -> Attempt<Page>;

    /// The first page of the keys with a prefix, however deep. `None` if the storage cannot tell.
    async fn list_deep(&self, _prefix: &str) -> Attempt<Option<Page>> {
        Ok(None)
    }

    async fn head(&self, key: &str) -> Attempt<Item>;

    /// Asks nothing yet.
    fn open(self: Arc<Self>, key: &str, item: &Item) -> Box<dyn Ranges>;

    /// Writes a small file in one request, whole or not at all. Only a flat storage can.
    async fn put(&self, _key: &str, _content: Bytes, _may_replace: bool) -> Attempt<()> {
        Err(Error::from(std::io::ErrorKind::Unsupported).into())
    }

    async fn begin(self: Arc<Self>, key: &str) -> Attempt<Arc<dyn Multipart>>;

    async fn remove(&self, key: &str) -> Attempt<()>;
}

/// One version of a file.
#[async_trait]
pub trait Ranges: Send + Sync {
    /// Gives that version's bytes or fails with `Changed`. An unseekable file's range ends at `u64::MAX`.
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
    /// How long the server has asked to be left alone.
    pub pause: Duration,
}

impl Fault {
    pub fn new(error: Error, remedy: Remedy) -> Self {
        Self {
            error,
            remedy,
            pause: Duration::ZERO,
        }
    }

    pub fn passing(message: impl ToString) -> Self {
        Self::new(Error::failed(message), Remedy::Waiting)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(error, Remedy::None)
    }
}
