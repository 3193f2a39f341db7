//! Getting a source's block table and parts: from memory, from the store, or by a scan.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use rustix::io::{Errno, ReadWriteFlags, preadv2};

use super::catalog::{Catalog, Entry};
use super::reports::Reports;
use super::tree::{Folder, Tree};
use super::{Caller, Config, Result, error};
use crate::index::hadoop::{self, Existing};
use crate::index::{self, Store, Table};
use crate::read::{Content, Engine, ReadError, Source};
use crate::split::{self, CompressedRange, Plan};
use crate::storage::Status;
use crate::sys::Pool;

/// A cached file this small takes less to scan than to hand to another thread.
const SCAN_IN_PLACE: u64 = 64 << 10;
const MAX_AWAITED_JOBS: usize = 256;

/// A source that is open, with what is known about its version.
#[derive(Clone)]
pub struct Opened {
    pub file: Arc<File>,
    pub entry: Arc<Entry>,
    path: PathBuf,
    folder: Folder,
}

#[derive(Default)]
pub struct Counters {
    pub scanned: AtomicU64,
    pub loaded: AtomicU64,
}

pub struct Indexer {
    pub engine: Arc<Engine>,
    pub catalog: Catalog,
    pub reports: Reports,
    pub counters: Counters,
    config: Arc<Config>,
    tree: Arc<Tree>,
    store: Option<Store>,
    /// Work that a caller waits for runs apart from it, so that the caller can leave.
    awaited: Pool,
}

impl Indexer {
    pub fn new(config: Arc<Config>, tree: Arc<Tree>) -> Self {
        Self {
            engine: Engine::new(config.cache_size, config.threads),
            catalog: Catalog::new(),
            reports: Reports::new(),
            counters: Counters::default(),
            store: config.index_dir.as_deref().map(Store::new),
            awaited: Pool::new("scan", MAX_AWAITED_JOBS),
            config,
            tree,
        }
    }

    pub fn open(&self, folder: &Folder, name: &OsStr) -> io::Result<Opened> {
        let (file, status) = folder.open_file(name)?;
        let path = folder.full_path(name);
        Ok(Opened {
            file: Arc::new(file),
            entry: self.catalog.entry(&path, status),
            folder: folder.clone(),
            path,
        })
    }

    /// Indexes a file that nobody waits for, unless that is done or under way.
    pub fn index_in_background(&self, folder: &Arc<Path>, name: &OsStr) {
        let folder = self.tree.folder(folder);
        // Whoever needs a file that cannot be opened gets the error.
        if let Ok(opened) = folder.and_then(|folder| self.open(&folder, name))
            && opened.entry.content.begin()
        {
            self.settle_content(&opened);
        }
    }

    pub fn source(self: &Arc<Self>, opened: &Opened, caller: Caller<'_>) -> Result<Arc<Source>> {
        let entry = &opened.entry;
        if entry.content.begin() {
            if entry.status.version.size <= SCAN_IN_PLACE && is_cached(&opened.file) {
                self.settle_content(opened);
            } else {
                let (indexer, opened) = (Arc::clone(self), opened.clone());
                self.awaited.spawn(move || indexer.settle_content(&opened));
            }
        }
        Ok(Arc::new(Source {
            content: entry.content.wait(caller)?,
            file: Arc::clone(&opened.file),
        }))
    }

    /// Needs no decoding, unlike the plan.
    pub fn splits(&self, content: &Content) -> Result<Vec<CompressedRange>> {
        split::compressed_ranges(&content.table, self.config.splits.rules.size).map_err(|error| {
            self.reports.error(&content.path, "too many parts", error);
            Errno::FBIG
        })
    }

    pub fn plan(
        self: &Arc<Self>,
        entry: &Arc<Entry>,
        source: &Arc<Source>,
        caller: Caller<'_>,
    ) -> Result<Arc<Plan>> {
        if entry.plan.begin() {
            let (indexer, entry, source) =
                (Arc::clone(self), Arc::clone(entry), Arc::clone(source));
            self.awaited
                .spawn(move || entry.plan.settle(|| indexer.build_plan(&entry, &source)));
        }
        entry.plan.wait(caller)
    }

    /// Logs a failed read, once for each kind of failure and version of a file.
    pub fn read_failed(&self, content: &Content, error: &ReadError) -> Errno {
        let Content { path, status, .. } = content;
        match error {
            // Files that are still being written would otherwise get a line for each version.
            ReadError::Damaged(damage) if content.table.ending.damage() == Some(damage) => {
                let topic = (status.version.identity, damage.outcome.name());
                self.reports.error(path, topic, error);
            }
            _ => {
                let topic = (status.version, std::mem::discriminant(error));
                self.reports.error(path, topic, error);
            }
        }
        error::of_read(error)
    }

    fn build_plan(&self, entry: &Entry, source: &Arc<Source>) -> Result<Plan> {
        let content = &source.content;
        let rules = self.config.splits.rules_for(&content.path);
        let plan = Plan::build(&self.engine, source, self.splits(content)?, rules)
            .map_err(|error| self.read_failed(content, &error))?;
        for warning in &plan.warnings {
            self.reports.warn(&content.path, warning);
        }
        self.catalog
            .charge(&content.path, entry, size_of_val(&plan.parts[..]));
        Ok(plan)
    }

    fn settle_content(&self, opened: &Opened) {
        let Opened { entry, path, .. } = opened;
        entry.content.settle(|| {
            let table = self.table(opened).map_err(|error| {
                let error = ReadError::from(error);
                let errno = error::of_read(&error);
                if errno != Errno::STALE {
                    let message = format!("cannot be indexed: {error}");
                    self.reports.error(path, entry.status.version, message);
                }
                errno
            })?;
            self.catalog.charge(path, entry, table.heap_bytes());
            for warning in table.warnings() {
                self.reports.warn(path, &warning);
            }
            if self.config.write_index
                && let Err(error) = write_index(opened, &table)
            {
                self.reports
                    .error(path, "index", format!("cannot write its index: {error}"));
            }
            let content = Content::new(
                path.clone(),
                entry.status,
                table,
                self.config.allow_truncated,
            );
            if let Some(damage) = content.table.ending.damage() {
                self.read_failed(&content, &damage.clone().into());
            }
            Ok(content)
        });
    }

    fn table(&self, opened: &Opened) -> io::Result<Table> {
        let Opened { entry, path, .. } = opened;
        let (file, version) = (&*opened.file, entry.status.version);
        let earlier = entry.earlier.lock().take();
        if let Some(store) = &self.store
            && !entry.needs_full_scan
            && let Some(table) = store.load(path, version, file)
        {
            self.counters.loaded.fetch_add(1, Relaxed);
            return Ok(table);
        }
        let patient = Caller {
            thread: 0,
            gave_up: &|| false,
        };
        let earlier = earlier.and_then(|earlier| earlier.content.wait(patient).ok());
        let earlier = earlier.filter(|content| !content.is_outdated());
        let started = Instant::now();
        let table = index::scan_file(file, version, earlier.as_ref().map(|c| &c.table))?;
        self.counters.scanned.fetch_add(1, Relaxed);
        // A file that is still being written would rewrite its entry at each look.
        let is_growing = earlier.is_some() && table.ending.damage().is_some();
        if let Some(store) = &self.store
            && (entry.needs_full_scan
                || !is_growing && Store::is_worth_keeping(&table, started.elapsed()))
        {
            store.save(path, version, file, &table);
        }
        Ok(table)
    }
}

fn is_cached(file: &File) -> bool {
    preadv2(
        file,
        &mut [IoSliceMut::new(&mut [0])],
        0,
        ReadWriteFlags::NOWAIT,
    )
    .is_ok()
}

fn write_index(opened: &Opened, table: &Table) -> io::Result<()> {
    let (folder, name) = (&opened.folder, opened.path.file_name().unwrap_or_default());
    let is_current = |now: Status| now.version == opened.entry.status.version;
    if table.member_count() != 1
        || table.ending.damage().is_some()
        || !folder.status(name).is_ok_and(is_current)
    {
        return Ok(());
    }
    let index = hadoop::encode(table);
    match hadoop::compare(&folder.fd, name, &index) {
        Existing::Current => Ok(()),
        _ => hadoop::write(&folder.fd, name, &opened.entry.status, &index),
    }
}
