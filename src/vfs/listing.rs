//! What a folder shows.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::folders::OpenFolder;
use super::handles::{Handle, Listing};
use super::nodes::{Kind, Node, child_key};
use super::{Result, Vfs};
use crate::tree::{Target, names};

impl Vfs {
    pub fn open_folder(&self, inode: u64) -> Result<u64> {
        let node = self.nodes.get(inode)?;
        if !self.config.allow_other {
            self.check_access(inode, rustix::fs::Access::READ_OK)?;
        }
        Ok(self
            .handles
            .add(Handle::Folder(node, parking_lot::Mutex::default())))
    }

    /// Gives entries from `position` on to `add`, with each one's inode number and the position
    /// after it, until that returns true. Position 0 lists the folder afresh; all others refer to
    /// that listing, so a folder that changes loses and repeats no entry.
    pub fn read_folder(
        &self,
        handle: u64,
        position: u64,
        mut add: impl FnMut(u64, u64, FileType, &OsStr) -> bool,
    ) -> Result<()> {
        let handle = self.handles.get(handle)?;
        let Handle::Folder(node, snapshot) = &*handle else {
            return Err(Errno::NOTDIR);
        };
        let kept = snapshot.lock().clone().filter(|_| position > 0);
        let listing = match kept {
            Some(listing) => listing,
            None => Arc::new(self.list(node)?),
        };
        *snapshot.lock() = Some(Arc::clone(&listing));

        for (at, (name, kind)) in listing.iter().enumerate().skip(position as usize) {
            let key = match &**name {
                b"." => node.key,
                b".." => node.parent_key(),
                name => child_key(node.key, name),
            };
            let inode = self.nodes.current_inode(key);
            if add(inode, at as u64 + 1, *kind, OsStr::from_bytes(name)) {
                break;
            }
        }
        Ok(())
    }

    fn list(&self, node: &Node) -> Result<Listing> {
        let folder = self.folder_behind(node)?;
        let dots = [&b"."[..], b".."].map(|name| (name.into(), FileType::Directory));
        let mut listing = Listing::from(dots);
        if node.kind == Kind::Splits {
            let content = self.content(&folder, &self.open_source(&folder, &node.name)?)?;
            let count = self.split_count(&content)?;
            let names = (0..count).map(|n| names::part_name(node.name.as_bytes(), n, count));
            listing.extend(names.map(|name| (name.into(), FileType::RegularFile)));
        } else {
            listing.extend(self.list_mirror(&folder)?);
        }
        Ok(listing)
    }

    fn list_mirror(
        &self,
        folder: &OpenFolder<'_>,
    ) -> Result<impl Iterator<Item = (Box<[u8]>, FileType)>> {
        let warn = |name: &[u8], message: &str| {
            let path = folder.storage.address().join(OsStr::from_bytes(name));
            self.reports.warn(&path, message);
        };
        let shown = self.namespace.list(&*folder.storage, &warn);
        let shown = shown.map_err(folder.failed("".as_ref()))?;
        for (name, target) in shown.names.iter().filter(|_| self.config.allow_other) {
            if *target == Target::Real(FileType::Symlink) && names::is_source_name(name) {
                warn(name, "a symlink gets no views under --allow-other");
            }
        }
        let views = self.config.views;
        let needs_tables = views.index || views.plain || views.splits;
        // Nobody should pay for a listing with the scans of all its files.
        if self.config.write_index || needs_tables && !folder.storage.profile().is_metered {
            self.backlog.enqueue(&folder.path, shown.sources);
        }
        Ok(shown
            .names
            .into_iter()
            .map(|(name, target)| (name, target.file_type())))
    }
}
