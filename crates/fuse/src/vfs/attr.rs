//! Attributes and permissions of nodes.

use lzofs_storage::{Change, Object, Status};
use rustix::fs::{Access, FileType};
use rustix::io::Errno;

use super::nodes::{Kind, Node};
use super::{Result, Vfs, error};

const ACL_HEADER: usize = 4;
const ACL_ENTRY: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Attr {
    pub inode: u64,
    /// Differs between two files that have had the same inode number.
    pub generation: u64,
    /// The source's, with the type, permissions and size of the node.
    pub status: Status,
    /// The size is only a bound, so the kernel must not keep it.
    pub is_stand_in: bool,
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
        Kind::Placeholder => 0o444,
    }
}

impl Attr {
    pub(super) fn of(inode: u64, node: &Node, source: Status) -> Self {
        let mut status = source;
        // Each name is an inode of its own; and for a folder, 1 means "not counted".
        status.links = source.links.min(1);
        let synthesized = match node.kind {
            Kind::Folder(..) | Kind::Real(..) => None,
            Kind::Splits => Some(FileType::Directory),
            Kind::View(..) | Kind::Placeholder => Some(FileType::RegularFile),
        };
        if let Some(file_type) = synthesized {
            status.mode = file_type.as_raw_mode() | permissions(&node.kind, source.mode);
            status.version.size = node.size;
            // With fewer sectors than bytes, cp and tar would look for holes.
            status.sectors = node.size.div_ceil(512);
        }
        Self {
            inode,
            generation: node.generation,
            is_stand_in: matches!(node.kind, Kind::View(_, None) | Kind::Placeholder),
            status,
        }
    }
}

impl Vfs {
    pub fn attr(&self, inode: u64) -> Result<Attr> {
        let node = self.nodes.get(inode)?;
        let status = match (&node.kind, self.nodes.open_file(inode)) {
            (Kind::Placeholder, _) => node.status(),
            (Kind::View(..), _) => self.view_status(&node),
            (_, Some(file)) => status_now(&*file)?,
            (_, None) => self.current_status(&node)?,
        };
        node.set_status(status);
        Ok(Attr::of(inode, &node, status))
    }

    /// A view keeps its version, but takes its source's permissions: no lookup replaces one that
    /// is bind-mounted.
    fn view_status(&self, node: &Node) -> Status {
        let then = node.status();
        let is_free = !self.root.profile().is_metered;
        match is_free.then(|| self.current_status(node)) {
            Some(Ok(now)) if then.change_to(&now, false) == Change::None => now,
            Some(Ok(Status { mode, uid, gid, .. })) => Status {
                mode,
                uid,
                gid,
                ..then
            },
            Some(Err(_)) | None => then,
        }
    }

    pub fn read_link(&self, inode: u64) -> Result<Vec<u8>> {
        let node = self.nodes.get(inode)?;
        if !matches!(node.kind, Kind::Real(FileType::Symlink)) {
            return Err(Errno::INVAL);
        }
        let identity = node.status().version.identity;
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
            Kind::Placeholder => return Ok(()),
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
        if matches!(node.kind, Kind::Placeholder) {
            return Err(Errno::NODATA);
        }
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
        self.check_identity(&node, status)?;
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
        self.check_identity(node, status.map_err(error::of_known_path)?)
    }

    /// Fails if the entry now at a node's path is another than the node's.
    pub(super) fn check_identity(&self, node: &Node, status: Status) -> Result<Status> {
        let then = node.status();
        if status.file_type() != then.file_type() {
            return Err(Errno::STALE);
        }
        match &node.kind {
            Kind::Folder(place) => self.check_place(place, || Ok(status))?,
            Kind::Splits | Kind::Placeholder => {}
            Kind::Real(_) | Kind::View(..) if status.version.identity == then.version.identity => {}
            Kind::Real(_) | Kind::View(..) => return Err(Errno::STALE),
        }
        Ok(status)
    }
}

/// Of a file that is open, whatever has become of its name.
pub(super) fn status_now(file: &dyn Object) -> Result<Status> {
    let status = file.as_file().map_or(Ok(*file.status()), Status::of);
    status.map_err(|failure| error::of_tree(&failure.into()))
}
