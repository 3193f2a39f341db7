//! The kernel's table of mounts, which answers even when a mount's daemon does not.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The device number, as `major:minor`, if the topmost mount at `mountpoint` is an lzofs one.
pub fn lzofs_device(mountpoint: &Path) -> io::Result<Option<String>> {
    let mut escaped = Vec::new();
    for &byte in mountpoint.as_os_str().as_bytes() {
        match byte {
            b' ' | b'\t' | b'\n' | b'\\' => escaped.extend(format!("\\{byte:03o}").bytes()),
            _ => escaped.push(byte),
        }
    }
    let text = std::fs::read("/proc/self/mountinfo").map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => super::no_proc(),
        _ => error,
    })?;
    let lines = text.rsplit(|&byte| byte == b'\n');
    let mut mounts = lines.map(|line| Vec::from_iter(line.split(|&byte| byte == b' ')));
    let topmost = mounts.find(|fields| fields.get(4) == Some(&&escaped[..]));
    let is_lzofs = |fields: &Vec<&[u8]>| fields.windows(2).any(|f| f == [&b"-"[..], b"fuse.lzofs"]);
    Ok(topmost
        .filter(is_lzofs)
        .map(|fields| String::from_utf8_lossy(fields[2]).into_owned()))
}

/// The path as the table would have it, found without a look at the mount itself.
pub fn canonical(mountpoint: &Path) -> io::Result<PathBuf> {
    // A trailing slash would make the C library look inside.
    std::fs::canonicalize(mountpoint.components().as_path())
}
