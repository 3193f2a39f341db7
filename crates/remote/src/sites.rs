//! From a URL to a folder of its site.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Folder, Found, RemoteOptions, Scheme, Sites, Traffic, Url};
use lzofs_threads::PerProcess;
use lzofs_threads::sync::Mutex;

use crate::folder::RemoteFolder;
use crate::keys::{absent, invalid, key_of};
use crate::site::{Network, Site, site_key};

struct KnownSites {
    network: Arc<Network>,
    by_address: PerProcess<Mutex<HashMap<String, Arc<Site>>>>,
}

/// This crate's [`Connect`](lzofs_storage::Connect).
pub fn connect(options: &RemoteOptions, traffic: &Arc<Traffic>) -> Box<dyn Sites> {
    KnownSites::boxed(Network::new(options, traffic))
}

impl KnownSites {
    fn boxed(network: Arc<Network>) -> Box<dyn Sites> {
        let by_address = PerProcess::new();
        Box::new(Self {
            network,
            by_address,
        })
    }

    fn site(&self, url: &Url) -> Arc<Site> {
        let make = || Site::new(&self.network, url);
        if url.scheme == Scheme::Web {
            return make();
        }
        let mut sites = self.by_address.get(Mutex::default).lock();
        Arc::clone(sites.entry(site_key(url)).or_insert_with(make))
    }
}

impl Sites for KnownSites {
    fn afresh(&self) -> Box<dyn Sites> {
        Self::boxed(Arc::clone(&self.network))
    }

    fn find(&self, url: &Url) -> Result<Found> {
        let (site, key) = (self.site(url), key_of(url)?);
        let must_be_folder = url.scheme != Scheme::Web && url.with_secrets().ends_with('/');
        let is_folder = site.run(async |session| {
            if key.is_empty() {
                return session.has_folder("").await.map(|_| true);
            }
            match session.look_up(key).await? {
                Some(item) if item.is_folder || !must_be_folder => {
                    site.has_unseekable_files.store(item.is_unseekable, Relaxed);
                    Ok(item.is_folder)
                }
                _ => Err(absent()),
            }
        })?;
        if is_folder {
            return Ok(Found::Folder(RemoteFolder::at(site, key)));
        }
        let (parent, name) = key.rsplit_once('/').unwrap_or(("", key));
        Ok(Found::File(RemoteFolder::at(site, parent), name.into()))
    }

    fn parent(&self, url: &Url) -> Result<(Arc<dyn Folder>, OsString)> {
        let key = key_of(url)?;
        if key.is_empty() || url.scheme != Scheme::Web && url.with_secrets().ends_with('/') {
            return Err(Error::new(ErrorKind::IsADirectory, "the URL is a folder's"));
        }
        let (parent, name) = key.rsplit_once('/').unwrap_or(("", key));
        let folder = RemoteFolder::at(self.site(url), parent);
        Ok((folder, name.into()))
    }

    fn folder(&self, url: &Url) -> Result<Arc<dyn Folder>> {
        match url.scheme {
            Scheme::Web => Err(invalid("a web URL names one file, not a folder")),
            _ => Ok(RemoteFolder::at(self.site(url), key_of(url)?)),
        }
    }
}
