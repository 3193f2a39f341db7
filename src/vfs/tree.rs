//! The only door to the source. Paths are walked from a descriptor of its root, one name at a
//! time and through no symlink, so nothing swapped into the tree can lead out of it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{Config, names};
use crate::storage::Status;
use crate::sys;

const MAX_LINK_HOPS: usize = 40;
const PLACE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub struct Tree {
    config: Arc<Config>,
    root: Arc<OwnedFd>,
}

/// An open folder of the source.
#[derive(Clone)]
pub struct Folder {
    /// Relative to the source's root.
    pub path: Arc<Path>,
    pub fd: Arc<OwnedFd>,
    config: Arc<Config>,
}

impl Tree {
    pub fn new(config: Arc<Config>) -> io::Result<Self> {
        let root = fs::open(&config.source, PLACE | OFlags::DIRECTORY, Mode::empty())?.into();
        Ok(Self { config, root })
    }

    pub fn root_status(&self) -> io::Result<Status> {
        Status::of(&self.root)
    }

    pub fn space(&self) -> Result<fs::StatVfs, Errno> {
        fs::fstatvfs(&self.root)
    }

    pub fn folder(&self, path: &Arc<Path>) -> io::Result<Folder> {
        let mut fd = Arc::clone(&self.root);
        for name in path.iter() {
            fd = fs::openat(&fd, name, PLACE | OFlags::DIRECTORY, Mode::empty())?.into();
        }
        Ok(Folder {
            path: Arc::clone(path),
            fd,
            config: Arc::clone(&self.config),
        })
    }
}

impl Folder {
    /// For messages and keys; never opened.
    pub fn full_path(&self, name: &OsStr) -> PathBuf {
        self.config.source.join(&self.path).join(name)
    }

    /// A link named `*.lzo` that may be followed to a regular file has that file's status.
    pub fn status(&self, name: &OsStr) -> io::Result<Status> {
        let status = Status::at(&self.fd, name.as_ref())?;
        if status.file_type() != FileType::Symlink {
            return Ok(status);
        }
        let target = self
            .link_target(name)
            .and_then(|path| Status::at(CWD, &path).ok());
        Ok(target.filter(Status::is_file).unwrap_or(status))
    }

    /// The type of an entry, or `None` if there is none.
    pub fn probe(&self, name: &[u8]) -> io::Result<Option<FileType>> {
        match self.status(OsStr::from_bytes(name)) {
            Ok(status) => Ok(Some(status.file_type())),
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::NAMETOOLONG) => Ok(None),
                _ => Err(error),
            },
        }
    }

    pub fn open_file(&self, name: &OsStr) -> io::Result<(File, Status)> {
        sys::open_regular(&self.fd, name.as_ref(), false).or_else(|error| {
            let is_link = Errno::from_io_error(&error) == Some(Errno::LOOP);
            match is_link.then(|| self.link_target(name)).flatten() {
                Some(target) => sys::open_regular(CWD, &target, false),
                None => Err(error),
            }
        })
    }

    /// A descriptor that names an entry without opening it.
    pub fn place(&self, name: &OsStr) -> io::Result<OwnedFd> {
        Ok(fs::openat(&self.fd, name, PLACE, Mode::empty())?)
    }

    /// Every real entry, with the type that `probe` would give.
    pub fn entries(&self) -> io::Result<Vec<(Box<[u8]>, FileType)>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let mut entries = Vec::new();
        for entry in fs::Dir::new(fs::openat(&self.fd, ".", flags, Mode::empty())?)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            let kind = match entry.file_type() {
                _ if !names::is_valid(name) => None,
                FileType::Symlink if !names::is_source_name(name) => Some(FileType::Symlink),
                kind @ (FileType::Symlink | FileType::Unknown) => {
                    self.probe(name).unwrap_or(Some(kind))
                }
                kind => Some(kind),
            };
            entries.extend(kind.map(|kind| (name.into(), kind)));
        }
        Ok(entries)
    }

    /// Where a link that may count as a source leads. It is resolved by hand because the kernel
    /// would follow it into this very mount, and wait there for the request in progress.
    fn link_target(&self, name: &OsStr) -> Option<PathBuf> {
        if self.config.allow_other || !names::is_source_name(name.as_bytes()) {
            return None;
        }
        let mut resolved = self.config.source.join(&self.path);
        let mut pending: Vec<OsString> = vec![name.to_owned()];
        let mut hops = 0;
        while let Some(next) = pending.pop() {
            match Path::new(&next).components().next()? {
                Component::ParentDir => drop(resolved.pop()),
                Component::CurDir => {}
                component => resolved.push(component),
            }
            if resolved == self.config.mountpoint || hops > MAX_LINK_HOPS {
                return None;
            }
            if let Ok(target) = std::fs::read_link(&resolved) {
                hops += 1;
                resolved.pop();
                pending.extend(target.iter().rev().map(OsStr::to_owned));
            }
        }
        Some(resolved)
    }
}
