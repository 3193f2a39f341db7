//! One bucket, cluster or web URL, and each process's connection to it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use tokio::sync::{OnceCell, Semaphore};

use super::backend::Backend;
use super::listings::Listings;
use super::retry::Retrier;
use super::runtime::wait;
use crate::error::Result;
use crate::storage::{RemoteOptions, Remotes, Scheme, Time, Traffic, Url};
use crate::sys::PerProcess;
use crate::sys::sync::Mutex;

#[derive(Default)]
pub struct Sites {
    by_address: PerProcess<Mutex<HashMap<String, Arc<Site>>>>,
    connections: Arc<PerProcess<Arc<Semaphore>>>,
}

pub struct Site {
    /// Any one URL within the site.
    url: Url,
    /// Of its root, with no secret and no slash at the end.
    pub address: String,
    pub options: RemoteOptions,
    /// Folders show this time, since few storages keep one.
    pub first_seen: Time,
    pub has_streams: AtomicBool,
    traffic: Arc<Traffic>,
    connections: Arc<PerProcess<Arc<Semaphore>>>,
    session: PerProcess<OnceCell<Session>>,
}

pub struct Session {
    pub backend: Arc<dyn Backend>,
    pub retrier: Retrier,
    pub listings: Listings,
}

impl Site {
    pub fn of(remotes: &Remotes, url: &Url) -> Arc<Self> {
        let shown = url.to_string();
        let root: Vec<&str> = shown.split('/').collect();
        let depth = match url.scheme {
            Scheme::Web => 3.max(root.len() - 1),
            _ => 3,
        };
        let make = || {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            Arc::new(Self {
                url: url.clone(),
                address: root[..depth].join("/"),
                options: remotes.options.clone(),
                first_seen: (now.as_secs() as i64, 0),
                has_streams: AtomicBool::new(false),
                traffic: Arc::clone(&remotes.traffic),
                connections: Arc::clone(&remotes.sites.connections),
                session: PerProcess::new(),
            })
        };
        if url.scheme == Scheme::Web {
            return make();
        }
        let address = format!("{}{}", root[0], url.authority_and_key().0);
        let mut sites = remotes.sites.by_address.get(Mutex::default).lock();
        Arc::clone(sites.entry(address).or_insert_with(make))
    }

    /// Waits for `work`, unless the thread is interrupted.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        let session = self.session.get(OnceCell::new);
        wait(async { work(session.get_or_try_init(|| self.connect()).await?).await })
    }

    async fn connect(&self) -> Result<Session> {
        let most = self.options.connections.clamp(1, Semaphore::MAX_PERMITS);
        let connections = self.connections.get(|| Arc::new(Semaphore::new(most)));
        Ok(Session {
            backend: self.backend().await?,
            retrier: Retrier::new(connections, &self.traffic),
            listings: Listings::new(self.options.metadata_ttl),
        })
    }

    async fn backend(&self) -> Result<Arc<dyn Backend>> {
        match self.url.scheme {
            #[cfg(feature = "hdfs")]
            Scheme::Hdfs => super::hdfs::connect(&self.url).await,
            #[cfg(feature = "remote")]
            scheme if scheme != Scheme::Hdfs => {
                super::http::connect(&self.url, &self.options).await
            }
            _ => Err(super::invalid("this build has no client for such URLs")),
        }
    }
}
