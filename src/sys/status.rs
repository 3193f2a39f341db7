//! A file's attributes, and the part of them that names one version of its content.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, StatxFlags, StatxTimestamp};

/// Seconds and nanoseconds since the epoch.
pub type Time = (i64, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    /// Device and inode number.
    pub identity: (u64, u64),
    pub size: u64,
    pub mtime: Time,
    pub ctime: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub version: Version,
    pub atime: Time,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub links: u32,
    pub sectors: u64,
    pub device_number: u32,
}

impl Status {
    pub fn of(fd: impl AsFd) -> io::Result<Self> {
        Self::statx(fd, Path::new(""), AtFlags::EMPTY_PATH)
    }

    /// Of `name` itself, even if it is a symlink.
    pub fn at(dir: impl AsFd, name: &Path) -> io::Result<Self> {
        Self::statx(dir, name, AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT)
    }

    fn statx(dir: impl AsFd, name: &Path, flags: AtFlags) -> io::Result<Self> {
        let raw = rustix::fs::statx(dir, name, flags, StatxFlags::BASIC_STATS)?;
        let time = |stamp: StatxTimestamp| (stamp.tv_sec, stamp.tv_nsec);
        let device = rustix::fs::makedev(raw.stx_dev_major, raw.stx_dev_minor);
        Ok(Self {
            version: Version {
                identity: (device, raw.stx_ino),
                size: raw.stx_size,
                mtime: time(raw.stx_mtime),
                ctime: time(raw.stx_ctime),
            },
            atime: time(raw.stx_atime),
            mode: raw.stx_mode.into(),
            uid: raw.stx_uid,
            gid: raw.stx_gid,
            links: raw.stx_nlink,
            sectors: raw.stx_blocks,
            device_number: rustix::fs::makedev(raw.stx_rdev_major, raw.stx_rdev_minor) as u32,
        })
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn is_file(&self) -> bool {
        self.file_type() == FileType::RegularFile
    }
}
