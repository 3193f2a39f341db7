//! Storage that is reached by URL.

#[cfg_attr(not(feature = "network"), path = "no_network.rs")]
mod network;

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use super::{Folder, Found, Url};
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteOptions {
    pub profile: Option<String>,
    pub region: Option<String>,
    pub endpoint_url: Option<String>,
    pub no_sign_request: bool,
    /// The most requests in flight.
    pub connections: usize,
    /// How long listings and attributes are kept.
    pub metadata_ttl: Duration,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self {
            profile: None,
            region: None,
            endpoint_url: None,
            no_sign_request: false,
            connections: 64,
            metadata_ttl: Duration::from_secs(60),
        }
    }
}

#[derive(Default)]
pub struct Traffic {
    pub requests: AtomicU64,
    /// Of files' content, fetched.
    pub bytes: AtomicU64,
    pub retries: AtomicU64,
}

/// The clients of one process. Starts nothing until the first URL comes.
pub struct Remotes {
    pub options: RemoteOptions,
    pub traffic: Arc<Traffic>,
    sites: network::Sites,
}

impl Remotes {
    pub fn new(options: RemoteOptions) -> Self {
        Self {
            options,
            traffic: Arc::default(),
            sites: network::Sites::default(),
        }
    }

    /// Asks the storage what a URL is. Names a missing bucket, a refusal, missing credentials or
    /// a dead endpoint within 15 seconds.
    pub fn find(&self, url: &Url) -> Result<Found> {
        network::find(self, url)
    }

    /// The folder that holds a file, which need not exist, and the file's name.
    pub fn parent(&self, url: &Url) -> Result<(Arc<dyn Folder>, OsString)> {
        network::parent(self, url)
    }

    /// A folder, which need not exist: the first `put` makes it.
    pub fn folder(&self, url: &Url) -> Result<Arc<dyn Folder>> {
        network::folder(self, url)
    }
}
