//! The tree that a mount shows: names, inodes, attributes and handles. Knows nothing of FUSE.

mod attr;
mod backlog;
mod catalog;
mod error;
mod handles;
mod indexer;
mod listing;
mod lookup;
mod names;
mod nodes;
mod open;
mod reports;
mod retries;
mod shared;
mod tree;

pub use attr::Attr;
pub use names::{Views, is_source_name};
pub use nodes::ROOT;
pub use open::OpenMode;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::io::Errno;

use self::backlog::Backlog;
use self::handles::Handles;
use self::indexer::Indexer;
use self::nodes::Nodes;
use self::retries::Retries;
use self::tree::Tree;
use crate::split::SplitPolicy;

type Result<T> = std::result::Result<T, Errno>;

pub struct Config {
    /// Both paths are canonical.
    pub source: PathBuf,
    pub mountpoint: PathBuf,
    pub views: Views,
    pub splits: SplitPolicy,
    pub allow_other: bool,
    pub allow_truncated: bool,
    pub write_index: bool,
    pub index_dir: Option<PathBuf>,
    pub cache_size: usize,
    pub threads: usize,
}

/// Who is waiting for a request.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub thread: u32,
    /// Asked now and then during a long wait.
    pub gave_up: &'a dyn Fn() -> bool,
}

pub struct Vfs {
    config: Arc<Config>,
    tree: Arc<Tree>,
    indexer: Arc<Indexer>,
    backlog: Arc<Backlog>,
    nodes: Nodes,
    handles: Handles,
    retries: Retries,
}

impl Vfs {
    /// Reads nothing from the tree but the attributes of its root.
    pub fn new(config: Config) -> io::Result<Self> {
        let config = Arc::new(config);
        let tree = Arc::new(Tree::new(Arc::clone(&config))?);
        let indexer = Arc::new(Indexer::new(Arc::clone(&config), Arc::clone(&tree)));
        Ok(Self {
            nodes: Nodes::new(tree.root_status()?),
            backlog: Backlog::new(Arc::clone(&indexer)),
            handles: Handles::default(),
            retries: Retries::default(),
            config,
            tree,
            indexer,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn forget(&self, inode: u64, lookups: u64) {
        self.nodes.forget(inode, lookups);
    }

    pub fn space(&self) -> Result<rustix::fs::StatVfs> {
        self.tree.space()
    }

    /// Lets go of what has been idle. To be called every few seconds.
    pub fn tidy(&self) {
        self.indexer.catalog.release_idle();
        self.retries.release_old();
        self.nodes.shrink();
    }

    pub fn stats(&self) -> Vec<(&'static str, u64)> {
        let count = |counter: &AtomicU64| counter.load(Relaxed);
        let Indexer {
            engine,
            catalog,
            reports,
            counters,
            ..
        } = &*self.indexer;
        let (cache_used, cache_size) = engine.cache_use();
        vec![
            ("cache_size", cache_size as u64),
            ("cache_used", cache_used as u64),
            ("cache_hits", count(&engine.counters.hits)),
            ("cache_misses", count(&engine.counters.misses)),
            ("blocks_decoded", count(&engine.counters.blocks_decoded)),
            ("bytes_decoded", count(&engine.counters.bytes_decoded)),
            (
                "files_indexed",
                count(&counters.scanned) + count(&counters.loaded),
            ),
            ("files_scanned", count(&counters.scanned)),
            ("files_queued", self.backlog.len() as u64),
            ("tables_in_memory", catalog.len() as u64),
            ("inodes", self.nodes.len() as u64),
            ("open_handles", self.handles.len() as u64),
            ("errors", count(&reports.errors)),
        ]
    }
}
