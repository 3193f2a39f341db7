//! Opening a file, as the version that the kernel was told of or not at all.

use std::sync::Arc;

use lzofs_core::read::{PagedFile, ReadPattern, Reading};
use lzofs_core::split::Extent;
use lzofs_storage::{Change, Object, Version};
use rustix::io::Errno;

use super::attr::status_now;
use super::handles::Handle;
use super::nodes::{Bytes, Kind, Node};
use super::retries::Pinned;
use super::{Caller, Result, Vfs, error};

/// How the kernel should read a file that was opened.
pub enum OpenMode {
    /// The bytes of the inode never change.
    Immutable,
    /// Without the page cache, whose pages are all good or all bad.
    Direct,
    /// The same bytes as this file, whatever becomes of the version that was opened.
    Mirror(Arc<dyn Object>, Version),
}

impl Vfs {
    pub fn open(&self, inode: u64, caller: Caller) -> Result<(u64, OpenMode)> {
        let node = self.nodes.get(inode)?;
        let retry = self.retries.take(caller, node.key);
        let is_last_try = retry.is_some();
        let opened = match node.kind {
            Kind::Real(..) => self.open_real(inode, &node, retry),
            Kind::View(bytes, digest) => match self.open_view(&node, bytes, digest, retry) {
                // The second lookup has failed too, and has logged why.
                Err(Errno::STALE) if digest.is_none() && is_last_try => Err(Errno::IO),
                opened => opened,
            },
            Kind::Placeholder => Err(Errno::IO),
            Kind::Folder(..) | Kind::Splits => Err(Errno::ISDIR),
        };
        // Where no second try comes, a later open would get the file that was pinned for it.
        if matches!(opened, Err(Errno::STALE)) && !is_last_try && self.exists(&node) {
            self.retries.expect(caller, node.key);
        }
        opened.map(|(handle, mode)| (self.handles.add(handle), mode))
    }

    pub fn close(&self, handle: u64) {
        self.handles.remove(handle);
    }

    fn exists(&self, node: &Node) -> bool {
        let folder = self.folder(&node.folder);
        folder.and_then(|folder| folder.status(&node.name)).is_ok()
    }

    /// Why a node's file did not open: another has taken its place, or `errno`.
    fn refusal(&self, node: &Node, errno: Errno) -> Errno {
        match self.current_status(node) {
            Err(Errno::STALE) => Errno::STALE,
            _ => error::of_known_path(errno),
        }
    }

    fn open_real(
        &self,
        inode: u64,
        node: &Arc<Node>,
        retry: Option<Option<Pinned>>,
    ) -> Result<(Handle, OpenMode)> {
        let is_retry = retry.is_some();
        let file = match retry.flatten() {
            Some(Pinned::Real(file)) => file,
            _ => {
                let folder = self.folder(&node.folder)?;
                let opened = folder
                    .storage
                    .open(&node.name)
                    .map_err(folder.failed(&node.name));
                opened.map_err(|errno| self.refusal(node, errno))?
            }
        };
        let status = self.check_identity(node, status_now(&*file)?)?;
        // The kernel would go by the old size and the old permissions.
        if status.version != node.status().version && !is_retry {
            return Err(Errno::STALE);
        }
        let (file, mode) = match file.as_file() {
            Some(_) => {
                let file = self.nodes.keep_open_file(inode, &file);
                (Arc::clone(&file), OpenMode::Mirror(file, status.version))
            }
            // Such a storage gives each version an identity, and so an inode, of its own.
            None => {
                let file = PagedFile::wrap(&file, &self.client.engine, Reading::Anywhere);
                self.nodes.keep_open_file(inode, &file);
                (file, OpenMode::Immutable)
            }
        };
        Ok((Handle::Real(Arc::clone(node), file), mode))
    }

    fn open_view(
        &self,
        node: &Node,
        bytes: Bytes,
        digest: Option<u32>,
        retry: Option<Option<Pinned>>,
    ) -> Result<(Handle, OpenMode)> {
        // As for a view that is bind-mounted: this node is the only way to its source.
        let had_no_lookup = matches!(retry, Some(None));
        let opened = match retry.flatten() {
            Some(Pinned::View(opened)) => opened,
            _ => {
                let opened = self.open_source(&self.folder(&node.folder)?, &node.name);
                opened.map_err(|errno| self.refusal(node, errno))?
            }
        };
        let then = node.status();
        let now = self.check_identity(node, opened.known.status)?;
        if now.version != then.version && !had_no_lookup {
            return Err(Errno::STALE);
        }
        let layout = self
            .client
            .layout(&opened)
            .map_err(|failure| error::of_read(&failure))?;
        // The digest covers the checksums. Without those, only the status can vouch for the bytes.
        let may_differ =
            then.change_to(&now, false) != Change::None && layout.map.lacks_checksums();
        if digest != Some(layout.digest) || may_differ {
            return Err(Errno::STALE);
        }
        node.set_status(now);
        let part = match bytes {
            Bytes::Index => return Ok((Handle::Index(layout), OpenMode::Immutable)),
            Bytes::Plain => Extent::whole(&layout),
            Bytes::Part(number) => {
                let list = self.parts(&opened, &layout)?;
                list.parts.get(number as usize).ok_or(Errno::STALE)?.clone()
            }
        };
        if part.size() != node.size {
            return Err(Errno::STALE);
        }
        let mode = match layout.lost_tail() {
            Some(_) => OpenMode::Direct,
            None => OpenMode::Immutable,
        };
        let handle = Handle::Decoded {
            pattern: ReadPattern::new(part.body.end),
            file: self
                .client
                .indexed(&opened)
                .map_err(self.read_failed(&layout))?,
            part,
            _entry: opened.known,
        };
        Ok((handle, mode))
    }
}
