//! The FUSE adapter and the daemon's life cycle.

mod adapter;
pub mod background;
mod convert;
mod daemon;
mod dispatch;

mod limits;
mod mountinfo;
mod notify;
mod passthrough;
mod paths;
mod pending;
mod readdirplus;
mod session;
mod signals;
mod stat_callers;
#[cfg(test)]
mod tests;
mod unmount;
mod xattr;

pub use daemon::serve;
pub use session::KernelOptions;
pub use unmount::unmount;

use std::io;
use std::path::Path;

/// The root of a mount answers this attribute with its statistics, as JSON.
const STATS_XATTR: &str = "user.lzofs.stats";

pub type Stats = serde_json::Map<String, serde_json::Value>;

pub fn stats(mountpoint: &Path) -> io::Result<Stats> {
    let mut json = vec![0; 4096];
    match rustix::fs::getxattr(mountpoint, STATS_XATTR, &mut json[..]) {
        Ok(len) => Ok(serde_json::from_slice(&json[..len])?),
        Err(rustix::io::Errno::NODATA | rustix::io::Errno::OPNOTSUPP) => Err(not_a_mount()),
        Err(rustix::io::Errno::NOTCONN) => Err(io::Error::other(
            "the mount's daemon is gone; `lzofs unmount` clears it",
        )),
        Err(rustix::io::Errno::ACCESS) => Err(io::Error::other(
            "permission denied; without --allow-other a mount answers only the user who made it",
        )),
        Err(errno) => Err(errno.into()),
    }
}

fn about(what: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{what}: {error}"))
}

fn no_proc() -> io::Error {
    io::Error::other(
        "/proc is missing; mount it with `mount -t proc proc /proc`. `lzofs cat` works without it",
    )
}

fn not_a_mount() -> io::Error {
    io::Error::other("not the mount point of an lzofs mount")
}
