//! The storage's folders behind the nodes. Each request opens them anew from the root.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;

use super::nodes::Node;
use super::reports::Reports;
use super::{Result, Vfs, error};
use crate::error::Error;
use crate::storage::{Folder, Identity, Status};

pub struct OpenFolder<'a> {
    /// Relative to the root.
    pub path: Arc<Path>,
    pub storage: Arc<dyn Folder>,
    reports: &'a Reports,
}

impl OpenFolder<'_> {
    /// Logs a failure about an entry, and gives its errno.
    pub fn failed(&self, name: &OsStr) -> impl Fn(Error) -> Errno {
        move |error| {
            self.reports
                .failure(&self.storage.address().join(name), &error)
        }
    }

    pub fn status(&self, name: &OsStr) -> Result<Status> {
        let status = match name == "." {
            true => self.storage.status().map(Some),
            false => self.storage.stat(name),
        };
        status.map_err(self.failed(name))?.ok_or(Errno::NOENT)
    }
}

impl Vfs {
    pub(super) fn folder(&self, path: &Arc<Path>) -> Result<OpenFolder<'_>> {
        let storage = self.root.folder(path).map_err(|error| {
            error::of_known_path(
                self.reports
                    .failure(&self.root.address().join(path), &error),
            )
        })?;
        Ok(OpenFolder {
            path: Arc::clone(path),
            storage,
            reports: &self.reports,
        })
    }

    /// The folder that holds what a folder node shows.
    pub(super) fn folder_behind(&self, node: &Node) -> Result<OpenFolder<'_>> {
        let (path, identity) = node.contents()?;
        self.known_folder(path, identity)
    }

    /// The folder that a node was found in.
    pub(super) fn folder_of(&self, node: &Node) -> Result<OpenFolder<'_>> {
        self.known_folder(&node.folder, node.folder_identity)
    }

    /// The kernel checked the caller's rights against the folder of this identity and no other.
    fn known_folder(&self, path: &Arc<Path>, identity: Option<Identity>) -> Result<OpenFolder<'_>> {
        let folder = self.folder(path)?;
        match identity {
            Some(identity) if folder.status(".".as_ref())?.version.identity != identity => {
                Err(Errno::STALE)
            }
            _ => Ok(folder),
        }
    }
}
