//! The local filesystem, and whatever is mounted on it.

mod anchor;

mod file;
mod folder;
mod links;
mod new_file;
mod stoppable;

pub use anchor::open_parent;
pub use links::Links;
pub use new_file::{Attributes, Lasting, NewFile};
pub use stoppable::StoppableInput;

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use lzofs_format::error::{Error, Result};
use rustix::fs::{self, AtFlags, Mode, OFlags, Stat};

use self::anchor::split;
use self::folder::LocalFolder;
use super::{Folder, Found, Status, Version};

pub fn find(path: &Path, links: Links) -> Result<Found> {
    if !path.metadata()?.is_dir() {
        return parent(path, links).map(|(folder, name)| Found::File(folder, name));
    }
    Ok(Found::Folder(LocalFolder::at(path, links, true)?))
}

pub fn parent(path: &Path, links: Links) -> Result<(Arc<dyn Folder>, OsString)> {
    let (parent, name) = split(path)?;
    Ok((LocalFolder::at(parent, links, false)?, name.to_owned()))
}

/// A folder that only this user can reach. With `may_create`, it is made if it is missing.
pub fn private_folder(path: &Path, may_create: bool) -> Result<Arc<dyn Folder>> {
    if may_create {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let fd = fs::open(path, flags, Mode::empty())?;
    let status = Status::of(&fd)?;
    if status.uid != rustix::process::geteuid().as_raw() {
        return Err(Error::failed("the folder belongs to another user"));
    }
    if status.mode & 0o077 != 0 {
        fs::fchmod(&fd, Mode::RWXU)?;
    }
    Ok(LocalFolder::private(fd, path))
}

pub fn is_same_file(a: &Status, b: &Status) -> bool {
    a.version.identity == b.version.identity
}

/// Whether `path`, through any links, is that file.
pub fn leads_to(path: &Path, file: &Status) -> bool {
    fs::stat(path).is_ok_and(|found| is_same_file(&found.into(), file))
}

/// Not by `statx`, which old kernels lack and some containers block.
impl Status {
    pub fn of(fd: impl AsFd) -> io::Result<Self> {
        Ok(fs::fstat(fd)?.into())
    }

    /// Of `name` itself, even if it is a symlink.
    pub fn at(dir: impl AsFd, name: &Path) -> io::Result<Self> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        Ok(fs::statat(dir, name, flags)?.into())
    }
}

impl From<Stat> for Status {
    #[allow(clippy::unnecessary_cast, reason = "the widths differ by platform")]
    fn from(raw: Stat) -> Self {
        Self {
            version: Version {
                identity: (raw.st_dev as u64, raw.st_ino as u64),
                size: raw.st_size as u64,
                mtime: (raw.st_mtime as i64, raw.st_mtime_nsec as u32),
                ctime: (raw.st_ctime as i64, raw.st_ctime_nsec as u32),
            },
            atime: (raw.st_atime as i64, raw.st_atime_nsec as u32),
            mode: raw.st_mode as u32,
            uid: raw.st_uid,
            gid: raw.st_gid,
            links: raw.st_nlink as u32,
            sectors: raw.st_blocks as u64,
            device_number: raw.st_rdev as u32,
        }
    }
}
