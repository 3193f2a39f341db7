//! Files and threads, as the layers above need them.

pub mod interrupt;
mod pipeline;
mod pool;
mod read_at;

use crate::storage::Status;
pub use pipeline::ordered_pipeline;
pub use pool::Pool;
pub use read_at::ReadAt;

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// Opens for reading without hanging on a FIFO, and refuses all but regular files.
pub fn open_regular(dir: impl AsFd, name: &Path, follow_link: bool) -> io::Result<(File, Status)> {
    let mut flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    flags.set(OFlags::NOFOLLOW, !follow_link);
    let file = File::from(rustix::fs::openat(dir, name, flags, Mode::empty())?);
    let status = Status::of(&file)?;
    if !status.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok((file, status))
}

/// A name as messages show it: quoted and escaped where a shell or a terminal needs that.
pub fn shown(name: &(impl AsRef<std::ffi::OsStr> + ?Sized)) -> os_display::Quoted<'_> {
    os_display::Quotable::maybe_quote(name.as_ref())
}

/// A path to an open descriptor, for the calls that take no `O_PATH` or unnamed one.
pub fn descriptor_path(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}
