//! Getting a file's block map: from memory, from the store, or by a scan.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use lzofs_format::cuts::compressed_ranges;
use lzofs_format::error::{Error, Result};
use lzofs_format::{BlockMap, Container};
use lzofs_storage::{Connect, Folder, Location, Object, RemoteOptions, Remotes, Version};
use lzofs_threads::Pool;

use super::catalog::{Catalog, Known};
use crate::crc::{self, Sums};
use crate::read::stream::{CrcCheck, Downloads};
use crate::read::{Engine, IndexedFile, Layout, MeteredFile};
use crate::scan::{self, Scheduler, Store};
use crate::split::{PartList, SplitRules};

/// A cached file this small takes less to scan than to hand to another thread.
const SCAN_IN_PLACE: u64 = 64 << 10;
const MAX_AWAITED_JOBS: usize = 256;

#[derive(Clone, Debug)]
pub struct Settings {
    pub cache_size: usize,
    pub threads: usize,
    pub index_dir: Option<Location>,
    /// Whether a block map in the store may stand in for a scan.
    pub trusts_store: bool,
    /// Whether a file whose size someone waits for is likely to be read next, as in a mount.
    pub expects_reads: bool,
    pub allow_truncated: bool,
    pub ignore_crc: bool,
    pub remote: RemoteOptions,
    /// `None` in a build without remote storage.
    pub connect: Option<Connect>,
}

impl Settings {
    /// For reading straight through, where the cache holds little but what is read ahead.
    pub fn for_threads(threads: usize) -> Self {
        Self {
            cache_size: (64 << 20).max(threads.saturating_mul(8 << 20)),
            threads,
            index_dir: None,
            trusts_store: true,
            expects_reads: false,
            allow_truncated: false,
            ignore_crc: false,
            remote: RemoteOptions::default(),
            connect: None,
        }
    }

    /// `lzofs` under the user's cache folder.
    pub fn default_index_dir() -> Option<Location> {
        let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let cache = cache.filter(|dir| dir.is_absolute());
        let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
        Some(Location::Path(cache.join("lzofs")))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::for_threads(lzofs_threads::cores())
    }
}

/// A file that is open, with what is known about its version. Opening reads none of it.
#[derive(Clone)]
pub struct Source {
    pub object: Arc<dyn Object>,
    pub entry: Arc<Known>,
    pub folder: Arc<dyn Folder>,
    /// The folder's address and the name.
    pub path: PathBuf,
}

impl Source {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Counters {
    pub scanned: AtomicU64,
    pub loaded: AtomicU64,
}

/// Hears of each block map, or of the failure to get it, before any reader does.
type Observer = Box<dyn Fn(&Source, &Result<Layout>) + Send + Sync>;

/// Its threads do not survive a `fork`: a child needs a library of its own.
pub struct Client {
    pub settings: Settings,
    pub engine: Arc<Engine>,
    pub remotes: Arc<Remotes>,
    pub catalog: Arc<Catalog>,
    pub counters: Counters,
    pub observer: OnceLock<Observer>,
    pub(super) downloads: Arc<Downloads>,
    store: Option<Store>,
    scheduler: Scheduler,
    /// Work that a caller waits for runs apart from it, so that the caller can leave.
    pub(super) awaited: Pool,
}

impl Client {
    pub fn new(settings: Settings) -> Arc<Self> {
        Self::with_catalog(settings, Arc::default())
    }

    /// Shares its block maps with the like libraries of this process, so that a file is scanned once.
    pub fn sharing_maps(settings: Settings) -> Arc<Self> {
        let catalog = Catalog::of_process((settings.allow_truncated, settings.ignore_crc));
        Self::with_catalog(settings, catalog)
    }

    fn with_catalog(settings: Settings, catalog: Arc<Catalog>) -> Arc<Self> {
        let remotes = Arc::new(Remotes::new(&settings.remote, settings.connect));
        let store = |location| Store::new(location, Arc::clone(&remotes));
        Arc::new(Self {
            engine: Engine::new(settings.cache_size, settings.threads),
            store: settings.index_dir.clone().map(store),
            catalog,
            counters: Counters::default(),
            observer: OnceLock::new(),
            downloads: Downloads::new(),
            scheduler: Scheduler::default(),
            awaited: Pool::new("scan", MAX_AWAITED_JOBS),
            remotes,
            settings,
        })
    }

    pub fn open_at(&self, location: &Location) -> Result<Source> {
        let (folder, name) = location.parent(&self.remotes)?;
        self.open(&folder, &name)
    }

    pub fn open(&self, folder: &Arc<dyn Folder>, name: &OsStr) -> Result<Source> {
        let object = folder.open(name)?;
        let (path, status) = (folder.address().join(name), *object.status());
        let mut entry = self.catalog.entry(&path, status);
        if let Some(layout) = entry.layout.get()
            && self.has_other_crc(&layout, &**folder, name)?
        {
            entry = self.catalog.renew(&path, &entry);
        }
        Ok(Source {
            object: MeteredFile::wrap(object, &self.engine, Some(entry.pages)),
            folder: Arc::clone(folder),
            entry,
            path,
        })
    }

    /// The content of this version of a file if it is in memory, found without opening the file.
    pub fn known(
        &self,
        folder: &dyn Folder,
        name: &OsStr,
        version: Version,
    ) -> Result<Option<Arc<Layout>>> {
        match self.catalog.layout(&folder.address().join(name), version) {
            Some(layout) if !self.has_other_crc(&layout, folder, name)? => Ok(Some(layout)),
            _ => Ok(None),
        }
    }

    fn has_other_crc(&self, layout: &Layout, folder: &dyn Folder, name: &OsStr) -> Result<bool> {
        Ok(layout.map.lacks_checksums()
            && self.crc_version(folder, name)? != layout.crc.as_ref().map(|crc| crc.0))
    }

    /// Indexes a file that nobody waits for, unless that is done or under way.
    pub(super) fn index_in_background(&self, opened: &Source) {
        if opened.entry.layout.begin() {
            self.settle_layout(opened);
        }
    }

    pub fn check_seekable(object: &dyn Object) -> Result<()> {
        let cause = "the server ignores ranges, so the file can only be read straight through, as \
                     `lzofs cat` and `lzofs verify` do";
        let refusal = || Error::new(ErrorKind::NotSeekable, cause);
        object.profile().can_seek.then_some(()).ok_or_else(refusal)
    }

    /// Waits for the file's block map, ahead of the scans that nobody waits for.
    pub fn layout(self: &Arc<Self>, opened: &Source) -> Result<Arc<Layout>> {
        let (entry, object) = (&opened.entry, &opened.object);
        if let Some(layout) = entry.layout.get() {
            return Ok(layout);
        }
        Self::check_seekable(&**object)?;
        if self.scan_in_place(opened) {
            return entry.layout.wait();
        }
        let _hurry = self.scheduler.turn(&entry.is_awaited).hurry();
        if entry.layout.begin() {
            let (client, opened) = (Arc::clone(self), opened.clone());
            self.awaited.spawn(move || client.settle_layout(&opened));
        }
        entry.layout.wait()
    }

    /// The file's block map, if that takes no waiting.
    pub fn layout_at_hand(&self, opened: &Source) -> Option<Arc<Layout>> {
        let known = || opened.entry.layout.get();
        known().or_else(|| self.scan_in_place(opened).then(known)?)
    }

    fn scan_in_place(&self, opened: &Source) -> bool {
        let Source { entry, object, .. } = opened;
        let begun =
            object.status().size() <= SCAN_IN_PLACE && object.is_at_hand() && entry.layout.begin();
        if begun {
            self.settle_layout(opened);
        }
        begun
    }

    /// The file, ready to be read by position.
    pub fn indexed(self: &Arc<Self>, opened: &Source) -> Result<Arc<IndexedFile>> {
        let layout = self.layout(opened)?;
        let coverage = layout.crc.as_ref().and_then(|crc| crc.1.coverage);
        let open_sums = |coverage| Sums::reopened(self.open_crc(opened), coverage);
        Ok(Arc::new(IndexedFile {
            sums: coverage.map(open_sums).transpose()?,
            object: Arc::clone(&opened.object),
            layout,
        }))
    }

    pub fn parts(&self, file: &Arc<IndexedFile>, rules: SplitRules) -> Result<PartList> {
        let ranges = compressed_ranges(&file.layout.map, rules.size)?;
        PartList::build(&self.engine, file, ranges, rules)
    }

    /// Like `parts`, found once for all callers, who must pass the same rules.
    pub fn kept_parts(
        self: &Arc<Self>,
        opened: &Source,
        rules: SplitRules,
    ) -> Result<Arc<PartList>> {
        if let Some(parts) = opened.entry.parts.get() {
            return Ok(parts);
        }
        let file = self.indexed(opened)?;
        if opened.entry.parts.begin() {
            // One part of plain lines takes no decoding to find.
            let ranges = compressed_ranges(&file.layout.map, rules.size);
            let in_place = !rules.needs_context() && ranges.is_ok_and(|ranges| ranges.len() == 1);
            let (client, entry) = (Arc::clone(self), Arc::clone(&opened.entry));
            let find = move || {
                entry.parts.settle(|| {
                    let list = client.parts(&file, rules)?;
                    let bytes = size_of_val(&list.parts[..]);
                    client.catalog.charge(&file.layout.path, &entry, bytes);
                    Ok(list)
                });
            };
            match in_place {
                true => find(),
                false => self.awaited.spawn(find),
            }
        }
        opened.entry.parts.wait()
    }

    fn crc_version(&self, folder: &dyn Folder, name: &OsStr) -> Result<Option<Version>> {
        match self.settings.ignore_crc {
            true => Ok(None),
            false => Ok(crc::find(folder, name)?.map(|status| status.version)),
        }
    }

    fn open_crc(&self, opened: &Source) -> Result<Arc<dyn Object>> {
        let crc = opened.folder.open(&crc::name_for(opened.name()))?;
        Ok(MeteredFile::wrap(crc, &self.engine, None))
    }

    /// The `.crc` of a file that lacks checksums.
    pub(super) fn crc_of(
        &self,
        opened: &Source,
        container: Container,
    ) -> Result<Option<(Version, CrcCheck)>> {
        let (folder, file) = (&*opened.folder, Arc::clone(&opened.object));
        let Some(version) = self.crc_version(folder, opened.name())? else {
            return Ok(None);
        };
        let (verdict, sums) = crc::judge(self.open_crc(opened), &*file, container)?;
        Ok(Some((
            version,
            CrcCheck {
                verdict,
                sums,
                file,
            },
        )))
    }

    fn settle_layout(&self, opened: &Source) {
        opened.entry.layout.settle(|| {
            let layout = self.build_layout(opened);
            if let Some(observer) = self.observer.get() {
                observer(opened, &layout);
            }
            layout
        });
    }

    fn build_layout(&self, opened: &Source) -> Result<Layout> {
        let mut map = self.map(opened)?;
        self.catalog
            .charge(&opened.path, &opened.entry, map.heap_bytes());
        let mut crc = None;
        let container = map.container().unwrap_or(Container::Hadoop);
        if map.lacks_checksums()
            && let Some((version, check)) = self.crc_of(opened, container)?
        {
            if let Some(sums) = check.sums {
                map.ending = sums.ending(&*check.file, map.blocks_end(), map.ending.clone())?;
            }
            crc = Some((version, check.verdict));
        }
        let (path, allow_truncated) = (opened.path.clone(), self.settings.allow_truncated);
        Ok(Layout::new(
            path,
            &*opened.object,
            map,
            crc,
            allow_truncated,
        ))
    }

    fn map(&self, opened: &Source) -> Result<BlockMap> {
        let (entry, path, file) = (&opened.entry, &opened.path, &*opened.object);
        let earlier = entry.earlier.lock().take();
        let store = self.store.as_ref();
        if let Some(store) = store.filter(|_| self.settings.trusts_store && !entry.needs_full_scan)
            && let Some(map) = store.load(path, file)
        {
            self.counters.loaded.fetch_add(1, Relaxed);
            return Ok(map);
        }
        if self.settings.expects_reads && entry.is_awaited.load(Relaxed) {
            file.expect_whole_read();
        }
        let earlier = earlier.and_then(|earlier| earlier.layout.wait().ok());
        let earlier = earlier.filter(|layout| !layout.is_outdated());
        let (started, turn) = (Instant::now(), self.scheduler.turn(&entry.is_awaited));
        let map = scan::scan(file, earlier.as_ref().map(|layout| &layout.map), turn)?;
        self.counters.scanned.fetch_add(1, Relaxed);
        // A file that is still being written would rewrite its entry at each look.
        let is_growing = earlier.is_some() && map.ending.damage().is_some();
        if let Some(store) = store
            && (entry.needs_full_scan
                || !is_growing && Store::is_worth_keeping(file, &map, started.elapsed()))
        {
            store.save(path, file, &map);
        }
        Ok(map)
    }
}
