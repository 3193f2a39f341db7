//! What all the files of a mount, a command or a program share: the cache, the threads, the
//! connections and the block maps. A map comes from memory, from the store, or from a scan.

mod catalog;
mod settings;

pub use catalog::Known;
pub use settings::Settings;

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use lzofs_format::cuts::compressed_ranges;
use lzofs_format::error::{Damage, Error, Result};
use lzofs_format::{BlockMap, Container, sniff};
use lzofs_storage::{Folder, Location, Object, Remotes, Status, Version};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{PerProcess, Pool};

use self::catalog::Catalog;
use crate::compression::Compression;
use crate::crc::{self, Sums};
use crate::read::stream::{CrcCheck, Decoders};
use crate::read::{CacheId, Engine, IndexedFile, Layout, PagedFile, Reading};
use crate::scan::{self, Scheduler, Store};
use crate::split::{PartList, SplitRules};

/// A cached file this small takes less to scan than to hand to another thread.
const SCAN_IN_PLACE: u64 = 64 << 10;
const MAX_AWAITED_JOBS: usize = 256;
/// Shared clients that no file uses, each with its cache.
const MAX_IDLE_CLIENTS: usize = 2;

/// A file that is open, with what is known about its version. Opening reads none of it.
#[derive(Clone)]
pub struct Source {
    /// Where bytes cost money, what is read densely through this stays in the cache.
    pub object: Arc<dyn Object>,
    /// The same file, straight from the storage.
    pub(crate) unpaged: Arc<dyn Object>,
    pub known: Arc<Known>,
    pub folder: Arc<dyn Folder>,
    /// The folder's address and the name.
    pub path: PathBuf,
    pub compression: Compression,
    /// Under which the cache keeps what is read densely through `object`.
    pub(crate) pages: CacheId,
}

impl Source {
    /// The volumes that are missing or left over, if it is a set of them.
    pub fn notes_on_volumes(&self) -> Vec<String> {
        let holes = self.unpaged.holes();
        let holes = holes.iter().map(Damage::to_string);
        holes.chain(self.unpaged.warnings()).collect()
    }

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

/// Its threads do not survive a `fork`: a child needs a client of its own.
pub struct Client {
    pub settings: Settings,
    pub engine: Arc<Engine>,
    pub catalog: Catalog,
    pub counters: Counters,
    pub observer: OnceLock<Observer>,
    pub(crate) decoders: Arc<Decoders>,
    remotes: Arc<Remotes>,
    is_shared: bool,
    store: Option<Store>,
    scheduler: Scheduler,
    /// Work that a caller waits for runs apart from it, so that the caller can leave.
    pub awaited: Pool,
}

impl Client {
    pub fn new(settings: Settings) -> Arc<Self> {
        Self::build(settings, false)
    }

    /// The client that this process uses for all files that it opens with these settings.
    pub fn shared(settings: &Settings) -> Arc<Self> {
        static CLIENTS: PerProcess<Mutex<Vec<Arc<Client>>>> = PerProcess::new();
        let mut clients = CLIENTS.get(Mutex::default).lock();
        let client = match clients
            .iter()
            .position(|client| client.settings == *settings)
        {
            Some(position) => clients.remove(position),
            None => Self::build(settings.clone(), true),
        };
        clients.insert(0, Arc::clone(&client));
        let mut room_for_idle = 0..MAX_IDLE_CLIENTS;
        clients.retain(|client| Arc::strong_count(client) > 1 || room_for_idle.next().is_some());
        client.catalog.release_idle();
        client
    }

    fn build(settings: Settings, is_shared: bool) -> Arc<Self> {
        let remotes = Arc::new(Remotes::new(&settings.remote, settings.connect));
        let store = |location| Store::new(location, Arc::clone(&remotes), settings.index_dir_size);
        Arc::new(Self {
            engine: Engine::new(settings.cache_size, settings.threads),
            store: settings.index_dir.clone().map(store),
            catalog: Catalog::default(),
            counters: Counters::default(),
            observer: OnceLock::new(),
            decoders: Decoders::new(settings.threads),
            is_shared,
            scheduler: Scheduler::default(),
            awaited: Pool::new("scan", MAX_AWAITED_JOBS),
            remotes,
            settings,
        })
    }

    /// A shared client lives as long as its process, whose next open must see a file that another
    /// has just written. So each call on it gets remotes that have kept no listing yet.
    pub fn remotes(&self) -> Arc<Remotes> {
        match self.is_shared {
            true => self.remotes.afresh().into(),
            false => Arc::clone(&self.remotes),
        }
    }

    pub fn open_at(&self, location: &Location) -> Result<Source> {
        let (folder, name) = location.to_read(&self.remotes())?;
        self.open(&folder, &name)
    }

    pub fn open(&self, folder: &Arc<dyn Folder>, name: &OsStr) -> Result<Source> {
        let object = folder.open(name)?;
        let (path, status) = (folder.address().join(name), *object.status());
        let known = self.known(&path, status, &**folder, name)?;
        Ok(Source {
            object: PagedFile::wrap(&object, &self.engine, Reading::ToScan(known.pages)),
            unpaged: object,
            folder: Arc::clone(folder),
            compression: Compression::of_name(name.as_bytes()),
            pages: known.pages,
            known,
            path,
        })
    }

    /// What the catalog has under `key` about this version of a file, unless its `.crc` has changed.
    fn known(
        &self,
        key: &Path,
        status: Status,
        folder: &dyn Folder,
        name: &OsStr,
    ) -> Result<Arc<Known>> {
        let known = self.catalog.known(key, status);
        match known.layout.get() {
            Some(layout) if self.has_other_crc(&layout, folder, name)? => {
                Ok(self.catalog.renew(key, &known))
            }
            _ => Ok(known),
        }
    }

    /// The same file as a table holds it, which may be in any [`Compression`] of text.
    ///
    /// It reads the first bytes from the storage and never from the cache, which also proves that
    /// this version is still there. If the file `is_read_from_start` next, that request is also its
    /// reader's first.
    ///
    /// The inner error names a format that holds no text.
    pub fn recognize(
        &self,
        mut source: Source,
        is_read_from_start: bool,
    ) -> Result<std::result::Result<Source, &'static str>> {
        let (status, name) = (source.known.status, source.name().to_owned());
        let mut head = vec![0; status.size().min(sniff::HEAD as u64) as usize];
        if is_read_from_start && !head.is_empty() {
            source.pages = CacheId::unique();
            source.object =
                PagedFile::wrap(&source.unpaged, &self.engine, Reading::ToScan(source.pages));
            source.object.read_densely(0, &mut head)?;
        } else {
            source.unpaged.read_at(0, &mut head)?;
        }
        source.compression = match Compression::in_table(name.as_bytes(), &head) {
            Ok(encoding) => encoding,
            Err(format) => return Ok(Err(format)),
        };
        if !matches!(source.compression, Compression::Blocks(_)) {
            // Whoever opens the same file as LZO must not get the layout of its text.
            source.known = self.known(&source.path.join("text"), status, &*source.folder, &name)?;
        }
        Ok(Ok(source))
    }

    /// The layout of this version of a file if it is in memory, found without opening the file.
    pub fn known_layout(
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
    pub fn index_in_background(&self, source: &Source) {
        if source.known.layout.begin() {
            self.settle_layout(source);
        }
    }

    pub fn check_seekable(object: &dyn Object) -> Result<()> {
        let cause = "the server ignores ranges, so the file can only be read straight through, as \
                     `lzofs cat` and `lzofs verify` do";
        let refusal = || Error::new(ErrorKind::NotSeekable, cause);
        object.profile().can_seek.then_some(()).ok_or_else(refusal)
    }

    /// Waits for the file's block map, ahead of the scans that nobody waits for.
    pub fn layout(self: &Arc<Self>, source: &Source) -> Result<Arc<Layout>> {
        let (known, object) = (&source.known, &source.object);
        if let Some(layout) = known.layout.get() {
            return Ok(layout);
        }
        Self::check_seekable(&**object)?;
        if self.scan_in_place(source) {
            return known.layout.wait();
        }
        let _hurry = self.scheduler.turn(&known.is_awaited).hurry();
        if known.layout.begin() {
            let (client, source) = (Arc::clone(self), source.clone());
            self.awaited.spawn(move || client.settle_layout(&source));
        }
        known.layout.wait()
    }

    /// The file's block map, if that takes no waiting.
    pub fn layout_at_hand(&self, source: &Source) -> Option<Arc<Layout>> {
        let known = || source.known.layout.get();
        known().or_else(|| self.scan_in_place(source).then(known)?)
    }

    fn scan_in_place(&self, source: &Source) -> bool {
        let Source { known, object, .. } = source;
        let begun =
            object.status().size() <= SCAN_IN_PLACE && object.is_at_hand() && known.layout.begin();
        if begun {
            self.settle_layout(source);
        }
        begun
    }

    /// The file, ready to be read by position.
    pub fn indexed(self: &Arc<Self>, source: &Source) -> Result<Arc<IndexedFile>> {
        let layout = self.layout(source)?;
        let coverage = layout.crc.as_ref().and_then(|crc| crc.1.coverage);
        let open_sums = |coverage| Sums::reopened(self.open_crc(source), coverage);
        Ok(Arc::new(IndexedFile {
            sums: coverage.map(open_sums).transpose()?,
            object: Arc::clone(&source.object),
            layout,
        }))
    }

    /// The file's parts under these rules, found once for all callers.
    pub fn parts(self: &Arc<Self>, source: &Source, rules: SplitRules) -> Result<Arc<PartList>> {
        let parts = source.known.parts(rules);
        if let Some(parts) = parts.get() {
            return Ok(parts);
        }
        let file = self.indexed(source)?;
        if parts.begin() {
            let ranges = compressed_ranges(&file.layout.map, rules.size);
            // One part of plain lines takes no decoding to find.
            let in_place =
                !rules.needs_context() && ranges.as_ref().is_ok_and(|all| all.len() == 1);
            let client = Arc::clone(self);
            let known = Arc::clone(&source.known);
            let parts = Arc::clone(&parts);
            let find = move || {
                parts.settle(|| {
                    let list = PartList::build(&client.engine, &file, ranges?, rules)?;
                    let bytes = size_of_val(&list.parts[..]);
                    client.catalog.charge(&file.layout.path, &known, bytes);
                    Ok(list)
                });
            };
            match in_place {
                true => find(),
                false => self.awaited.spawn(find),
            }
        }
        parts.wait()
    }

    fn crc_version(&self, folder: &dyn Folder, name: &OsStr) -> Result<Option<Version>> {
        match self.settings.ignore_crc {
            true => Ok(None),
            false => Ok(crc::find(folder, name)?.map(|status| status.version)),
        }
    }

    fn open_crc(&self, source: &Source) -> Result<Arc<dyn Object>> {
        let crc = source.folder.open(&crc::name_for(source.name()))?;
        Ok(PagedFile::wrap(&crc, &self.engine, Reading::Anywhere))
    }

    /// The `.crc` of a file that lacks checksums.
    pub(crate) fn crc_of(
        &self,
        source: &Source,
        container: Container,
    ) -> Result<Option<(Version, CrcCheck)>> {
        let (folder, file) = (&*source.folder, Arc::clone(&source.object));
        let Some(version) = self.crc_version(folder, source.name())? else {
            return Ok(None);
        };
        let (verdict, sums) = crc::judge(self.open_crc(source), &*file, container)?;
        Ok(Some((
            version,
            CrcCheck {
                verdict,
                sums,
                file,
            },
        )))
    }

    fn settle_layout(&self, source: &Source) {
        source.known.layout.settle(|| {
            let layout = self.build_layout(source);
            if let Some(observer) = self.observer.get() {
                observer(source, &layout);
            }
            layout
        });
    }

    fn build_layout(&self, source: &Source) -> Result<Layout> {
        let mut map = self.map(source)?;
        self.catalog
            .charge(&source.path, &source.known, map.heap_bytes());
        map.ending = map.ending.for_name(source.name().as_bytes());
        let mut crc = None;
        let container = map.container().unwrap_or(Container::Hadoop);
        if map.lacks_checksums()
            && let Some((version, check)) = self.crc_of(source, container)?
        {
            if let Some(sums) = check.sums {
                map.ending = sums.ending(&*check.file, map.blocks_end(), map.ending.clone())?;
            }
            crc = Some((version, check.verdict));
        }
        let (path, tolerance) = (source.path.clone(), self.settings.tolerance());
        Ok(Layout::new(path, &*source.unpaged, map, crc, tolerance))
    }

    fn map(&self, source: &Source) -> Result<BlockMap> {
        let (known, path, file) = (&source.known, &source.path, &*source.object);
        let earlier = known.earlier.lock().take();
        let store = (self.store.as_ref()).filter(|_| source.compression != Compression::Text);
        if let Some(store) = store.filter(|_| self.settings.trusts_store && !known.needs_full_scan)
            && let Some(map) = store.load(path, file)
            // A release that knew only LZO has kept Snappy and LZ4 files as unreadable.
            && (map.member_count() > 0 || source.compression == Compression::LZO)
        {
            self.counters.loaded.fetch_add(1, Relaxed);
            return scan::with_garbage_judged(file, map);
        }
        if self.settings.expects_reads && known.is_awaited.load(Relaxed) {
            file.expect_whole_read();
        }
        let earlier = earlier.and_then(|earlier| earlier.layout.wait().ok());
        let earlier = earlier.filter(|layout| !layout.is_outdated());
        let (started, turn) = (Instant::now(), self.scheduler.turn(&known.is_awaited));
        let turn = turn.sparing_bytes(known.spares_bytes.load(Relaxed));
        let map = scan::scan_from(
            &source.compression.walker(),
            file,
            earlier.as_ref().map(|layout| &layout.map),
            turn,
        )?;
        self.counters.scanned.fetch_add(1, Relaxed);
        // A file that is still being written would rewrite its entry at each look.
        let is_growing = earlier.is_some() && map.ending.damage().is_some();
        if let Some(store) = store
            && (known.needs_full_scan
                || !is_growing && Store::is_worth_keeping(file, &map, started.elapsed()))
        {
            store.save(path, file, &map);
        }
        Ok(map)
    }
}
