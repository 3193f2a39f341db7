//! What a folder shows.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_core::names;
use lzofs_storage::is_valid_name;
use lzofs_table::Target;
use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::folders::OpenFolder;
use super::handles::{Handle, Listing};
use super::lookup::Purpose;
use super::nodes::{Kind, Node, child_key};
use super::{Attr, Result, Vfs};

/// These say that the caller has left, or that the folder is gone or is another by now.
const PASSED_ON: [Errno; 3] = [Errno::INTR, Errno::NOENT, Errno::STALE];

impl Vfs {
    pub fn open_folder(&self, inode: u64) -> Result<u64> {
        let node = self.nodes.get(inode)?;
        if !self.config.allow_other && !self.config.is_table {
            self.check_access(inode, rustix::fs::Access::READ_OK)?;
        }
        // Java takes a failed `readdir` for the end of the folder, and only a failed open for an error.
        let is_listed_now = self.config.is_table
            || self.root.profile().is_metered
            || matches!(node.kind, Kind::Splits);
        let snapshot = is_listed_now
            .then(|| self.list(&node))
            .transpose()?
            .map(|listing| (listing.into(), false));
        Ok(self.handles.add(Handle::Folder(node, Mutex::new(snapshot))))
    }

    /// Gives entries from `position` on to `add`, with each one's inode number and the position
    /// after it, until that returns true. A rewind lists the folder afresh; other positions refer to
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
        let kept = snapshot
            .lock()
            .clone()
            .filter(|(_, was_read)| position > 0 || !was_read);
        let listing = match kept {
            Some((listing, _)) => listing,
            None => Arc::new(self.list(node)?),
        };
        *snapshot.lock() = Some((Arc::clone(&listing), true));

        let entry = |at: u64| Some((at, listing.get(at as usize)?));
        for (at, (name, kind)) in (position..u64::MAX).map_while(entry) {
            let key = match name {
                b"." => node.key,
                b".." => node.parent_key(),
                name => child_key(node.key, name),
            };
            let inode = self.nodes.current_inode(key);
            if add(inode, at + 1, kind, OsStr::from_bytes(name)) {
                break;
            }
        }
        let failure = listing.failure.filter(|_| entry(position).is_none());
        failure.map_or(Ok(()), Err)
    }

    /// Looks up entries of an open folder where that takes no waiting. Each success counts as one
    /// lookup, for `forget`.
    pub fn describer(&self, handle: u64) -> Result<impl Fn(&OsStr) -> Option<Attr>> {
        let Handle::Folder(node, _) = &*self.handles.get(handle)? else {
            return Err(Errno::NOTDIR);
        };
        let (node, folder) = (Arc::clone(node), self.folder_behind(node)?);
        Ok(move |name: &OsStr| {
            let is_entry = is_valid_name(name.as_bytes());
            is_entry.then(|| self.enter(&node, &folder, name, Purpose::Listing).ok())?
        })
    }

    fn list(&self, node: &Node) -> Result<Listing> {
        let folder = self.folder_behind(node)?;
        let mut listing = Listing::default();
        listing.push(b".", FileType::Directory);
        listing.push(b"..", FileType::Directory);
        if let Kind::Splits = node.kind {
            let known = self.known_layout(&folder, &node.name, folder.status(&node.name)?)?;
            let layout = match known {
                Some(layout) => layout,
                None => self.layout(&folder, &self.open_source(&folder, &node.name)?)?,
            };
            let count = self.split_count(&layout)?;
            for number in 0..count {
                let name = names::part_name(node.name.as_bytes(), number, count);
                listing.push(&name, FileType::RegularFile);
            }
        } else {
            match self.list_mirror(&folder, &mut listing) {
                Err(errno) if self.config.is_table && !PASSED_ON.contains(&errno) => {
                    for name in self.suffixes.placeholders() {
                        listing.push(name.as_bytes(), FileType::RegularFile);
                    }
                    listing.failure = Some(errno);
                }
                listed => listed?,
            }
            (folder.place.has_placeholders).store(listing.failure.is_some(), Relaxed);
        }
        Ok(listing)
    }

    fn list_mirror(&self, folder: &OpenFolder<'_>, listing: &mut Listing) -> Result<()> {
        let version = folder.storage.version_of_names();
        let warn = |name: &[u8], message: &str| {
            let path = folder.storage.address().join(OsStr::from_bytes(name));
            self.reports.warn(&path, message);
        };
        let shown = self.tree.list(&*folder.storage, &warn);
        let shown = shown.map_err(folder.failed("".as_ref()))?;
        for (name, target) in shown.names.iter().filter(|_| self.config.allow_other) {
            if *target == Target::Real(FileType::Symlink) && names::is_source_name(name) {
                warn(name, "a symlink gets no views under --allow-other");
            }
        }
        *folder.place.listed.lock() = version.zip(shown.listed).map(Arc::new);
        let views = self.config.views;
        let needs_maps = views.index || views.plain || views.splits;
        // Nobody should pay for a listing with the scans of all its files.
        if self.config.write_index || needs_maps && !folder.storage.profile().is_metered {
            self.backlog
                .enqueue(&folder.place.path.as_path().into(), shown.sources);
        }
        for (name, target) in shown.names {
            if self.config.is_table && target.file_type() == FileType::RegularFile {
                self.suffixes.learn_from(&name);
            }
            listing.push(&name, target.file_type());
        }
        self.tree.warn_once(&*folder.storage, &shown.remarks);
        for (name, fault) in &shown.remarks.faults {
            let path = folder.storage.address().join(name);
            self.reports.error(&path, "fault", fault);
        }
        shown
            .remarks
            .faults
            .is_empty()
            .then_some(())
            .ok_or(Errno::IO)
    }
}
