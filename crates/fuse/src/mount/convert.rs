//! Attributes as fuser wants them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{FileAttr, FileType, INodeNo};
use lzofs_storage::Time;

use crate::vfs::Attr;

/// Programs size their buffers by this.
const PREFERRED_READ: u32 = 128 << 10;
/// The most that the kernel asks for at once.
const PREFERRED_DIRECT_READ: u32 = 1 << 20;

pub fn file_type(kind: rustix::fs::FileType) -> FileType {
    use rustix::fs::FileType as Real;
    match kind {
        Real::Directory => FileType::Directory,
        Real::Symlink => FileType::Symlink,
        Real::Fifo => FileType::NamedPipe,
        Real::Socket => FileType::Socket,
        Real::CharacterDevice => FileType::CharDevice,
        Real::BlockDevice => FileType::BlockDevice,
        Real::RegularFile | Real::Unknown => FileType::RegularFile,
    }
}

fn system_time((seconds, nanoseconds): Time) -> SystemTime {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let time = match seconds < 0 {
        true => UNIX_EPOCH.checked_sub(whole),
        false => UNIX_EPOCH.checked_add(whole),
    };
    time.and_then(|time| time.checked_add(Duration::from_nanos(nanoseconds.into())))
        .unwrap_or(UNIX_EPOCH)
}

pub fn preferred_read(attr: &Attr, direct_io: bool) -> u32 {
    match direct_io && attr.status.is_file() {
        true => PREFERRED_DIRECT_READ,
        false => PREFERRED_READ,
    }
}

pub fn file_attr(attr @ Attr { inode, status, .. }: Attr, direct_io: bool) -> FileAttr {
    FileAttr {
        ino: INodeNo(inode),
        size: status.version.size,
        blocks: status.sectors,
        atime: system_time(status.atime),
        mtime: system_time(status.version.mtime),
        ctime: system_time(status.version.ctime),
        crtime: UNIX_EPOCH,
        kind: file_type(status.file_type()),
        perm: (status.mode & 0o7777) as u16,
        nlink: status.links,
        uid: status.uid,
        gid: status.gid,
        rdev: status.device_number,
        blksize: preferred_read(&attr, direct_io),
        flags: 0,
    }
}
