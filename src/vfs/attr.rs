//! Attributes and permissions of nodes.

use rustix::fs::{Access, FileType};
use rustix::io::Errno;

use super::nodes::{Kind, Node};
use super::{Result, Vfs, error};
use crate::storage::{Object, Status};

const ACL_HEADER: usize = 4;
const ACL_ENTRY: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Attr {
    pub inode: u64,
    /// The source's, with the type, permissions and size of the node.
    pub status: Status,
}

/// Turns permission bits of a source, in any number of octal digits, into those of a node.
fn permissions(kind: &Kind, source: u32) -> u32 {
    let read = source & 0o444;
    // The kernel skips the ACL of a mode without group bits, and would let in as "others" those
    // whom it shuts out. On a read-only mount, the write bit grants nothing.
    let needs_group_bit = read & 0o044 == 0o004 && source & 0o030 != 0;
    let keeps_acl = if needs_group_bit { 0o020 } else { 0 };
    match kind {
        Kind::Folder(..) | Kind::Real(..) => source,
        Kind::Splits => read | read >> 2 | keeps_acl,
        Kind::View(..) => read | keeps_acl,
    }
}

impl Attr {
    pub(super) fn of(inode: u64, kind: &Kind, size: u64, source: Status) -> Self {
        let mut status = source;
        // Each name is an inode of its own; and for a folder, 1 means "not counted".
        status.links = source.links.min(1);
        let file_type = match kind {
            Kind::Folder(..) | Kind::Real(..) => return Self { inode, status },
            Kind::Splits => FileType::Directory,
            Kind::View(..) => FileType::RegularFile,
        };
        status.mode = file_type.as_raw_mode() | permissions(kind, source.mode);
        status.version.size = size;
        // With fewer sectors than bytes, cp and tar would look for holes.
        status.sectors = size.div_ceil(512);
        Self { inode, status }
    }
}

impl Vfs {
    pub fn attr(&self, inode: u64) -> Result<Attr> {
        let node = self.nodes.get(inode)?;
        let status = match (&node.kind, node.open_file()) {
            (Kind::View(..), _) => *node.status.lock(),
            (_, Some(file)) => status_now(&*file)?,
            (_, None) => self.current_status(&node)?,
        };
        *node.status.lock() = status;
        Ok(Attr::of(inode, &node.kind, node.size, status))
    }

    pub fn read_link(&self, inode: u64) -> Result<Vec<u8>> {
        let node = self.nodes.get(inode)?;
        let Kind::Real(FileType::Symlink, identity) = node.kind else {
            return Err(Errno::INVAL);
        };
        let folder = self.folder_of(&node)?;
        let target = folder.storage.read_link(&node.name, identity);
        target
            .map_err(folder.failed(&node.name))
            .map_err(error::of_known_path)
    }

    /// For a mount of one user, where the daemon's own rights decide.
    pub fn check_access(&self, inode: u64, mut wanted: Access) -> Result<()> {
        let node = self.nodes.get(inode)?;
        match node.kind {
            _ if wanted.contains(Access::WRITE_OK) => return Err(Errno::ROFS),
            Kind::View(..) if wanted.contains(Access::EXEC_OK) => return Err(Errno::ACCESS),
            Kind::Splits if !wanted.is_empty() => wanted = Access::READ_OK,
            _ => {}
        }
        let folder = self.folder_of(&node)?;
        let allowed = folder.storage.check_access(&node.name, wanted);
        allowed.map_err(folder.failed(&node.name))
    }

    /// The POSIX access ACL, in the kernel's encoding.
    pub fn acl(&self, inode: u64) -> Result<Vec<u8>> {
        let node = self.nodes.get(inode)?;
        let folder = self.folder_of(&node)?;
        let acl = folder.storage.acl(&node.name).map_err(|failure| {
            let errno = error::of_known_path(error::of_tree(&failure));
            if errno != Errno::STALE {
                let message = format!("cannot read its ACL, so other users are refused: {failure}");
                self.reports
                    .error(&folder.storage.address().join(&*node.name), "acl", message);
            }
            errno
        });
        let (mut acl, status) = acl?.ok_or(Errno::NODATA)?;
        check_identity(&node, status)?;
        if acl.is_empty() {
            return Err(Errno::NODATA);
        }
        let entries = acl.get_mut(ACL_HEADER..).unwrap_or_default();
        for entry in entries.chunks_exact_mut(ACL_ENTRY) {
            entry[2] = permissions(&node.kind, entry[2].into()) as u8;
        }
        Ok(acl)
    }

    pub(super) fn current_status(&self, node: &Node) -> Result<Status> {
        let status = self.folder_of(node)?.status(&node.name);
        check_identity(node, status.map_err(error::of_known_path)?)
    }
}

/// Of a file that is open, whatever has become of its name.
pub(super) fn status_now(file: &dyn Object) -> Result<Status> {
    let status = file.as_file().map_or(Ok(*file.status()), Status::of);
    status.map_err(|failure| error::of_tree(&failure.into()))
}

/// Fails if the entry now at a node's path is another than the node's.
pub(super) fn check_identity(node: &Node, status: Status) -> Result<Status> {
    let (file_type, identity) = match node.kind {
        Kind::Folder(_, identity) => (FileType::Directory, identity),
        Kind::Real(file_type, identity) => (file_type, Some(identity)),
        Kind::Splits => (FileType::RegularFile, None),
        Kind::View(_, version, _) => (FileType::RegularFile, Some(version.identity)),
    };
    let is_same = status.file_type() == file_type
        && identity.is_none_or(|identity| identity == status.version.identity);
    is_same.then_some(status).ok_or(Errno::STALE)
}
