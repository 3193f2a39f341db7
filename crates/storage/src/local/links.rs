//! Which symlinks count as the regular file that they lead to. None counts as a folder.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

const MAX_HOPS: usize = 40;

#[derive(Clone)]
pub enum Links {
    Never,
    ToFiles,
    /// Those with a name that `is_wanted`, unless they lead through the mount point.
    Outside {
        mountpoint: Arc<Path>,
        is_wanted: fn(&[u8]) -> bool,
    },
}

impl Links {
    pub(super) fn may_follow(&self, name: &OsStr) -> bool {
        match self {
            Self::Never => false,
            Self::ToFiles => true,
            Self::Outside { is_wanted, .. } => is_wanted(name.as_bytes()),
        }
    }

    /// Where a link leads. It is resolved by hand because the kernel would follow it into this
    /// very mount, and wait there for the request in progress.
    pub(super) fn resolve(
        folder: &Path,
        name: &OsStr,
        mountpoint: &Path,
    ) -> io::Result<Option<PathBuf>> {
        let mut resolved = folder.to_owned();
        let mut pending: Vec<OsString> = vec![name.to_owned()];
        let mut hops = 0;
        while let Some(next) = pending.pop() {
            match Path::new(&next).components().next() {
                Some(Component::ParentDir) => drop(resolved.pop()),
                Some(Component::CurDir) | None => {}
                Some(component) => resolved.push(component),
            }
            if resolved == mountpoint || hops > MAX_HOPS {
                return Ok(None);
            }
            match std::fs::read_link(&resolved) {
                Ok(target) => {
                    hops += 1;
                    resolved.pop();
                    pending.extend(target.iter().rev().map(OsStr::to_owned));
                }
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                Err(error) if leads_nowhere(&error) => return Ok(None),
                Err(error) => return Err(error),
            }
        }
        Ok(Some(resolved))
    }
}

/// Whether an error is about where a link points, and not about the storage there.
pub(super) fn leads_nowhere(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG | Errno::ACCESS)
    )
}
