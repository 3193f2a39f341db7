//! A source folder that is quick to fill.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::io::Errno;
use tempfile::TempDir;

use crate::data::Assembled;
use crate::mount::{Mount, folder};

pub struct SampleTree(TempDir);

impl SampleTree {
    pub fn new() -> Self {
        Self(folder())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: impl AsRef<OsStr>) -> PathBuf {
        self.root().join(name.as_ref())
    }

    /// Makes the folders on the way too. Modes do not depend on the umask.
    pub fn put(&self, name: impl AsRef<OsStr>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        let missing: Vec<&Path> = path.ancestors().skip(1).filter(|p| !p.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder).unwrap();
            chmod(folder, 0o755);
        }
        fs::write(&path, bytes).unwrap();
        chmod(&path, 0o644);
        path
    }

    pub fn put_lzo(&self, name: impl AsRef<OsStr>, content: impl AsRef<[u8]>) -> PathBuf {
        self.put(name, compressed(content).bytes)
    }

    #[track_caller]
    pub fn mount(&self, options: &[&str]) -> Mount {
        Mount::new(self.root(), options)
    }
}

/// In blocks of 4 KiB, with checksums.
pub fn compressed(content: impl AsRef<[u8]>) -> Assembled {
    Assembled::new(content.as_ref().chunks(4096), true)
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

pub fn errno<T>(result: io::Result<T>) -> Option<Errno> {
    result.err().map(|e| Errno::from_io_error(&e).unwrap())
}

/// A change to the source shows within one second.
pub fn let_changes_show() {
    std::thread::sleep(Duration::from_secs(1));
}
