//! A file that appears whole or not at all.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

/// Private to its owner until told otherwise, and removed unless it is committed.
pub struct AtomicFile<D: AsFd> {
    pub file: File,
    dir: D,
    temporary: OsString,
    is_linked: bool,
}

impl<D: AsFd> AtomicFile<D> {
    pub fn create(dir: D) -> io::Result<Self> {
        let temporary = OsString::from(format!(".lzofs-{:016x}.tmp", fastrand::u64(..)));
        let open = |name: &OsStr, flags: OFlags| {
            let flags = flags | OFlags::WRONLY | OFlags::CLOEXEC;
            fs::openat(&dir, name, flags, Mode::RUSR | Mode::WUSR)
        };
        // An unnamed file leaves nothing behind even after SIGKILL, but NFS and FUSE lack them.
        // It gets its name through /proc.
        let (fd, is_linked) = match open(".".as_ref(), OFlags::TMPFILE) {
            Ok(fd) if super::descriptor_path(&fd).exists() => (fd, false),
            _ => (open(&temporary, OFlags::CREATE | OFlags::EXCL)?, true),
        };
        Ok(Self {
            file: fd.into(),
            dir,
            temporary,
            is_linked,
        })
    }

    /// Gives the file its name, in place of any file that has it.
    pub fn replace(mut self, name: &OsStr) -> io::Result<()> {
        self.link()?;
        Ok(fs::renameat(&self.dir, &self.temporary, &self.dir, name)?)
    }

    /// Gives the file its name, or fails with `AlreadyExists`.
    pub fn add(mut self, name: &OsStr) -> io::Result<()> {
        self.link()?;
        let (dir, from) = (&self.dir, &self.temporary);
        match fs::renameat_with(dir, from, dir, name, RenameFlags::NOREPLACE) {
            // Network filesystems do not know the flag.
            Err(Errno::INVAL) if super::Status::at(dir, name.as_ref()).is_ok() => Err(Errno::EXIST),
            Err(Errno::INVAL) => fs::renameat(dir, from, dir, name),
            result => result,
        }
        .map_err(io::Error::from)
    }

    fn link(&mut self) -> io::Result<()> {
        if self.is_linked {
            // A network filesystem reports a failed write only now.
            return self.file.sync_data();
        }
        let unnamed = super::descriptor_path(&self.file);
        fs::linkat(
            CWD,
            unnamed,
            &self.dir,
            &self.temporary,
            AtFlags::SYMLINK_FOLLOW,
        )?;
        self.is_linked = true;
        Ok(())
    }
}

impl<D: AsFd> Drop for AtomicFile<D> {
    fn drop(&mut self) {
        if self.is_linked {
            // After a rename there is nothing left to remove.
            let _ = fs::unlinkat(&self.dir, &self.temporary, AtFlags::empty());
        }
    }
}
