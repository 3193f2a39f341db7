//! Positioned reads, so that threads share one file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const FUSE_SUPER_MAGIC: rustix::fs::FsWord = 0x6573_5546;

pub trait ReadAt: Sync + Sized {
    /// Fills `buffer`, or fails with `UnexpectedEof` where the data ends first.
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// A handle for one more thread of scattered reads, where that is better than sharing this one.
    fn another_handle(&self) -> Option<Self> {
        None
    }
}

impl ReadAt for File {
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    /// Network filesystems on FUSE tend to serve one read at a time for each handle.
    fn another_handle(&self) -> Option<Self> {
        let open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        let is_fuse = rustix::fs::fstatfs(self).ok()?.f_type == FUSE_SUPER_MAGIC;
        if !is_fuse || open_files.is_some_and(|limit| limit < 1024) {
            return None;
        }
        let file = File::open(super::descriptor_path(self)).ok()?;
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Random);
        Some(file)
    }
}

#[cfg(any(test, feature = "internals"))]
impl ReadAt for Vec<u8> {
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut rest = self.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }
}
