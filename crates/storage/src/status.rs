//! A file's attributes, as every storage gives them.

pub use rustix::fs::FileType;

use super::{Change, Mark, Time, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Of a file in a storage that has no owners.
    pub fn of_object(size: u64, modified: Time, mark: Mark) -> Self {
        let version = Version::marked(size, modified, mark);
        Self::readable(FileType::RegularFile, 0o444, version)
    }

    /// Of a folder in such a storage.
    pub fn of_prefix(modified: Time) -> Self {
        Self::readable(
            FileType::Directory,
            0o555,
            Version::marked(0, modified, Mark::OF_NOTHING),
        )
    }

    /// Leaves all but the owner no more than `rights`, which is one octal digit of a mode.
    pub fn granting_others(self, rights: u32) -> Self {
        let mode = self.mode & (!0o077 | rights << 3 | rights);
        Self { mode, ..self }
    }

    fn readable(file_type: FileType, permissions: u32, version: Version) -> Self {
        Self {
            version,
            atime: version.mtime,
            mode: file_type.as_raw_mode() | permissions,
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
            links: 1,
            sectors: version.size.div_ceil(512),
            device_number: 0,
        }
    }

    /// Like [`Version::change_to`], but a new ctime is no rewrite if something else explains it.
    pub fn change_to(&self, now: &Self, was_renamed: bool) -> Change {
        let attributes = |status: &Self| (status.mode, status.uid, status.gid, status.links);
        let is_explained = was_renamed || attributes(self) != attributes(now);
        match is_explained && self.version.differs_in_ctime_alone(now.version) {
            true => Change::None,
            false => self.version.change_to(now.version),
        }
    }

    pub fn size(&self) -> u64 {
        self.version.size
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn is_file(&self) -> bool {
        self.file_type() == FileType::RegularFile
    }
}
