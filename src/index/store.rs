//! Block tables kept on disk, so that a remount scans nothing. Any of it may be deleted.

use std::ffi::{CString, OsString};
use std::fs::DirBuilder;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, Timespec, Timestamps};
use tracing::warn;

use super::Table;
use super::codec::{decode_table, encode_table};
use crate::storage::local::AtomicFile;
use crate::storage::{Status, Time, Version};
use crate::sys::{self, ReadAt};

const FOLDER: &str = "tables-v1";
const MAGIC: &[u8] = b"lzofs table 1\n";
const MAX_BYTES: u64 = 256 << 20;
const EDGE_LEN: u64 = 4096;

pub struct Store {
    folder: PathBuf,
    max_bytes: u64,
    written_since_pruning: AtomicU64,
    complained: Once,
}

impl Store {
    pub fn new(index_dir: &Path) -> Self {
        Self::with_limit(index_dir, MAX_BYTES)
    }

    pub(super) fn with_limit(index_dir: &Path, max_bytes: u64) -> Self {
        Self {
            folder: index_dir.join(FOLDER),
            max_bytes,
            written_since_pruning: AtomicU64::new(max_bytes),
            complained: Once::new(),
        }
    }

    /// Whether a scan was slow, or has so many reads that it would be on a cold disk.
    pub fn is_worth_keeping(table: &Table, took: Duration) -> bool {
        table.block_count() >= 256 || table.block_count() >= 4 && took.as_millis() >= 10
    }

    pub fn load(&self, path: &Path, version: Version, source: &impl ReadAt) -> Option<Table> {
        let dir = self.open_folder().ok()?;
        let (file, _) = sys::open_regular(dir, entry_name(path).as_ref(), false).ok()?;
        let mut bytes = Vec::new();
        (&file).take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let key = key(path, version, source).ok()?;
        let table = decode_table(body.strip_prefix(&*key)?)?;
        mark_as_used(&file);
        (table.file_size == version.size).then_some(table)
    }

    /// A store that cannot be written costs only time, so a failure is one log line.
    pub fn save(&self, path: &Path, version: Version, source: &impl ReadAt, table: &Table) {
        if let Err(error) = self.try_save(path, version, source, table) {
            self.complained.call_once(|| {
                warn!(
                    "cannot keep block tables in {}: {error}",
                    sys::shown(&self.folder)
                );
            });
        }
    }

    fn try_save(
        &self,
        path: &Path,
        version: Version,
        source: &impl ReadAt,
        table: &Table,
    ) -> io::Result<()> {
        let mut bytes = key(path, version, source)?;
        encode_table(table, &mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());

        let mut folders = DirBuilder::new();
        folders.recursive(true).mode(0o700).create(&self.folder)?;
        let dir = self.open_folder()?;
        let mut entry = AtomicFile::create(&dir)?;
        entry.file.write_all(&bytes)?;
        entry.replace(&entry_name(path))?;

        // Pruning lists the folder, so it runs once per sixteenth of the limit.
        let written = &self.written_since_pruning;
        let cost = disk_cost(bytes.len() as u64);
        if written.fetch_add(cost, Ordering::Relaxed) + cost >= self.max_bytes / 16 {
            written.store(0, Ordering::Relaxed);
            self.prune(&dir)?;
        }
        Ok(())
    }

    fn open_folder(&self) -> io::Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let dir = rustix::fs::open(&self.folder, flags, Mode::empty())?;
        let status = Status::of(&dir)?;
        if status.uid != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("the folder belongs to another user"));
        }
        if status.mode & 0o077 != 0 {
            rustix::fs::fchmod(&dir, Mode::RWXU)?;
        }
        Ok(dir)
    }

    /// Removes the least recently used entries, leaving room for the writes until the next time.
    fn prune(&self, dir: &OwnedFd) -> io::Result<()> {
        let mut entries: Vec<(Time, u64, CString)> = Vec::new();
        for entry in Dir::read_from(dir)? {
            let name = entry?.file_name().to_owned();
            let path = Path::new(std::ffi::OsStr::from_bytes(name.as_bytes()));
            if let Some(status) = Status::at(dir, path).ok().filter(Status::is_file) {
                entries.push((status.version.mtime, disk_cost(status.version.size), name));
            }
        }
        entries.sort_unstable();
        let mut total: u64 = entries.iter().map(|entry| entry.1).sum();
        for (_, cost, name) in entries {
            if total <= self.max_bytes - self.max_bytes / 16 {
                break;
            }
            // Another daemon may prune at the same time.
            let _ = rustix::fs::unlinkat(dir, name, AtFlags::empty());
            total -= cost;
        }
        Ok(())
    }
}

fn disk_cost(len: u64) -> u64 {
    len.next_multiple_of(4096)
}

fn mark_as_used(entry: &std::fs::File) {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: rustix::fs::UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    // A read-only store still serves its tables.
    let _ = rustix::fs::futimens(entry, &times);
}

/// One entry per path, so that a new version replaces the old. The key settles collisions.
fn entry_name(path: &Path) -> OsString {
    let path = path.as_os_str().as_bytes();
    let (crc, adler) = (crc32fast::hash(path), simd_adler32::adler32(&path));
    format!("{crc:08x}{adler:08x}").into()
}

/// What an entry must start with. Device and inode numbers do not survive a remount.
fn key(path: &Path, version: Version, source: &impl ReadAt) -> io::Result<Vec<u8>> {
    let path = path.as_os_str().as_bytes();
    let mut key = MAGIC.to_vec();
    key.extend((path.len() as u64).to_le_bytes());
    key.extend(path);
    key.extend(version.size.to_le_bytes());
    for (seconds, nanoseconds) in [version.mtime, version.ctime] {
        key.extend(seconds.to_le_bytes());
        key.extend(nanoseconds.to_le_bytes());
    }
    let edge_len = version.size.min(EDGE_LEN);
    let mut edge = vec![0; edge_len as usize];
    for offset in [0, version.size - edge_len] {
        source.fill_at(&mut edge, offset)?;
        key.extend(crc32fast::hash(&edge).to_le_bytes());
    }
    Ok(key)
}
