//! Open files that pass through. The kernel reads them by itself if it can, and wants all opens of
//! an inode to agree on that.

use std::collections::HashMap;
use std::sync::Arc;

use lzofs_storage::Version;
use parking_lot::Mutex;

struct OpenInode<T> {
    /// `None` where the kernel refused, and reads through its page cache instead.
    backing: Option<Arc<T>>,
    handles: usize,
    /// What the kernel last heard of.
    version: Version,
}

pub struct Backings<T> {
    by_inode: Mutex<HashMap<u64, OpenInode<T>>>,
}

impl<T> Backings<T> {
    pub fn new() -> Self {
        Self {
            by_inode: Mutex::default(),
        }
    }

    pub fn acquire(
        &self,
        inode: u64,
        version: Version,
        register: impl FnOnce() -> Option<T>,
    ) -> Option<Arc<T>> {
        let mut by_inode = self.by_inode.lock();
        let open = by_inode.entry(inode).or_insert_with(|| OpenInode {
            backing: register().map(Arc::new),
            handles: 0,
            version,
        });
        open.handles += 1;
        open.backing.clone()
    }

    /// Whether an open file changed in its ctime alone, for which the kernel drops no pages.
    pub fn has_stale_pages(&self, inode: u64, now: Version) -> bool {
        let mut by_inode = self.by_inode.lock();
        let cached = by_inode
            .get_mut(&inode)
            .filter(|open| open.backing.is_none());
        cached
            .map(|open| std::mem::replace(&mut open.version, now))
            .is_some_and(|then| then != now && (then.size, then.mtime) == (now.size, now.mtime))
    }

    /// Does nothing for an inode that was never acquired.
    pub fn release(&self, inode: u64) {
        let mut by_inode = self.by_inode.lock();
        if let Some(open) = by_inode.get_mut(&inode) {
            open.handles -= 1;
            let unused = (open.handles == 0).then(|| by_inode.remove(&inode));
            drop(by_inode);
            drop(unused);
        }
    }
}
