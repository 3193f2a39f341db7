//! The files that the kernel reads by itself. It wants all opens of an inode to agree on one.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// With the number of open handles. `None` where the kernel refused.
type Backing<T> = (Option<Arc<T>>, usize);

pub struct Backings<T> {
    by_inode: Mutex<HashMap<u64, Backing<T>>>,
}

impl<T> Backings<T> {
    pub fn new() -> Self {
        Self {
            by_inode: Mutex::default(),
        }
    }

    pub fn acquire(&self, inode: u64, register: impl FnOnce() -> Option<T>) -> Option<Arc<T>> {
        let mut by_inode = self.by_inode.lock();
        let (backing, handles) = by_inode
            .entry(inode)
            .or_insert_with(|| (register().map(Arc::new), 0));
        *handles += 1;
        backing.clone()
    }

    /// Does nothing for an inode that was never acquired.
    pub fn release(&self, inode: u64) {
        let mut by_inode = self.by_inode.lock();
        if let Some((_, handles)) = by_inode.get_mut(&inode) {
            *handles -= 1;
            let unused = (*handles == 0).then(|| by_inode.remove(&inode));
            drop(by_inode);
            drop(unused);
        }
    }
}
