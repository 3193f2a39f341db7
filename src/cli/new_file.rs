//! The local files that `compress` and `lzop` make: whole or absent, and like their inputs.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use lzofs_storage::local::{self, AtomicFile};
use lzofs_storage::{Status, Time};
use rustix::fs::{self, Gid, Mode, OFlags, Timespec, Timestamps, Uid};

/// What is `None` stays as it is for any new file.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub mode: Option<u32>,
    pub user_and_group: Option<(u32, u32)>,
    pub atime_and_mtime: Option<(Time, Time)>,
}

impl Attributes {
    pub fn like(status: &Status) -> Self {
        Self {
            mode: Some(status.mode),
            user_and_group: Some((status.uid, status.gid)),
            atime_and_mtime: Some((status.atime, status.version.mtime)),
        }
    }
}

pub struct NewFile {
    output: AtomicFile<Arc<OwnedFd>>,
    folder: Arc<OwnedFd>,
    name: OsString,
}

impl NewFile {
    pub fn at(path: &Path) -> io::Result<Self> {
        let (folder, name) = local::open_parent(path)?;
        Self::within(folder, name.to_owned())
    }

    pub fn within(folder: OwnedFd, name: OsString) -> io::Result<Self> {
        let folder = Arc::new(folder);
        Ok(Self {
            output: AtomicFile::create(Arc::clone(&folder))?,
            folder,
            name,
        })
    }

    pub fn file(&self) -> &File {
        &self.output.file
    }

    /// Gives the file its name. With `must_last`, a power cut then takes neither bytes nor name.
    pub fn finish(
        self,
        attributes: Attributes,
        may_replace: bool,
        must_last: bool,
    ) -> io::Result<()> {
        let file = self.file().try_clone()?;
        // Only root may give a file away, and some network filesystems keep no attributes.
        if let Some((_, group)) = attributes.user_and_group {
            let _ = fs::fchown(&file, None, Some(Gid::from_raw(group)));
        }
        let mode = attributes.mode.unwrap_or_else(|| 0o666 & !local::umask());
        let _ = fs::fchmod(&file, Mode::from_raw_mode(mode & 0o777));
        if let Some((atime, mtime)) = attributes.atime_and_mtime {
            let [last_access, last_modification] = [atime, mtime].map(|time| Timespec {
                tv_sec: time.0,
                tv_nsec: time.1.into(),
            });
            let times = Timestamps {
                last_access,
                last_modification,
            };
            let _ = fs::futimens(&file, &times);
        }
        if must_last {
            file.sync_all()?;
        }
        match may_replace {
            true => self.output.replace(&self.name)?,
            false => self.output.add(&self.name)?,
        }
        // Last, since the kernel may refuse to link another user's file.
        if let Some((user, _)) = attributes.user_and_group {
            let _ = fs::fchown(&file, Some(Uid::from_raw(user)), None);
        }
        if must_last {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            // A folder may be writable and not readable.
            fs::openat(&self.folder, ".", flags, Mode::empty())
                .and_then(fs::fsync)
                .or_else(|_| fs::syncfs(&file))?;
        }
        Ok(())
    }
}

pub fn is_same_file(a: &Status, b: &Status) -> bool {
    a.version.identity == b.version.identity
}

/// Whether `path`, through any links, is that file.
pub fn leads_to(path: &Path, file: &Status) -> bool {
    fs::stat(path).is_ok_and(|found| is_same_file(&found.into(), file))
}
