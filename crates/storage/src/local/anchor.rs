//! A folder's descriptor. That of a tree's root outlives a remount of the filesystem under it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_threads::sync::Mutex;
use rustix::fs::{self, CWD, FsWord, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::Status;

/// Names an entry without opening it.
pub const NAME_ONLY: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub struct Anchor {
    fd: Mutex<Arc<OwnedFd>>,
    /// A root's canonical path, and what was there.
    origin: Option<(PathBuf, Setting)>,
}

/// Tells a filesystem that is back from the bare mount point, which would pass for an empty tree.
#[derive(PartialEq)]
struct Setting {
    filesystem_type: FsWord,
    is_mount_point: bool,
}

impl Setting {
    fn of(folder: &OwnedFd) -> io::Result<Self> {
        let device = |name: &str| Status::at(folder, name.as_ref()).map(|s| s.version.identity.0);
        Ok(Self {
            filesystem_type: fs::fstatfs(folder)?.f_type,
            is_mount_point: device(".")? != device("..")?,
        })
    }
}

impl Anchor {
    pub fn new(fd: OwnedFd) -> Self {
        Self {
            fd: Mutex::new(fd.into()),
            origin: None,
        }
    }

    pub fn root(fd: OwnedFd, canonical: &Path) -> Self {
        Self {
            origin: Setting::of(&fd).ok().map(|was| (canonical.to_owned(), was)),
            ..Self::new(fd)
        }
    }

    /// Calls again if the descriptor proves dead and can be replaced.
    pub fn with<T>(&self, call: impl Fn(&Arc<OwnedFd>) -> Result<T>) -> Result<T> {
        let fd = Arc::clone(&self.fd.lock());
        call(&fd).or_else(|error| {
            let may_be_dead = matches!(
                error.cause().and_then(Errno::from_io_error),
                Some(Errno::NOTCONN | Errno::CONNABORTED | Errno::STALE | Errno::NODEV | Errno::IO)
            );
            let replacement = may_be_dead.then(|| self.replacement(&fd)).flatten();
            let replacement = Arc::new(replacement.ok_or(error)?);
            *self.fd.lock() = Arc::clone(&replacement);
            call(&replacement)
        })
    }

    fn replacement(&self, old: &OwnedFd) -> Option<OwnedFd> {
        let (path, setting) = self.origin.as_ref()?;
        // Unlike attributes, this never comes from a cache.
        fs::fstatfs(old).err()?;
        let new = descend(CWD, path).ok()?;
        (Setting::of(&new).ok()? == *setting).then_some(new)
    }
}

/// The folder at a path of one name or more, through no symlink.
pub fn descend(from: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let bytes = path.as_os_str().as_bytes();
    if let Some(longest) = bytes.get(..libc::PATH_MAX as usize)
        && let Some(cut @ 1..) = memchr::memrchr(b'/', longest)
    {
        let [above, below] = [&bytes[..cut], &bytes[cut + 1..]].map(OsStr::from_bytes);
        return descend_at_once(from, above.as_ref())
            .and_then(|above| descend(above, below.as_ref()));
    }
    descend_at_once(from, path)
}

fn descend_at_once(from: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = NAME_ONLY | OFlags::DIRECTORY;
    // One call saves most of a deep walk. Whatever it refuses, the walk judges.
    if path.iter().nth(1).is_some()
        && let Ok(deep) = fs::openat2(&from, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
    {
        return Ok(deep);
    }
    let mut names = path.iter();
    let first = fs::openat(from, names.next().unwrap_or_default(), flags, Mode::empty())?;
    names.try_fold(first, |fd, name| fs::openat(fd, name, flags, Mode::empty()))
}

/// The folder that holds `path`, and its name there.
pub fn open_parent(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let (parent, name) = split(path)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok((fs::open(parent, flags, Mode::empty())?, name))
}

pub fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
    let parent = path.parent().filter(|dir| !dir.as_os_str().is_empty());
    Ok((parent.unwrap_or(Path::new(".")), name))
}

/// A path to an open descriptor, for the calls that take no `O_PATH` or unnamed one.
pub fn descriptor_path(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}
