//! Open files and folders.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lzofs_core::client::Known;
use lzofs_core::read::{IndexedFile, Layout, ReadPattern};
use lzofs_core::split::Extent;
use lzofs_storage::{FileType, Object};
use parking_lot::{Mutex, RwLock};
use rustix::io::Errno;

use super::Result;
use super::nodes::Node;

/// The entries of a folder, in two allocations however many they are.
#[derive(Default)]
pub struct Listing {
    names: Vec<u8>,
    /// Where each name ends.
    entries: Vec<(usize, FileType)>,
    /// Given after the last entry, in place of the end.
    pub failure: Option<Errno>,
}

impl Listing {
    pub fn push(&mut self, name: &[u8], file_type: FileType) {
        self.names.extend_from_slice(name);
        self.entries.push((self.names.len(), file_type));
    }

    pub fn get(&self, at: usize) -> Option<(&[u8], FileType)> {
        let (end, file_type) = *self.entries.get(at)?;
        let start = at.checked_sub(1).map_or(0, |before| self.entries[before].0);
        Some((&self.names[start..end], file_type))
    }
}

pub enum Handle {
    /// With its listing, and whether any of that has been read.
    Folder(Arc<Node>, Mutex<Option<(Arc<Listing>, bool)>>),
    Real(Arc<Node>, Arc<dyn Object>),
    Index(Arc<Layout>),
    Decoded {
        file: Arc<IndexedFile>,
        part: Extent,
        pattern: ReadPattern,
        /// Keeps the block map in the catalog, for the next to open the file.
        _entry: Arc<Known>,
    },
}

#[derive(Default)]
pub struct Handles {
    open: RwLock<HashMap<u64, Arc<Handle>>>,
    last_id: AtomicU64,
}

impl Handles {
    pub fn add(&self, handle: Handle) -> u64 {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        self.open.write().insert(id, Arc::new(handle));
        id
    }

    pub fn get(&self, id: u64) -> Result<Arc<Handle>> {
        self.open.read().get(&id).cloned().ok_or(Errno::BADF)
    }

    /// The caller drops it, outside the lock: closing a file can wait on the network.
    pub fn remove(&self, id: u64) -> Option<Arc<Handle>> {
        self.open.write().remove(&id)
    }

    pub fn len(&self) -> usize {
        self.open.read().len()
    }
}
