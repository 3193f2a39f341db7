//! From a name to a node.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::attr::Attr;
use super::indexer::Opened;
use super::names::{self, Target, View};
use super::nodes::{Bytes, Identity, Kind, Node, child_key};
use super::retries::Pinned;
use super::tree::Folder;
use super::{Caller, Result, Vfs, error};
use crate::index::hadoop;
use crate::read::Source;
use crate::storage::Status;

/// For a file that is replaced while it is being looked up.
const ATTEMPTS: usize = 4;

struct Found {
    kind: Kind,
    size: u64,
    status: Status,
}

/// One lookup: who asks, and for which path of the mount.
#[derive(Clone, Copy)]
struct Asking<'a> {
    caller: Caller<'a>,
    key: u64,
}

impl Vfs {
    /// Each success counts as one lookup, for `forget`.
    pub fn lookup(&self, parent: u64, name: &OsStr, caller: Caller<'_>) -> Result<Attr> {
        if name.len() > names::MAX_NAME {
            return Err(Errno::NAMETOOLONG);
        }
        let parent = self.nodes.get(parent)?;
        let folder = self.folder_behind(&parent)?;
        let key = child_key(parent.key, name.as_bytes());
        let asking = Asking { caller, key };
        let attempt = || match parent.kind {
            Kind::Splits => {
                let found = self.find_part(&folder, &parent.name, name, asking)?;
                Ok((parent.name.clone(), found))
            }
            _ => self.find_entry(&folder, name, asking),
        };
        let mut attempts = std::iter::repeat_with(attempt).take(ATTEMPTS);
        let settled = attempts.find(|result| !matches!(result, Err(Errno::STALE)));
        let (name, found) = settled.unwrap_or(Err(Errno::STALE)).inspect_err(|_| {
            // No open follows a failed lookup.
            self.retries.take(caller, key);
        })?;

        let attr = Attr::of(0, &found.kind, found.size, found.status);
        let inode = self.nodes.enter(Node {
            key,
            folder: folder.path,
            folder_identity: parent.contents()?.1,
            name,
            kind: found.kind,
            size: found.size,
            status: Mutex::new(found.status),
            open_file: Mutex::default(),
        });
        Ok(Attr { inode, ..attr })
    }

    /// The source folder that holds what a folder node shows.
    pub(super) fn folder_behind(&self, node: &Node) -> Result<Folder> {
        let (path, identity) = node.contents()?;
        self.known_folder(path, identity)
    }

    /// The source folder that a node was found in.
    pub(super) fn folder_of(&self, node: &Node) -> Result<Folder> {
        self.known_folder(&node.folder, node.folder_identity)
    }

    /// The kernel checked the caller's rights against the folder of this identity and no other.
    fn known_folder(&self, path: &Arc<Path>, identity: Option<Identity>) -> Result<Folder> {
        let folder = self.tree.folder(path).map_err(error::of_known_path)?;
        if let Some(identity) = identity {
            let status = Status::of(&folder.fd).map_err(error::of_io)?;
            if status.version.identity != identity {
                return Err(Errno::STALE);
            }
        }
        Ok(folder)
    }

    /// Waits for this one file's scan, ahead of the queue.
    pub(super) fn indexed(
        &self,
        folder: &Folder,
        name: &OsStr,
        caller: Caller<'_>,
    ) -> Result<(Opened, Arc<Source>)> {
        let opened = self.indexer.open(folder, name).map_err(error::of_io)?;
        if opened.entry.content.get().is_none() {
            self.backlog.promote(&folder.path);
        }
        let source = self.indexer.source(&opened, caller)?;
        Ok((opened, source))
    }

    fn find_entry(
        &self,
        folder: &Folder,
        name: &OsStr,
        asking: Asking<'_>,
    ) -> Result<(Box<OsStr>, Found)> {
        let target = names::resolve(name.as_bytes(), self.config.views, |n| folder.probe(n));
        let (view, source) = match target.map_err(error::of_io)?.ok_or(Errno::NOENT)? {
            Target::Real(_) => return Ok((name.into(), self.find_real(folder, name, asking)?)),
            Target::View(view, source) => (view, source),
        };
        let source = OsStr::from_bytes(&source);
        let found = match view {
            View::Index => self.find_view(folder, source, Bytes::Index, asking)?,
            View::Plain => self.find_view(folder, source, Bytes::Plain, asking)?,
            View::Splits => Found {
                kind: Kind::Splits,
                size: 0,
                status: source_status(folder, source)?,
            },
        };
        Ok((source.into(), found))
    }

    fn find_real(&self, folder: &Folder, name: &OsStr, asking: Asking<'_>) -> Result<Found> {
        let mut status = folder.status(name).map_err(error::of_io)?;
        if self.retries.expects(asking.caller, asking.key)
            && let Ok((file, opened_status)) = folder.open_file(name)
        {
            status = opened_status;
            self.retries
                .pin(asking.caller, asking.key, Pinned::Real(file));
        }
        let identity = status.version.identity;
        let kind = match status.file_type() {
            FileType::Directory => Kind::Folder(
                folder.path.join(name).into(),
                self.config.allow_other.then_some(identity),
            ),
            file_type => Kind::Real(file_type, identity),
        };
        Ok(Found {
            kind,
            size: 0,
            status,
        })
    }

    fn find_view(
        &self,
        folder: &Folder,
        name: &OsStr,
        bytes: Bytes,
        asking: Asking<'_>,
    ) -> Result<Found> {
        match self.indexed(folder, name, asking.caller) {
            Ok((opened, source)) => {
                let size = match bytes {
                    Bytes::Index => hadoop::encoded_len(&source.content.table),
                    _ => source.content.size(),
                };
                Ok(self.found_view(opened, &source, bytes, size, asking))
            }
            Err(Errno::INTR) => Err(Errno::INTR),
            // A listing must not fail over one file, and engines skip empty ones. Opening this
            // stand-in tries again and gives the error.
            Err(_) => {
                let status = source_status(folder, name)?;
                Ok(Found {
                    kind: Kind::View(bytes, status.version, None),
                    size: 1,
                    status,
                })
            }
        }
    }

    fn find_part(
        &self,
        folder: &Folder,
        source_name: &OsStr,
        name: &OsStr,
        asking: Asking<'_>,
    ) -> Result<Found> {
        let number = names::part_number(name.as_bytes()).ok_or(Errno::NOENT)?;
        let (opened, source) = self.indexed(folder, source_name, asking.caller)?;
        let plan = self.indexer.plan(&opened.entry, &source, asking.caller)?;
        let part = plan.parts.get(number).ok_or(Errno::NOENT)?;
        if names::part_name(source_name.as_bytes(), number, plan.parts.len()) != name.as_bytes() {
            return Err(Errno::NOENT);
        }
        Ok(self.found_view(opened, &source, Bytes::Part(number), part.size(), asking))
    }

    fn found_view(
        &self,
        opened: Opened,
        source: &Source,
        bytes: Bytes,
        size: u64,
        asking: Asking<'_>,
    ) -> Found {
        let status = opened.entry.status;
        self.retries
            .pin(asking.caller, asking.key, Pinned::View(opened));
        Found {
            kind: Kind::View(bytes, status.version, Some(source.content.digest)),
            size,
            status,
        }
    }
}

fn source_status(folder: &Folder, name: &OsStr) -> Result<Status> {
    let status = folder.status(name).map_err(error::of_io)?;
    status.is_file().then_some(status).ok_or(Errno::STALE)
}
