//! Folders and objects over any [`Backend`](backend::Backend). Async code starts and ends here.

#![cfg_attr(not(all(feature = "remote", feature = "hdfs")), allow(dead_code))]

mod backend;
mod folder;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(feature = "remote")]
mod http;
mod listings;
mod lookup;
mod object;
mod retry;
mod runtime;
mod site;
mod upload;

pub use site::Sites;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Remotes;
use crate::error::{Error, Result};
use crate::storage::{Folder, Found, Scheme, Url, is_valid_name};
use folder::RemoteFolder;
use site::Site;

/// Longer than any storage allows.
const MAX_KEY: usize = 8000;

pub fn find(remotes: &Remotes, url: &Url) -> Result<Found> {
    let (site, key) = (Site::of(remotes, url), key_of(url)?);
    let must_be_folder = url.scheme != Scheme::Web && url.with_secrets().ends_with('/');
    let is_folder = site.run(async |session| {
        if key.is_empty() {
            return session.has_folder("").await.map(|_| true);
        }
        match session.look_up(key).await? {
            Some(item) if item.is_folder || !must_be_folder => {
                site.has_streams.store(item.is_stream, Relaxed);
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

pub fn parent(remotes: &Remotes, url: &Url) -> Result<(Arc<dyn Folder>, OsString)> {
    let key = key_of(url)?;
    if key.is_empty() || url.scheme != Scheme::Web && url.with_secrets().ends_with('/') {
        return Err(Error::new(ErrorKind::IsADirectory, "the URL is a folder's"));
    }
    let (parent, name) = key.rsplit_once('/').unwrap_or(("", key));
    let folder = RemoteFolder::at(Site::of(remotes, url), parent);
    Ok((folder, name.into()))
}

pub fn folder(remotes: &Remotes, url: &Url) -> Result<Arc<dyn Folder>> {
    match url.scheme {
        Scheme::Web => Err(invalid("a web URL names one file, not a folder")),
        _ => Ok(RemoteFolder::at(Site::of(remotes, url), key_of(url)?)),
    }
}

/// The path within a site, with no slash at either end. A web URL is a site with one file.
fn key_of(url: &Url) -> Result<&str> {
    if url.scheme == Scheme::Web {
        let address = url.with_secrets().split(['?', '#']).next();
        let name = address.and_then(|address| address.split('/').skip(3).last());
        return Ok(name.filter(|name| is_usable(name)).unwrap_or("download"));
    }
    let key = url.authority_and_key().1;
    if key.is_empty() {
        return Ok(key);
    }
    let key = key.strip_suffix('/').unwrap_or(key);
    match key.len() <= MAX_KEY && key.split('/').all(is_usable) {
        true => Ok(key),
        false => Err(unusable_key()),
    }
}

/// `object_store` cannot ask for a key with a control character.
fn is_usable(name: &str) -> bool {
    is_valid_name(name.as_bytes()) && !name.contains(|c: char| c == '/' || c.is_ascii_control())
}

fn unusable_key() -> Error {
    invalid("the key has a name that is empty, too long, . or .., or holds a control character")
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn absent() -> Error {
    rustix::io::Errno::NOENT.into()
}

fn taken() -> Error {
    rustix::io::Errno::EXIST.into()
}
