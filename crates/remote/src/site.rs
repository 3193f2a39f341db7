//! One bucket, cluster or web URL, and each process's connection to it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use lzofs_format::error::Result;
use lzofs_storage::{RemoteOptions, Scheme, Time, Traffic, Url};
use lzofs_threads::PerProcess;
use lzofs_threads::sync::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use crate::backend::Backend;
use crate::listings::Listings;
use crate::retry::Retrier;
use crate::runtime::wait;

/// After this long, a new session reads the settings and looks for credentials again, since the
/// files that hold them may have been edited.
const BACKEND_IS_SHARED_FOR: Duration = Duration::from_secs(300);

/// The same for all URLs of one bucket or cluster.
pub fn site_key(url: &Url) -> String {
    let scheme = url.with_secrets().split('/').next().unwrap_or_default();
    format!("{scheme}{}", url.authority_and_key().0)
}

/// A site's client, with the credentials that it has found.
struct SharedBackend {
    backend: OnceCell<Arc<dyn Backend>>,
    made_at: Instant,
    /// A program may set other credentials between two opens.
    environment: Vec<(OsString, OsString)>,
}

/// What the sites of one client share.
pub struct Network {
    pub options: RemoteOptions,
    traffic: Arc<Traffic>,
    connections: PerProcess<Arc<Semaphore>>,
    backends: PerProcess<Mutex<HashMap<String, Arc<SharedBackend>>>>,
}

impl Network {
    pub fn new(options: &RemoteOptions, traffic: &Arc<Traffic>) -> Arc<Self> {
        Arc::new(Self {
            options: options.clone(),
            traffic: Arc::clone(traffic),
            connections: PerProcess::new(),
            backends: PerProcess::new(),
        })
    }

    fn shared_backend(&self, url: &Url) -> Arc<SharedBackend> {
        let new = Arc::new(SharedBackend {
            backend: OnceCell::new(),
            made_at: Instant::now(),
            environment: std::env::vars_os().collect(),
        });
        // The client of a web URL is for that one file.
        if url.scheme == Scheme::Web {
            return new;
        }
        let mut backends = self.backends.get(Mutex::default).lock();
        backends.retain(|_, shared| shared.made_at.elapsed() < BACKEND_IS_SHARED_FOR);
        let shared = backends
            .entry(site_key(url))
            .or_insert_with(|| Arc::clone(&new));
        if shared.environment != new.environment {
            *shared = new;
        }
        Arc::clone(shared)
    }
}

pub struct Site {
    /// Any one URL within the site.
    url: Url,
    /// Of its root, with no secret and no slash at the end.
    pub address: String,
    pub network: Arc<Network>,
    /// Folders show this time, since few storages keep one.
    pub first_seen: Time,
    pub has_unseekable_files: AtomicBool,
    session: PerProcess<OnceCell<Session>>,
}

pub struct Session {
    pub backend: Arc<dyn Backend>,
    pub retrier: Retrier,
    pub listings: Listings,
}

impl Site {
    pub fn new(network: &Arc<Network>, url: &Url) -> Arc<Self> {
        let shown = url.to_string();
        let root: Vec<&str> = shown.split('/').collect();
        let depth = match url.scheme {
            Scheme::Web => 3.max(root.len() - 1),
            _ => 3,
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Arc::new(Self {
            url: url.clone(),
            address: root[..depth].join("/"),
            network: Arc::clone(network),
            first_seen: (now.as_secs() as i64, 0),
            has_unseekable_files: AtomicBool::new(false),
            session: PerProcess::new(),
        })
    }

    /// Waits for `work`, unless the thread is interrupted.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        let session = self.session.get(OnceCell::new);
        wait(async { work(session.get_or_try_init(|| self.connect()).await?).await })
    }

    async fn connect(&self) -> Result<Session> {
        let network = &self.network;
        let most = network.options.connections.clamp(1, Semaphore::MAX_PERMITS);
        let connections = network.connections.get(|| Arc::new(Semaphore::new(most)));
        let shared = network.shared_backend(&self.url);
        let backend = shared.backend.get_or_try_init(|| self.backend()).await?;
        Ok(Session {
            backend: Arc::clone(backend),
            retrier: Retrier::new(connections, &network.traffic),
            listings: Listings::new(network.options.metadata_ttl),
        })
    }

    async fn backend(&self) -> Result<Arc<dyn Backend>> {
        let url = &self.url;
        match url.scheme {
            #[cfg(feature = "hdfs")]
            Scheme::Hdfs => crate::hdfs::connect(url).await,
            #[cfg(feature = "http")]
            Scheme::Web => Ok(Arc::new(crate::web::Web::new(url)?)),
            #[cfg(feature = "http")]
            Scheme::S3 | Scheme::Google | Scheme::Azure => {
                Ok(Arc::new(crate::clouds::bucket(url, &self.network.options)?))
            }
            #[cfg(not(all(feature = "hdfs", feature = "http")))]
            _ => Err(crate::keys::invalid(
                "this build has no client for such URLs",
            )),
        }
    }
}
