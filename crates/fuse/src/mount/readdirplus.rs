//! The answer to `readdirplus`, encoded here. An entry without attributes needs a node id of 0 and
//! a real inode number, or glibc drops it, and fuser gives both from one field.

use std::ffi::OsStr;
use std::io::IoSlice;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rustix::fs::FileType;

use crate::vfs::Attr;

/// The sizes of `fuse_out_header`, `fuse_entry_out` and `fuse_dirent`.
const HEADER: usize = 16;
const ENTRY: usize = 128;
const DIRENT: usize = 24;
/// Where an entry has `entry_valid_nsec` and `attr_valid_nsec`.
const TTL_NANOSECONDS: usize = 32;

pub struct Entries {
    bytes: Vec<u8>,
    room: usize,
    /// The inode of each entry that has attributes, and where that starts.
    described: Vec<(u64, usize)>,
}

fn encoded_len(name: &OsStr) -> usize {
    (ENTRY + DIRENT + name.len()).next_multiple_of(8)
}

impl Entries {
    pub fn new(room: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(room),
            room,
            described: Vec::new(),
        }
    }

    pub fn has_room_for(&self, name: &OsStr) -> bool {
        self.bytes.len() + encoded_len(name) <= self.room
    }

    /// `known` has the attributes and the preferred size of a read.
    pub fn add(
        &mut self,
        inode: u64,
        next: u64,
        file_type: FileType,
        name: &OsStr,
        known: Option<(Attr, u32)>,
    ) {
        let start = self.bytes.len();
        if let Some((attr, block_size)) = known {
            self.described.push((inode, start));
            let (status, version) = (attr.status, attr.status.version);
            let times = [status.atime, version.mtime, version.ctime];
            self.wide([inode, attr.generation, 0, 0]);
            self.narrow([0; 2]);
            self.wide([inode, version.size, status.sectors]);
            self.wide(times.map(|time| time.0 as u64));
            self.narrow(times.map(|time| time.1));
            self.narrow([status.mode, status.links, status.uid, status.gid]);
            self.narrow([status.device_number, block_size]);
        }
        self.bytes.resize(start + ENTRY, 0);
        self.wide([inode, next]);
        let listed_type = match file_type {
            FileType::Unknown => 0,
            known => known.as_raw_mode() >> 12,
        };
        self.narrow([name.len() as u32, listed_type]);
        self.bytes.extend_from_slice(name.as_bytes());
        self.bytes.resize(start + encoded_len(name), 0);
    }

    pub fn described(&self) -> impl Iterator<Item = u64> {
        self.described.iter().map(|entry| entry.0)
    }

    /// The names and attributes hold for `ttl`, which is less than a second.
    pub fn send(
        &mut self,
        device: impl AsFd,
        request: u64,
        ttl: Duration,
    ) -> rustix::io::Result<()> {
        let both = [ttl.subsec_nanos().to_ne_bytes(); 2];
        for (_, start) in &self.described {
            self.bytes[start + TTL_NANOSECONDS..][..8].copy_from_slice(both.as_flattened());
        }
        let mut header = Self::new(HEADER);
        header.narrow([(HEADER + self.bytes.len()) as u32, 0]);
        header.wide([request]);
        let message = [&header.bytes, &self.bytes].map(|bytes| IoSlice::new(bytes));
        rustix::io::writev(device, &message).map(drop)
    }

    fn wide<const N: usize>(&mut self, fields: [u64; N]) {
        self.bytes
            .extend_from_slice(fields.map(u64::to_ne_bytes).as_flattened());
    }

    fn narrow<const N: usize>(&mut self, fields: [u32; N]) {
        self.bytes
            .extend_from_slice(fields.map(u32::to_ne_bytes).as_flattened());
    }
}
