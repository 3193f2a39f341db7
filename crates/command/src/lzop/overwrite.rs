//! Writing into a file that exists, as lzop does, so that its open descriptors and its other hard
//! links see the result. The new bytes wait in a file of their own until all of them are there, which
//! leaves the old ones untouched when the input is damaged.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use lzofs_format::AlignedBytes;
use lzofs_format::error::Result;
use lzofs_storage::local::{Attributes, NewFile};
use lzofs_storage::{Status, Upload};
use rustix::fs::{self, FallocateFlags, Mode, OFlags};

use super::sparse;

const CHUNK: usize = 1 << 20;

pub struct Overwrite {
    /// It never gets its name.
    pub staged: Box<NewFile>,
    pub existing: File,
}

/// Opens a regular file and leaves its bytes alone.
pub fn open(folder: impl AsFd, name: &Path, flags: OFlags) -> io::Result<File> {
    // A FIFO may have taken the name since it was looked at.
    let flags = flags | OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(fs::openat(folder, name, flags, Mode::empty())?.into())
}

/// For a file that may be written in a folder that may not.
pub fn stage_elsewhere(attributes: Attributes) -> io::Result<NewFile> {
    NewFile::at(&std::env::temp_dir().join("staged"), attributes)
}

impl Write for Overwrite {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.staged.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.staged.flush()
    }
}

impl Upload for Overwrite {
    fn finish(self: Box<Self>, _may_replace: bool) -> Result<()> {
        let (staged, existing) = (&self.staged.file, &self.existing);
        let (len, mut attributes) = (staged.metadata()?.len(), self.staged.attributes);
        attributes.mode = attributes.mode.or(Some(Status::of(existing)?.mode));
        existing.set_len(0)?;
        // Also before the bytes, which may be more private than the old ones.
        attributes.apply_to(existing);
        let mut buffer = AlignedBytes::zeroed(CHUNK);
        for offset in (0..len).step_by(CHUNK) {
            let chunk = &mut buffer[..(len - offset).min(CHUNK as u64) as usize];
            staged.read_exact_at(chunk, offset)?;
            // Where the filesystem can free this, the copy needs no more room and cannot fill the disk.
            let free = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fs::fallocate(staged, free, offset, CHUNK as u64);
            sparse::write_at(existing, chunk, offset)?;
        }
        existing.set_len(len)?;
        attributes.apply_to(existing);
        attributes.give_away(existing);
        if self.staged.must_sync() {
            existing.sync_all()?;
        }
        Ok(())
    }
}
