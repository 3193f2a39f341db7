//! Extended attributes: the ACLs of a mount that others use, and the statistics at its root.

use std::ffi::OsStr;

use fuser::ReplyXattr;
use rustix::io::Errno;

use super::pending::Pending;
use super::{STATS_XATTR, Stats};
use crate::vfs::{ROOT, Vfs};

const ACCESS_ACL: &str = "system.posix_acl_access";

pub fn value(vfs: &Vfs, inode: u64, name: &OsStr) -> Result<Vec<u8>, Errno> {
    let has_acls = vfs.config().allow_other;
    match name.to_str() {
        Some(STATS_XATTR) if inode == ROOT => Ok(stats_json(vfs)),
        Some(ACCESS_ACL) if has_acls => vfs.acl(inode),
        Some("system.posix_acl_default") if has_acls => Err(Errno::NODATA),
        // This answer makes `ls -l` stop asking for each file.
        _ => Err(Errno::OPNOTSUPP),
    }
}

/// Without the statistics, which no copy should carry.
pub fn names(vfs: &Vfs, inode: u64) -> Result<Vec<u8>, Errno> {
    if !vfs.config().allow_other {
        // The kernel then stops asking.
        return Err(Errno::NOSYS);
    }
    match vfs.acl(inode) {
        Ok(_) => Ok([ACCESS_ACL.as_bytes(), b"\0"].concat()),
        Err(Errno::NODATA) => Ok(Vec::new()),
        Err(errno) => Err(errno),
    }
}

/// A caller with no room asks for the size.
pub fn send(pending: &Pending<ReplyXattr>, bytes: &[u8], room: u32) -> Result<(), Errno> {
    match room as usize {
        0 => pending.reply()?.size(bytes.len() as u32),
        room if room < bytes.len() => return Err(Errno::RANGE),
        _ => pending.reply()?.data(bytes),
    }
    Ok(())
}

fn stats_json(vfs: &Vfs) -> Vec<u8> {
    let pid = ("pid", std::process::id().into());
    let fields = std::iter::once(pid).chain(vfs.stats());
    let stats: Stats = fields
        .map(|(name, n)| (name.to_owned(), n.into()))
        .collect();
    serde_json::Value::from(stats).to_string().into_bytes()
}
