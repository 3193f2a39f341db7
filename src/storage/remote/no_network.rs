//! Stands in for the clients in a build that has none.

use std::ffi::OsString;
use std::sync::Arc;

use super::Remotes;
use crate::error::{Error, Result};
use crate::storage::{Folder, Found, Url};

#[derive(Default)]
pub struct Sites {}

pub fn find(remotes: &Remotes, url: &Url) -> Result<Found> {
    folder(remotes, url).map(Found::Folder)
}

pub fn parent(remotes: &Remotes, url: &Url) -> Result<(Arc<dyn Folder>, OsString)> {
    folder(remotes, url).map(|folder| (folder, OsString::new()))
}

pub fn folder(_: &Remotes, _: &Url) -> Result<Arc<dyn Folder>> {
    Err(Error::failed("this build has no remote storage"))
}
