//! The tree that a mount shows: inodes, attributes and handles. Knows nothing of FUSE, or of which
//! storage it shows.

mod attr;
mod backlog;
mod error;
mod folders;
mod handles;
mod known_folder;
mod listing;
mod lookup;
mod nodes;
mod observer;
mod open;
mod placeholders;
mod read;
mod reports;
mod retries;
mod sizes_ahead;
mod sources;
#[cfg(test)]
mod tests;

pub use attr::Attr;
pub use nodes::ROOT;
pub use open::OpenMode;
pub use retries::Caller;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_core::client::{Client, Settings};
use lzofs_core::crc;
use lzofs_core::names;
use lzofs_core::split::SplitPolicy;
use lzofs_storage::local::Links;
use lzofs_storage::{Folder, Found, Location, Space};
use lzofs_table::{Selection, Tree, Views};

use self::backlog::Backlog;
use self::error::Result;
use self::handles::Handles;
use self::nodes::Nodes;
use self::reports::Reports;
use self::retries::Retries;
use self::sizes_ahead::SizesAhead;

pub struct Config {
    /// The folder, or the one file, that is shown.
    pub root: Location,
    /// Canonical.
    pub mountpoint: PathBuf,
    pub views: Views,
    pub is_table: bool,
    pub selection: Selection,
    pub splits: SplitPolicy,
    pub allow_other: bool,
    pub write_index: bool,
    pub client: Settings,
}

pub struct Vfs {
    config: Config,
    root: Arc<dyn Folder>,
    tree: Arc<Tree>,
    sizes_ahead: Arc<SizesAhead>,
    client: Arc<Client>,
    backlog: Arc<Backlog>,
    reports: Arc<Reports>,
    nodes: Nodes,
    handles: Handles,
    retries: Retries,
    suffixes: placeholders::Suffixes,
}

impl Vfs {
    /// Reads nothing from the tree but the attributes of its root.
    pub fn new(config: Config) -> lzofs_format::error::Result<Self> {
        let is_file = config.root.as_path().is_some_and(|path| path.is_file());
        let links = match config.allow_other {
            true => Links::Never,
            false => Links::Outside {
                mountpoint: config.mountpoint.as_path().into(),
                is_wanted: match config.is_table || is_file {
                    true => |_| true,
                    false => |name| names::is_source_name(crc::owner(name).unwrap_or(name)),
                },
            },
        };
        let client = Client::new(config.client.clone());
        let root = config.root.find(&client.remotes(), links)?;
        Self::over(root, client, config)
    }

    fn over(root: Found, client: Arc<Client>, config: Config) -> lzofs_format::error::Result<Self> {
        let views = (!config.is_table).then_some(config.views);
        let tree = Arc::new(Tree::new(&client, root, views, &config.selection));
        let root = Arc::clone(&tree.root);
        if let Some(name) = &tree.only {
            Client::check_seekable(&*root.open(name)?)?;
        }
        let reports = Arc::new(Reports::default());
        observer::observe(&client, Arc::clone(&reports), config.write_index);
        Ok(Self {
            nodes: Nodes::new(root.status()?),
            backlog: Backlog::new(Arc::clone(&client), Arc::clone(&root)),
            sizes_ahead: SizesAhead::new(&client, &tree),
            tree,
            handles: Handles::default(),
            retries: Retries::default(),
            suffixes: Default::default(),
            config,
            root,
            client,
            reports,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn forget(&self, inode: u64, lookups: u64) {
        self.nodes.forget(inode, lookups);
    }

    pub fn space(&self) -> Result<Space> {
        let space = self.root.space();
        space.map_err(|error| self.reports.failure(self.root.address(), &error))
    }

    /// Lets go of what has been idle. To be called every few seconds.
    pub fn tidy(&self) {
        self.client.catalog.release_idle();
        self.retries.release_old();
        self.nodes.shrink();
    }

    pub fn stats(&self) -> Vec<(&'static str, u64)> {
        let count = |counter: &AtomicU64| counter.load(Relaxed);
        let Client {
            engine,
            catalog,
            counters,
            ..
        } = &*self.client;
        let remotes = self.client.remotes();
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
            ("files_queued", self.backlog.unfinished() as u64),
            ("tables_in_memory", catalog.count() as u64),
            ("inodes", self.nodes.len() as u64),
            ("open_handles", self.handles.len() as u64),
            ("errors", count(&self.reports.errors)),
            ("remote_requests", count(&remotes.traffic.requests)),
            ("remote_bytes", count(&remotes.traffic.bytes)),
            ("remote_retries", count(&remotes.traffic.retries)),
        ]
    }
}
