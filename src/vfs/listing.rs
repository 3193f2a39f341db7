//! What a folder shows.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::handles::Handle;
use super::names::{self, Target, View};
use super::nodes::{Kind, Node, child_key};
use super::tree::Folder;
use super::{Caller, Result, Vfs, error};

pub type Listing = Vec<(Box<[u8]>, FileType)>;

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
    /// after it, until that returns true. Position 0 lists the source afresh; all others refer to
    /// that listing, so a folder that changes loses and repeats no entry.
    pub fn read_folder(
        &self,
        handle: u64,
        position: u64,
        caller: Caller<'_>,
        mut add: impl FnMut(u64, u64, FileType, &OsStr) -> bool,
    ) -> Result<()> {
        let handle = self.handles.get(handle)?;
        let Handle::Folder(node, snapshot) = &*handle else {
            return Err(Errno::NOTDIR);
        };
        let kept = snapshot.lock().clone().filter(|_| position > 0);
        let listing = match kept {
            Some(listing) => listing,
            None => Arc::new(self.list(node, caller)?),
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

    fn list(&self, node: &Node, caller: Caller<'_>) -> Result<Listing> {
        let folder = self.folder_behind(node)?;
        let dots = [&b"."[..], b".."].map(|name| (name.into(), FileType::Directory));
        let mut listing = Listing::from(dots);
        if node.kind == Kind::Splits {
            let (_, source) = self.indexed(&folder, &node.name, caller)?;
            let count = self.indexer.splits(&source.content)?.len();
            let names = (0..count).map(|n| names::part_name(node.name.as_bytes(), n, count));
            listing.extend(names.map(|name| (name.into(), FileType::RegularFile)));
        } else {
            listing.extend(self.list_mirror(&folder)?);
        }
        Ok(listing)
    }

    fn list_mirror(&self, folder: &Folder) -> Result<Listing> {
        let views = self.config.views;
        let mut real = folder.entries().map_err(error::of_io)?;
        real.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let warn = |name: &[u8], message: &str| {
            let path = folder.full_path(OsStr::from_bytes(name));
            self.indexer.reports.warn(&path, message);
        };

        let mut sources = Vec::new();
        let mut candidates: Vec<Box<[u8]>> = Vec::with_capacity(real.len());
        for (name, kind) in &real {
            candidates.push(name.clone());
            match kind {
                _ if !names::is_source_name(name) => {}
                FileType::RegularFile => sources.push(name.clone()),
                FileType::Symlink if self.config.allow_other => {
                    warn(name, "a symlink gets no views under --allow-other");
                }
                _ => {}
            }
        }
        for source in &sources {
            for name in names::view_names(source, views) {
                match names::is_valid(&name) {
                    true => candidates.push(name.into()),
                    false => warn(
                        source,
                        "a view is left out: its name would be invalid or pass 255 bytes",
                    ),
                }
            }
        }
        candidates.sort_unstable();
        candidates.dedup();

        let probe = |name: &[u8]| -> Result<Option<FileType>> {
            let position = real.binary_search_by(|entry| (*entry.0).cmp(name));
            Ok(position.ok().map(|at| real[at].1))
        };
        let mut listing = Vec::with_capacity(candidates.len());
        for name in candidates {
            let kind = names::resolve(&name, views, probe)?.map(|target| match target {
                Target::Real(kind) => kind,
                Target::View(View::Splits, _) => FileType::Directory,
                Target::View(..) => FileType::RegularFile,
            });
            listing.extend(kind.map(|kind| (name, kind)));
        }
        if views.index || views.plain || views.splits || self.config.write_index {
            self.backlog.enqueue(&folder.path, sources);
        }
        Ok(listing)
    }
}
