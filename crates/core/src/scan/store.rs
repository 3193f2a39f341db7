//! Block maps kept on disk, so that a remount scans nothing. Any of it may be deleted.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use lzofs_format::error::Result;
use lzofs_format::{BlockMap, decode_map, encode_map};
use lzofs_storage::{Folder, Location, Object, Remotes, Status, local, shown};
use tracing::warn;

const FOLDER: &str = "tables-v1";
const MAGIC: &[u8] = b"lzofs table 1\n";
/// More than the longest block map takes.
const MAX_ENTRY: u64 = 256 << 20;
const EDGE_LEN: u64 = 4096;

pub struct Store {
    /// A local one is private to the user and bounded. One at a URL is shared, and not pruned.
    location: Location,
    remotes: Arc<Remotes>,
    max_bytes: u64,
    written_since_pruning: AtomicU64,
    complained: Once,
}

impl Store {
    pub fn new(location: Location, remotes: Arc<Remotes>, max_bytes: u64) -> Self {
        Self {
            location,
            remotes,
            max_bytes,
            written_since_pruning: AtomicU64::new(max_bytes),
            complained: Once::new(),
        }
    }

    /// Whether a scan cost money or time, or has so many reads that it would on a cold disk.
    pub fn is_worth_keeping(source: &dyn Object, map: &BlockMap, took: Duration) -> bool {
        source.profile().is_metered
            || map.block_count() >= 256
            || map.block_count() >= 4 && took.as_millis() >= 10
    }

    pub fn load(&self, path: &Path, source: &dyn Object) -> Option<BlockMap> {
        let entry = self.folder(false).ok()?.open(&entry_name(path)).ok()?;
        let bytes = entry.bytes_at(0, MAX_ENTRY).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let map = decode_map(body.strip_prefix(&*key(path, source).ok()?)?)?;
        if let Some(file) = entry.as_file() {
            // Pruning goes by this time. A read-only store still serves its block maps.
            let _ = file.set_modified(SystemTime::now());
        }
        (map.file_size == source.status().size()).then_some(map)
    }

    /// A store that cannot be written costs only time, so a failure is one log line.
    pub fn save(&self, path: &Path, source: &dyn Object, map: &BlockMap) {
        if let Err(error) = self.try_save(path, source, map) {
            self.complained.call_once(|| {
                let folder = self.location.name().join(FOLDER);
                warn!("cannot keep block maps in {}: {error}", shown(&folder));
            });
        }
    }

    fn try_save(&self, path: &Path, source: &dyn Object, map: &BlockMap) -> Result<()> {
        let mut bytes = key(path, source)?;
        encode_map(map, &mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());

        let folder = self.folder(true)?;
        let mut entry = folder.put(&entry_name(path), None)?;
        entry.write_all(&bytes)?;
        entry.finish(true)?;

        // Pruning lists the folder, so it runs once per sixteenth of the limit.
        let written = &self.written_since_pruning;
        let cost = disk_cost(bytes.len() as u64);
        if written.fetch_add(cost, Ordering::Relaxed) + cost >= self.max_bytes / 16
            && !folder.profile().is_metered
        {
            written.store(0, Ordering::Relaxed);
            self.prune(&*folder)?;
        }
        Ok(())
    }

    fn folder(&self, may_create: bool) -> Result<Arc<dyn Folder>> {
        match &self.location {
            Location::Path(path) => local::private_folder(&path.join(FOLDER), may_create),
            Location::Url(url) => self.remotes.sites()?.folder(url)?.folder(FOLDER.as_ref()),
        }
    }

    /// Removes the least recently used entries, leaving room for the writes until the next time.
    fn prune(&self, folder: &dyn Folder) -> Result<()> {
        let mut entries = Vec::new();
        for entry in folder.list()? {
            if let Some(status) = folder.stat(&entry.name)?.filter(Status::is_file) {
                entries.push((status.version.mtime, disk_cost(status.size()), entry.name));
            }
        }
        entries.sort_unstable();
        let mut total: u64 = entries.iter().map(|entry| entry.1).sum();
        for (_, cost, name) in entries {
            if total <= self.max_bytes - self.max_bytes / 16 {
                break;
            }
            folder.remove(&name)?;
            total -= cost;
        }
        Ok(())
    }
}

fn disk_cost(len: u64) -> u64 {
    len.next_multiple_of(4096)
}

/// One entry per path, so that a new version replaces the old. The key settles collisions.
fn entry_name(path: &Path) -> OsString {
    let path = path.as_os_str().as_bytes();
    let (crc, adler) = (crc32fast::hash(path), simd_adler32::adler32(&path));
    format!("{crc:08x}{adler:08x}").into()
}

/// What an entry must start with. Device and inode numbers do not survive a remount.
fn key(path: &Path, source: &dyn Object) -> Result<Vec<u8>> {
    let version = source.status().version;
    let path = path.as_os_str().as_bytes();
    let mut key = MAGIC.to_vec();
    key.extend((path.len() as u64).to_le_bytes());
    key.extend(path);
    key.extend(version.size.to_le_bytes());
    for (seconds, nanoseconds) in [version.mtime, version.ctime] {
        key.extend(seconds.to_le_bytes());
        key.extend(nanoseconds.to_le_bytes());
    }
    // A remote file's identity comes from its tag, which saves reading anything.
    if source.profile().is_metered {
        key.extend(version.identity.0.to_le_bytes());
        key.extend(version.identity.1.to_le_bytes());
        return Ok(key);
    }
    for offset in [0, version.size.saturating_sub(EDGE_LEN)] {
        key.extend(crc32fast::hash(&source.bytes_at(offset, EDGE_LEN)?).to_le_bytes());
    }
    Ok(key)
}
