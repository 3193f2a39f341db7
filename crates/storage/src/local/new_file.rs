//! A file that appears whole or not at all.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use lzofs_format::error::Result;
use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, RenameFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::anchor::{descriptor_path, open_parent};
use crate::{Status, Time, Upload, temporary_name};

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

    /// All but the user.
    pub fn apply_to(self, file: &File) {
        // Only root may give a file away, and some network filesystems keep no attributes.
        if let Some((_, group)) = self.user_and_group {
            let _ = fs::fchown(file, None, Some(Gid::from_raw(group)));
        }
        if let Some(mode) = self.mode {
            let _ = fs::fchmod(file, Mode::from_raw_mode(mode & 0o777));
        }
        if let Some((atime, mtime)) = self.atime_and_mtime {
            let [last_access, last_modification] = [atime, mtime].map(|time| Timespec {
                tv_sec: time.0,
                tv_nsec: time.1.into(),
            });
            let times = Timestamps {
                last_access,
                last_modification,
            };
            let _ = fs::futimens(file, &times);
        }
    }

    pub fn give_away(self, file: &File) {
        if let Some((user, _)) = self.user_and_group {
            let _ = fs::fchown(file, Some(Uid::from_raw(user)), None);
        }
    }
}

/// What a power cut must not take once a file is finished.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lasting {
    #[default]
    Nothing,
    /// It may lose the name, but leaves no empty file under it.
    Bytes,
    BytesAndName,
}

/// Private to its owner until it is finished, and removed unless it is.
pub struct NewFile {
    pub file: File,
    pub attributes: Attributes,
    pub lasting: Lasting,
    dir: Arc<OwnedFd>,
    name: OsString,
    temporary: OsString,
    /// Whether it has the temporary name now.
    is_linked: bool,
}

impl NewFile {
    pub fn at(path: &Path, attributes: Attributes) -> io::Result<Self> {
        let (dir, name) = open_parent(path)?;
        Self::within(dir.into(), name, attributes)
    }

    pub fn within(dir: Arc<OwnedFd>, name: &OsStr, attributes: Attributes) -> io::Result<Self> {
        let temporary = OsString::from(temporary_name());
        let open = |name: &OsStr, flags: OFlags| {
            let flags = flags | OFlags::RDWR | OFlags::CLOEXEC;
            fs::openat(&dir, name, flags, Mode::RUSR | Mode::WUSR)
        };
        // An unnamed file leaves nothing behind even after SIGKILL, but NFS and FUSE lack them.
        // It gets its name through /proc.
        let (fd, is_linked) = match open(".".as_ref(), OFlags::TMPFILE) {
            Ok(fd) if descriptor_path(&fd).exists() => (fd, false),
            _ => (open(&temporary, OFlags::CREATE | OFlags::EXCL)?, true),
        };
        Ok(Self {
            file: fd.into(),
            attributes,
            lasting: Lasting::Nothing,
            dir,
            name: name.to_owned(),
            temporary,
            is_linked,
        })
    }

    pub fn must_sync(&self) -> bool {
        self.lasting >= Lasting::Bytes
    }

    fn rename(&self, may_replace: bool) -> rustix::io::Result<()> {
        let (dir, from, name) = (&self.dir, &self.temporary, &self.name);
        if may_replace {
            return fs::renameat(dir, from, dir, name);
        }
        match fs::renameat_with(dir, from, dir, name, RenameFlags::NOREPLACE) {
            // Network filesystems do not know the flag.
            Err(Errno::INVAL) if Status::at(dir, name.as_ref()).is_ok() => Err(Errno::EXIST),
            Err(Errno::INVAL) => fs::renameat(dir, from, dir, name),
            result => result,
        }
    }

    fn link(&mut self) -> io::Result<()> {
        if self.is_linked {
            // A network filesystem reports a failed write only now.
            return self.file.sync_data();
        }
        let unnamed = descriptor_path(&self.file);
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

/// The mode of any new file. `umask(2)` reads the mask only by setting it, for all threads.
fn usual_mode() -> Option<u32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = (status.lines()).find_map(|line| line.strip_prefix("Umask:"))?;
    Some(0o666 & !u32::from_str_radix(mask.trim(), 8).ok()?)
}

/// The same with no `/proc`, or before Linux 4.7: what an empty file gets.
fn mode_of_probe(dir: &OwnedFd) -> io::Result<u32> {
    let flags = OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let name = temporary_name();
    let status = Status::of(fs::openat(dir, &name, flags, Mode::from_raw_mode(0o666))?);
    fs::unlinkat(dir, &name, AtFlags::empty())?;
    Ok(status?.mode & 0o666)
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for NewFile {
    fn finish(mut self: Box<Self>, may_replace: bool) -> Result<()> {
        if self.attributes.mode.is_none() {
            self.attributes.mode = Some(usual_mode().map_or_else(|| mode_of_probe(&self.dir), Ok)?);
        }
        self.attributes.apply_to(&self.file);
        if self.must_sync() {
            self.file.sync_all()?;
        }
        self.link()?;
        self.rename(may_replace)?;
        self.is_linked = false;
        // Last, since the kernel may refuse to link another user's file.
        self.attributes.give_away(&self.file);
        if self.lasting == Lasting::BytesAndName {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            // A folder may be writable and not readable.
            fs::openat(&self.dir, ".", flags, Mode::empty())
                .and_then(fs::fsync)
                .or_else(|_| fs::syncfs(&self.file))?;
        }
        Ok(())
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if self.is_linked {
            let _ = fs::unlinkat(&self.dir, &self.temporary, AtFlags::empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finished_file_has_the_usual_mode_and_leaves_its_temporary_name_to_others() {
        let path = std::env::temp_dir().join("new");
        let mut new = NewFile::at(&path, Attributes::default()).unwrap();
        let probed = mode_of_probe(&new.dir).unwrap();
        // So that a file has that name after the rename.
        new.name = new.temporary.clone();
        let path = path.with_file_name(&new.name);
        Box::new(new).finish(true).unwrap();
        let mode = Status::at(CWD, &path).unwrap().mode & 0o777;
        std::fs::remove_file(path).unwrap();
        assert_eq!(mode, probed);
    }
}
