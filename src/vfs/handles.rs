//! Opening and reading files.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use rustix::io::Errno;

use super::attr::check_identity;
use super::catalog::Entry;
use super::listing::Listing;
use super::nodes::{Bytes, Kind, Node};
use super::retries::Pinned;
use super::{Caller, Result, Vfs, error};
use crate::index::hadoop;
use crate::read::{Content, Pace, Pieces, Source};
use crate::split::Part;
use crate::sys::Status;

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

/// How the kernel should read a file that was opened.
pub enum OpenMode {
    /// The bytes of the inode never change.
    Immutable,
    /// Without the page cache, whose pages are all good or all bad.
    Direct,
    /// The same bytes as this file, whatever becomes of it.
    Mirror(Arc<File>),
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
        Ok((Handle::Real(Arc::clone(&file)), OpenMode::Mirror(file)))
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
