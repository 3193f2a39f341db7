//! A storage in memory that counts, delays and fails requests, for tests and benchmarks.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Entry, FileType, Folder, Mark, Object, Profile, Status, Upload};
use lzofs_threads::sync::Mutex;

/// One call on the storage.
#[derive(Debug)]
pub struct Request {
    /// Counts from 0.
    pub number: u64,
    /// Of a read.
    pub range: Option<Range<u64>>,
}

type Hook = Arc<dyn Fn(&Request) -> Result<()> + Send + Sync>;
type StoredFile = (Arc<[u8]>, Status);

pub struct MemoryStorage {
    profile: Profile,
    files: Mutex<BTreeMap<PathBuf, StoredFile>>,
    hook: Mutex<Hook>,
    pub requests: AtomicU64,
    pub reads: AtomicU64,
    pub bytes_read: AtomicU64,
}

impl MemoryStorage {
    pub fn new(profile: Profile) -> Arc<Self> {
        Arc::new(Self {
            profile,
            files: Mutex::default(),
            hook: Mutex::new(Arc::new(|_| Ok(()))),
            requests: AtomicU64::new(0),
            reads: AtomicU64::new(0),
            bytes_read: AtomicU64::new(0),
        })
    }

    pub fn root(self: &Arc<Self>) -> Arc<dyn Folder> {
        Arc::new(MemoryPath {
            storage: Arc::clone(self),
            path: "/".into(),
        })
    }

    /// Folders come with their files.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8]) {
        let status = Status::of_object(bytes.len() as u64, (1, 0), Mark::unique());
        let path = Path::new("/").join(path);
        self.files.lock().insert(path, (bytes.into(), status));
    }

    /// Runs before each request, on its thread. It may wait, and its error is the request's.
    pub fn on_request(&self, hook: impl Fn(&Request) -> Result<()> + Send + Sync + 'static) {
        *self.hook.lock() = Arc::new(hook);
    }

    fn request(&self, range: Option<Range<u64>>) -> Result<()> {
        let number = self.requests.fetch_add(1, Relaxed);
        let hook = Arc::clone(&self.hook.lock());
        hook(&Request { number, range })
    }
}

/// A folder's or a file's path in a storage.
struct MemoryPath {
    storage: Arc<MemoryStorage>,
    path: PathBuf,
}

impl MemoryPath {
    fn ask_about(&self, path: impl AsRef<Path>) -> Result<Self> {
        let path = self.path.join(path);
        self.storage.request(None)?;
        let storage = Arc::clone(&self.storage);
        Ok(Self { storage, path })
    }

    fn file(&self) -> Option<StoredFile> {
        self.storage.files.lock().get(&self.path).cloned()
    }

    fn entries(&self) -> Vec<Entry> {
        let files = self.storage.files.lock();
        let below = files.range(self.path.clone()..);
        let below = below.map_while(|(path, _)| path.strip_prefix(&self.path).ok());
        let entries = below.filter_map(|path| {
            let mut names = path.iter();
            Some(Entry {
                name: names.next()?.into(),
                file_type: names
                    .next()
                    .map_or(FileType::RegularFile, |_| FileType::Directory),
            })
        });
        let mut entries: Vec<Entry> = entries.collect();
        entries.dedup_by(|a, b| a.name == b.name);
        entries
    }
}

impl Folder for MemoryPath {
    fn address(&self) -> &Path {
        &self.path
    }

    fn profile(&self) -> Profile {
        self.storage.profile
    }

    fn status(&self) -> Result<Status> {
        self.ask_about("").map(|_| Status::of_prefix((1, 0)))
    }

    fn stat(&self, name: &OsStr) -> Result<Option<Status>> {
        let place = self.ask_about(name)?;
        Ok(match place.entries().is_empty() {
            true => place.file().map(|(_, status)| status),
            false => Some(Status::of_prefix((1, 0))),
        })
    }

    fn list(&self) -> Result<Vec<Entry>> {
        Ok(self.ask_about("")?.entries())
    }

    fn folder(&self, path: &Path) -> Result<Arc<dyn Folder>> {
        Ok(Arc::new(self.ask_about(path)?))
    }

    fn open(&self, name: &OsStr) -> Result<Arc<dyn Object>> {
        let place = self.ask_about(name)?;
        let (bytes, status) = place.file().ok_or(rustix::io::Errno::NOENT)?;
        Ok(Arc::new(MemoryFile {
            place,
            bytes,
            status,
        }))
    }

    fn put(&self, name: &OsStr, _: Option<&Status>) -> Result<Box<dyn Upload>> {
        Ok(Box::new(MemoryUpload(self.ask_about(name)?, Vec::new())))
    }

    fn remove(&self, name: &OsStr) -> Result<()> {
        let place = self.ask_about(name)?;
        self.storage.files.lock().remove(&place.path);
        Ok(())
    }
}

struct MemoryFile {
    place: MemoryPath,
    bytes: Arc<[u8]>,
    status: Status,
}

impl Object for MemoryFile {
    fn status(&self) -> &Status {
        &self.status
    }

    fn profile(&self) -> Profile {
        self.place.profile()
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.read_pieces(offset, &mut [into])
    }

    fn read_pieces(&self, offset: u64, pieces: &mut [&mut [u8]]) -> Result<()> {
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        let storage = &self.place.storage;
        storage.reads.fetch_add(1, Relaxed);
        storage.request(Some(offset..offset + len as u64))?;
        if self.place.file().map(|now| now.1.version) != Some(self.status.version) {
            return Err(Error::Changed);
        }
        storage.bytes_read.fetch_add(len as u64, Relaxed);
        let mut bytes = &self.bytes[offset as usize..];
        Ok(pieces
            .iter_mut()
            .try_for_each(|piece| bytes.read_exact(piece))?)
    }
}

struct MemoryUpload(MemoryPath, Vec<u8>);

impl Write for MemoryUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for MemoryUpload {
    fn finish(self: Box<Self>, may_replace: bool) -> Result<()> {
        let Self(place, bytes) = *self;
        place.storage.request(None)?;
        if !may_replace && place.file().is_some() {
            return Err(Error::new(ErrorKind::AlreadyExists, "the name is taken"));
        }
        place.storage.write(&place.path, &bytes);
        Ok(())
    }
}

/// A file with these bytes, alone in a storage like a disk.
pub fn object(bytes: &[u8]) -> Arc<dyn Object> {
    let storage = MemoryStorage::new(Profile::DISK);
    storage.write("file", bytes);
    let opened = storage.root().open("file".as_ref());
    opened.expect("the file was just written")
}
