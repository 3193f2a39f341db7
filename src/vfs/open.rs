//! Opening a file, as the version that the kernel was told of or not at all.

use std::fs::File;
use std::sync::Arc;

use rustix::io::Errno;

use super::attr::check_identity;
use super::handles::Handle;
use super::nodes::{Bytes, Kind, Node};
use super::retries::Pinned;
use super::{Caller, Result, Vfs, error};
use crate::read::Pace;
use crate::split::Part;
use crate::storage::{Status, Version};

/// How the kernel should read a file that was opened.
pub enum OpenMode {
    /// The bytes of the inode never change.
    Immutable,
    /// Without the page cache, whose pages are all good or all bad.
    Direct,
    /// The same bytes as this file, whatever becomes of the version that was opened.
    Mirror(Arc<File>, Version),
}

impl Vfs {
    pub fn open(&self, inode: u64, caller: Caller<'_>) -> Result<(u64, OpenMode)> {
        let node = self.nodes.get(inode)?;
        let retry = self.retries.take(caller, node.key);
        let is_last_try = retry.is_some();
        let opened = match node.kind {
            Kind::Real(..) => self.open_real(&node, retry),
            Kind::View(..) => self.open_view(&node, retry.flatten(), caller),
            Kind::Folder(..) | Kind::Splits => Err(Errno::ISDIR),
        };
        // Where no second try comes, a later open would get the file that was pinned for it.
        if matches!(opened, Err(Errno::STALE)) && !is_last_try && self.exists(&node) {
            self.retries.expect(caller, node.key);
        }
        opened.map(|(handle, mode)| (self.handles.add(handle), mode))
    }

    fn exists(&self, node: &Node) -> bool {
        let folder = self.tree.folder(&node.folder);
        folder.and_then(|folder| folder.status(&node.name)).is_ok()
    }

    fn open_real(&self, node: &Node, retry: Option<Option<Pinned>>) -> Result<(Handle, OpenMode)> {
        let is_retry = retry.is_some();
        let file = match retry.flatten() {
            Some(Pinned::Real(file)) => file,
            _ => {
                let folder = self.tree.folder(&node.folder);
                let opened = folder.and_then(|folder| folder.open_file(&node.name));
                opened.map_err(error::of_known_path)?.0
            }
        };
        let status = check_identity(node, Status::of(&file).map_err(error::of_io)?)?;
        // The kernel would go by the old size and the old permissions.
        if status.version != node.status.lock().version && !is_retry {
            return Err(Errno::STALE);
        }
        let file = Arc::new(file);
        let mut shared = node.open_file.lock();
        let file = shared.upgrade().unwrap_or_else(|| Arc::clone(&file));
        *shared = Arc::downgrade(&file);
        let handle = Handle::Real(Arc::clone(&file));
        Ok((handle, OpenMode::Mirror(file, status.version)))
    }

    fn open_view(
        &self,
        node: &Node,
        pinned: Option<Pinned>,
        caller: Caller<'_>,
    ) -> Result<(Handle, OpenMode)> {
        let Kind::View(bytes, version, digest) = node.kind else {
            return Err(Errno::INVAL);
        };
        let opened = match pinned {
            Some(Pinned::View(opened)) => opened,
            _ => {
                let folder = self.tree.folder(&node.folder);
                let opened = folder.and_then(|folder| self.indexer.open(&folder, &node.name));
                opened.map_err(error::of_known_path)?
            }
        };
        if opened.entry.status.version != version {
            return Err(Errno::STALE);
        }
        let source = self.indexer.source(&opened, caller)?;
        if digest != Some(source.content.digest) {
            return Err(Errno::STALE);
        }
        let part = match bytes {
            Bytes::Index => {
                return Ok((
                    Handle::Index(Arc::clone(&source.content)),
                    OpenMode::Immutable,
                ));
            }
            Bytes::Plain => Part::whole(&source),
            Bytes::Part(number) => {
                let plan = self.indexer.plan(&opened.entry, &source, caller)?;
                plan.parts.get(number).ok_or(Errno::STALE)?.clone()
            }
        };
        if part.size() != node.size {
            return Err(Errno::STALE);
        }
        let mode = match source.content.lost_tail() {
            Some(_) => OpenMode::Direct,
            None => OpenMode::Immutable,
        };
        let handle = Handle::Decoded {
            pace: Pace::new(part.body.end),
            source,
            part,
            _entry: opened.entry,
        };
        Ok((handle, mode))
    }
}
