//! From a name to a node.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::attr::Attr;
use super::folders::OpenFolder;
use super::nodes::{Bytes, Kind, Node, child_key};
use super::retries::Pinned;
use super::{Caller, Result, Vfs};
use crate::archive::Opened;
use crate::index::hadoop;
use crate::read::Content;
use crate::storage::{MAX_NAME, Status};
use crate::tree::{Target, View, names};

/// For a file that is replaced while it is being looked up.
const ATTEMPTS: usize = 4;

struct Found {
    kind: Kind,
    size: u64,
    status: Status,
}

/// One lookup: who asks, and for which path of the mount.
#[derive(Clone, Copy)]
struct Asking {
    caller: Caller,
    key: u64,
}

impl Vfs {
    /// Each success counts as one lookup, for `forget`.
    pub fn lookup(&self, parent: u64, name: &OsStr, caller: Caller) -> Result<Attr> {
        if name.len() > MAX_NAME {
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

    fn find_entry(
        &self,
        folder: &OpenFolder<'_>,
        name: &OsStr,
        asking: Asking,
    ) -> Result<(Box<OsStr>, Found)> {
        let target = self.namespace.resolve(&*folder.storage, name.as_bytes());
        let Target::View(view, source) =
            target.map_err(folder.failed(name))?.ok_or(Errno::NOENT)?
        else {
            return Ok((name.into(), self.find_real(folder, name, asking)?));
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

    fn find_real(&self, folder: &OpenFolder<'_>, name: &OsStr, asking: Asking) -> Result<Found> {
        let mut status = folder.status(name)?;
        if self.config.is_table && status.is_file() {
            self.check_kept_input(folder, name, status.size())?;
        }
        if self.retries.expects(asking.caller, asking.key)
            && let Ok(file) = folder.storage.open(name)
        {
            status = *file.status();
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
        folder: &OpenFolder<'_>,
        name: &OsStr,
        bytes: Bytes,
        asking: Asking,
    ) -> Result<Found> {
        let opened = match self.open_source(folder, name) {
            // Permissions last, and a listing must not fail over them. Engines skip empty files.
            // No open of this stand-in succeeds: it is refused too, or looks the file up again.
            Err(Errno::ACCESS) if !folder.storage.profile().is_metered => {
                let status = source_status(folder, name)?;
                return Ok(Found {
                    kind: Kind::View(bytes, status.version, None),
                    size: 1,
                    status,
                });
            }
            // Another entry may have taken the name since it was resolved.
            Err(errno) => return Err(source_status(folder, name).err().unwrap_or(errno)),
            Ok(opened) => opened,
        };
        let content = self.content(folder, &opened)?;
        let size = match bytes {
            Bytes::Index => hadoop::encoded_len(&content.table),
            _ => content.size(),
        };
        Ok(self.found_view(opened, &content, bytes, size, asking))
    }

    fn find_part(
        &self,
        folder: &OpenFolder<'_>,
        source_name: &OsStr,
        name: &OsStr,
        asking: Asking,
    ) -> Result<Found> {
        let number = names::part_number(name.as_bytes()).ok_or(Errno::NOENT)?;
        let opened = self.open_source(folder, source_name)?;
        let content = self.content(folder, &opened)?;
        let list = self.parts(&opened, &content)?;
        let part = list.parts.get(number).ok_or(Errno::NOENT)?;
        if names::part_name(source_name.as_bytes(), number, list.parts.len()) != name.as_bytes() {
            return Err(Errno::NOENT);
        }
        Ok(self.found_view(opened, &content, Bytes::Part(number), part.size(), asking))
    }

    fn found_view(
        &self,
        opened: Opened,
        content: &Content,
        bytes: Bytes,
        size: u64,
        asking: Asking,
    ) -> Found {
        let status = opened.entry.status;
        self.retries
            .pin(asking.caller, asking.key, Pinned::View(opened));
        Found {
            kind: Kind::View(bytes, status.version, Some(content.digest)),
            size,
            status,
        }
    }
}

fn source_status(folder: &OpenFolder<'_>, name: &OsStr) -> Result<Status> {
    let status = folder.status(name)?;
    status.is_file().then_some(status).ok_or(Errno::STALE)
}
