//! Open files and folders, and reading from the files.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use rustix::io::Errno;

use super::catalog::Entry;
use super::listing::Listing;
use super::nodes::Node;
use super::{Result, Vfs, error};
use crate::index::hadoop;
use crate::read::{Content, Pace, Pieces, Source};
use crate::split::Part;

pub enum Handle {
    Folder(Arc<Node>, Mutex<Option<Arc<Listing>>>),
    Real(Arc<File>),
    Index(Arc<Content>),
    Decoded {
        source: Arc<Source>,
        part: Part,
        pace: Pace,
        /// Keeps the table in the catalog, for the next to open the file.
        _entry: Arc<Entry>,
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

    pub fn len(&self) -> usize {
        self.open.read().len()
    }
}

impl Vfs {
    pub fn close(&self, handle: u64) {
        let closed = self.handles.open.write().remove(&handle);
        drop(closed);
    }

    /// With `may_be_short`, the good bytes before a fault are a success, and the next read fails.
    /// Without it they would pass for the end of the file.
    pub fn read(&self, handle: u64, offset: u64, len: u32, may_be_short: bool) -> Result<Pieces> {
        match &*self.handles.get(handle)? {
            Handle::Folder(..) => Err(Errno::ISDIR),
            Handle::Real(file) => read_real(file, offset, len).map(Pieces::from),
            Handle::Index(content) => {
                let range = offset..offset.saturating_add(len.into());
                Ok(hadoop::encode_range(&content.table, range).into())
            }
            Handle::Decoded {
                source, part, pace, ..
            } => {
                let mut pieces = Pieces::default();
                let mut ranges = part.locate(offset, len.into()).into_iter();
                let engine = &self.indexer.engine;
                match ranges.try_for_each(|range| engine.read(source, pace, range, &mut pieces)) {
                    Err(_) if may_be_short && !pieces.is_empty() => Ok(pieces),
                    Err(error) => Err(self.indexer.read_failed(&source.content, &error)),
                    Ok(()) => Ok(pieces),
                }
            }
        }
    }
}

/// Reads on after a short read, since the kernel takes a short reply for the end of the file.
fn read_real(file: &File, offset: u64, len: u32) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    let mut filled = 0;
    while filled < bytes.len() {
        match file.read_at(&mut bytes[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error::of_io(error)),
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}
