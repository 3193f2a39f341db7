//! Storage that is reached by URL. The clients are in a crate of their own, which a build may lack.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use lzofs_format::error::{Error, Result};

use super::{Folder, Found, Url};

/// The kind of a failure that might have passed, and has lasted through all the retries.
pub const OUTLASTED_RETRIES: ErrorKind = ErrorKind::NetworkDown;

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

/// The buckets, clusters and web servers that URLs lead to.
pub trait Sites: Send + Sync {
    /// Asks the storage what a URL is. Names a missing bucket, a refusal, missing credentials or
    /// a dead endpoint within 15 seconds.
    fn find(&self, url: &Url) -> Result<Found>;

    /// The folder that holds a file, which need not exist, and the file's name.
    fn parent(&self, url: &Url) -> Result<(Arc<dyn Folder>, OsString)>;

    /// A folder, which need not exist: the first `put` makes it.
    fn folder(&self, url: &Url) -> Result<Arc<dyn Folder>>;

    /// Sites that have kept no listing yet, and that share the connections and credentials of these.
    fn afresh(&self) -> Box<dyn Sites>;
}

/// Makes the clients. It must start nothing until the first URL comes.
pub type Connect = fn(&RemoteOptions, &Arc<Traffic>) -> Box<dyn Sites>;

pub struct Remotes {
    pub traffic: Arc<Traffic>,
    sites: Option<Box<dyn Sites>>,
}

impl Remotes {
    /// Without `connect`, every URL is refused.
    pub fn new(options: &RemoteOptions, connect: Option<Connect>) -> Self {
        let traffic = Arc::default();
        let sites = connect.map(|connect| connect(options, &traffic));
        Self { traffic, sites }
    }

    /// See [`Sites::afresh`].
    pub fn afresh(&self) -> Self {
        Self {
            traffic: Arc::clone(&self.traffic),
            sites: self.sites.as_ref().map(|sites| sites.afresh()),
        }
    }

    pub fn sites(&self) -> Result<&dyn Sites> {
        let refusal = || {
            Error::failed("this build has no remote storage; build lzofs with its default features")
        };
        self.sites.as_deref().ok_or_else(refusal)
    }
}
