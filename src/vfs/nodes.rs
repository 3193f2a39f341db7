//! The inodes that the kernel knows.
//!
//! Each version of a view is an inode of its own, so the kernel's cached pages of two versions
//! never mix, and can be kept for as long as the inode lives.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::Result;
use crate::storage::{Identity, Object, Status, Version};

pub const ROOT: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bytes {
    Index,
    Plain,
    Part(usize),
}

/// What a node stands for. When this changes, the name gets a new node.
#[derive(Debug, PartialEq, Eq)]
pub enum Kind {
    /// With its own path below the root, and its identity where permissions depend on that.
    Folder(Arc<Path>, Option<Identity>),
    Real(FileType, Identity),
    Splits,
    /// With the block table's digest; `None` if the source could not be read.
    View(Bytes, Version, Option<u32>),
}

pub struct Node {
    /// A hash of the path in the mount.
    pub key: u64,
    /// Where the entry behind the node is: for a view, its source.
    pub folder: Arc<Path>,
    /// That folder's identity, where permissions depend on it.
    pub folder_identity: Option<Identity>,
    pub name: Box<OsStr>,
    pub kind: Kind,
    /// The size of a view.
    pub size: u64,
    /// As the kernel last heard it.
    pub status: Mutex<Status>,
    /// Lets a deleted file that is still open keep its attributes.
    pub open_file: Mutex<Option<Weak<dyn Object>>>,
}

impl Node {
    pub fn open_file(&self) -> Option<Arc<dyn Object>> {
        self.open_file.lock().as_ref()?.upgrade()
    }

    fn is_same_as(&self, other: &Self) -> bool {
        (&self.folder, &self.name, &self.kind, self.size)
            == (&other.folder, &other.name, &other.kind, other.size)
            && self.folder_identity == other.folder_identity
    }

    /// The key of a folder's `..`.
    pub fn parent_key(&self) -> u64 {
        let names = self.folder.iter().map(OsStr::as_encoded_bytes);
        names.fold(ROOT, child_key)
    }

    /// The path and the expected identity of the folder that holds a folder's entries.
    pub fn contents(&self) -> Result<(&Arc<Path>, Option<Identity>)> {
        match &self.kind {
            Kind::Folder(path, identity) => Ok((path, *identity)),
            Kind::Splits => Ok((&self.folder, self.folder_identity)),
            Kind::Real(..) | Kind::View(..) => Err(Errno::NOTDIR),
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
}

impl State {
    fn current_inode(&self, key: u64) -> u64 {
        self.displaced.get(&key).copied().unwrap_or(key)
    }
}

pub struct Nodes(Mutex<State>);

impl Nodes {
    pub fn new(root_status: Status) -> Self {
        let path: Arc<Path> = Path::new("").into();
        let root = Node {
            key: ROOT,
            folder: Arc::clone(&path),
            folder_identity: None,
            name: OsStr::new(".").into(),
            kind: Kind::Folder(path, None),
            size: 0,
            status: Mutex::new(root_status),
            open_file: Mutex::default(),
        };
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
    pub fn enter(&self, node: Node) -> u64 {
        let mut state = self.0.lock();
        let mut inode = state.current_inode(node.key);
        if let Some((known, lookups)) = state.live.get_mut(&inode)
            && known.is_same_as(&node)
        {
            *known.status.lock() = node.status.into_inner();
            *lookups += 1;
            return inode;
        }
        while state.live.contains_key(&inode) {
            state.displacements += 1;
            inode = child_key(state.displacements, b"/");
            state.displaced.insert(node.key, inode);
        }
        state.live.insert(inode, (Arc::new(node), 1));
        inode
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
            if state.current_inode(key) == inode {
                state.displaced.remove(&key);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.0.lock().live.len()
    }

    pub fn shrink(&self) {
        let live = &mut self.0.lock().live;
        live.shrink_to(2 * live.len());
    }
}
