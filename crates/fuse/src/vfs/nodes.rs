//! The inodes that the kernel knows.
//!
//! Each version of a view is an inode of its own, so the kernel's cached pages of two versions
//! never mix, and can be kept for as long as the inode lives.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use lzofs_storage::{Object, Status};
use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::Result;
use super::known_folder::KnownFolder;

pub const ROOT: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bytes {
    Index,
    Plain,
    Part(u32),
}

#[derive(Debug)]
pub enum Kind {
    Folder(Arc<KnownFolder>),
    Real(FileType),
    Splits,
    /// With the block map's digest; `None` if the source could not be read.
    View(Bytes, Option<u32>),
    /// A file that never opens. See [`super::placeholders`].
    Placeholder,
}

/// A big table has hundreds of thousands, so the nodes of one source share its name and status.
pub struct Node {
    /// A hash of the path in the mount.
    pub key: u64,
    /// A hash of what the node stands for. When that changes, the name gets a new node.
    pub generation: u64,
    /// Where the entry behind the node is: for a view, its source.
    pub folder: Arc<KnownFolder>,
    pub name: Arc<OsStr>,
    pub kind: Kind,
    /// The size of a view.
    pub size: u64,
    status: Mutex<Arc<Status>>,
}

impl Node {
    pub fn new(
        key: u64,
        folder: Arc<KnownFolder>,
        name: Arc<OsStr>,
        kind: Kind,
        size: u64,
        status: Status,
    ) -> Self {
        let mut hasher = DefaultHasher::new();
        match &kind {
            Kind::Folder(_) => 0.hash(&mut hasher),
            Kind::Placeholder => 4.hash(&mut hasher),
            Kind::Splits => 1.hash(&mut hasher),
            Kind::Real(file_type) => {
                (2, file_type.as_raw_mode(), status.version.identity).hash(&mut hasher)
            }
            Kind::View(bytes, digest) => (3, bytes, digest, size, status.version).hash(&mut hasher),
        }
        Self {
            key,
            generation: hasher.finish(),
            folder,
            name,
            kind,
            size,
            status: Mutex::new(status.into()),
        }
    }

    /// Of the entry behind the node, as the kernel last heard it.
    pub fn status(&self) -> Status {
        **self.status.lock()
    }

    pub fn set_status(&self, status: Status) {
        let mut known = self.status.lock();
        if **known != status {
            *known = status.into();
        }
    }

    /// Whether this node goes on to stand for what `found` describes.
    fn adopt(&self, found: &Self) -> bool {
        (self.generation, &self.name) == (found.generation, &found.name)
            && Arc::ptr_eq(&self.folder, &found.folder)
            && match (&self.kind, &found.kind) {
                (Kind::Folder(known), Kind::Folder(found)) => known.adopt(*found.checked.lock()),
                _ => true,
            }
    }

    fn share_with(&mut self, other: &Self) {
        if self.name == other.name {
            self.name = Arc::clone(&other.name);
            let (status, others) = (self.status.get_mut(), other.status.lock());
            if *status == *others {
                *status = Arc::clone(&others);
            }
        }
    }

    /// The key of a folder's `..`.
    pub fn parent_key(&self) -> u64 {
        match &self.kind {
            Kind::Folder(place) => place.parent_key,
            _ => self.folder.path.file_name().map_or(ROOT, |name| {
                child_key(self.folder.parent_key, name.as_encoded_bytes())
            }),
        }
    }

    /// The folder that holds a folder's entries.
    pub fn contents(&self) -> Result<&Arc<KnownFolder>> {
        match &self.kind {
            Kind::Folder(place) => Ok(place),
            Kind::Splits => Ok(&self.folder),
            Kind::Real(..) | Kind::View(..) | Kind::Placeholder => Err(Errno::NOTDIR),
        }
    }
}

/// Also the child's inode number unless that is taken, so numbers outlive the kernel's memory.
pub fn child_key(parent_key: u64, name: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (parent_key, name).hash(&mut hasher);
    // Some programs keep inode numbers in signed integers.
    (hasher.finish() >> 1).max(ROOT + 1)
}

#[derive(Default)]
struct State {
    /// With the number of lookups that the kernel has not yet forgotten.
    live: HashMap<u64, (Arc<Node>, u64)>,
    /// The current inode of each key whose own number an older node had.
    displaced: HashMap<u64, u64>,
    displacements: u64,
    latest: Weak<Node>,
    /// By inode. They let a deleted file that is still open keep its attributes.
    open_files: HashMap<u64, Weak<dyn Object>>,
}

impl State {
    fn current_inode(&self, key: u64) -> u64 {
        self.displaced.get(&key).copied().unwrap_or(key)
    }
}

pub struct Nodes(Mutex<State>);

impl Nodes {
    pub fn new(root_status: Status) -> Self {
        let place = Arc::new(KnownFolder::new(PathBuf::new(), ROOT, None));
        let (name, kind) = (OsStr::new(".").into(), Kind::Folder(Arc::clone(&place)));
        let root = Node::new(ROOT, place, name, kind, 0, root_status);
        Self(Mutex::new(State {
            live: HashMap::from([(ROOT, (Arc::new(root), u64::MAX / 2))]),
            ..State::default()
        }))
    }

    pub fn get(&self, inode: u64) -> Result<Arc<Node>> {
        let state = self.0.lock();
        Ok(Arc::clone(&state.live.get(&inode).ok_or(Errno::STALE)?.0))
    }

    pub fn current_inode(&self, key: u64) -> u64 {
        self.0.lock().current_inode(key)
    }

    /// Counts one lookup of `node`, and returns its inode number.
    pub fn enter(&self, mut node: Node) -> u64 {
        let mut state = self.0.lock();
        let mut inode = state.current_inode(node.key);
        if let Some((known, lookups)) = state.live.get_mut(&inode)
            && known.adopt(&node)
        {
            known.set_status(node.status());
            *lookups += 1;
            return inode;
        }
        while state.live.contains_key(&inode) {
            state.displacements += 1;
            inode = child_key(state.displacements, b"/");
            state.displaced.insert(node.key, inode);
        }
        // Listings, and those who follow them, come to a source's names one after another.
        if let Some(latest) = state.latest.upgrade() {
            node.share_with(&latest);
        }
        let node = Arc::new(node);
        state.latest = Arc::downgrade(&node);
        state.live.insert(inode, (node, 1));
        inode
    }

    pub fn open_file(&self, inode: u64) -> Option<Arc<dyn Object>> {
        self.0.lock().open_files.get(&inode)?.upgrade()
    }

    /// Returns the file that the inode has open, which is `file` unless there was one.
    pub fn keep_open_file(&self, inode: u64, file: &Arc<dyn Object>) -> Arc<dyn Object> {
        let open_files = &mut self.0.lock().open_files;
        let known = open_files.get(&inode).and_then(Weak::upgrade);
        let file = known.unwrap_or_else(|| Arc::clone(file));
        open_files.insert(inode, Arc::downgrade(&file));
        file
    }

    pub fn forget(&self, inode: u64, forgotten: u64) {
        let mut state = self.0.lock();
        let Some((node, lookups)) = state.live.get_mut(&inode) else {
            return;
        };
        *lookups = lookups.saturating_sub(forgotten);
        if *lookups == 0 {
            let key = node.key;
            state.live.remove(&inode);
            state.open_files.remove(&inode);
            if state.current_inode(key) == inode {
                state.displaced.remove(&key);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.0.lock().live.len()
    }

    pub fn shrink(&self) {
        let State {
            live, open_files, ..
        } = &mut *self.0.lock();
        live.shrink_to(2 * live.len());
        open_files.retain(|_, file| file.strong_count() > 0);
        open_files.shrink_to(2 * open_files.len());
    }
}
