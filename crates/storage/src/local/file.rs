//! An open regular file, which others may change while it is read.

use std::fs::File;
use std::io::IoSliceMut;
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lzofs_format::error::{Error, Result};
use lzofs_threads::interrupt;
use lzofs_threads::sync::Mutex;
use rustix::fs::{self, Advice, Mode, OFlags};
use rustix::io::{Errno, ReadWriteFlags, preadv2};

use super::anchor::descriptor_path;
use crate::{Change, Object, Profile, Status};

const FUSE_SUPER_MAGIC: fs::FsWord = 0x6573_5546;
/// ext4 and XFS. Others may ignore the advice to read ahead, or wait for it.
const READ_AHEAD_FILESYSTEMS: [u32; 2] = [0xef53, 0x5846_5342];
/// The kernel takes a lease away after 45 seconds, unless it is configured otherwise.
const LEASE_BREAKS_WITHIN: Duration = Duration::from_secs(60);
/// An append or a rename sets the times a moment before the size or the name, and looks like a
/// rewrite until then.
const CHANGE_SETTLES: Duration = Duration::from_millis(250);
const SETTLING_ROUNDS: usize = 3;

/// The latest look at the file that found its bytes unchanged.
#[derive(Clone)]
struct Unchanged {
    status: Status,
    path: Option<PathBuf>,
}

pub struct LocalFile {
    file: File,
    status: Status,
    /// `None` once it was rewritten: growing afterwards must not make that pass for an append.
    unchanged: Mutex<Option<Unchanged>>,
}

impl LocalFile {
    /// Does not hang on a FIFO, and refuses all but regular files. Waits for a version to settle,
    /// so that no rewrite of it goes unnoticed.
    pub fn open(dir: impl AsFd, name: &Path, follow_link: bool) -> Result<Self> {
        let mut opened = Self::open_now(&dir, name, follow_link)?;
        for _ in 0..SETTLING_ROUNDS {
            let version = opened.status.version;
            if version.unsettled_for().is_none() {
                break;
            }
            while let Some(left) = version.unsettled_for() {
                pause(left)?;
            }
            opened = Self::open_now(&dir, name, follow_link)?;
            // A file that is being written never settles, but its size tells its versions apart.
            if version.change_to(opened.status.version) == Change::Grew {
                break;
            }
        }
        Ok(opened)
    }

    fn open_now(dir: impl AsFd, name: &Path, follow_link: bool) -> Result<Self> {
        let mut flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        flags.set(OFlags::NOFOLLOW, !follow_link);
        let started = Instant::now();
        let file = loop {
            match fs::openat(&dir, name, flags, Mode::empty()) {
                // The holder of a lease has now been asked to give it up.
                Err(Errno::WOULDBLOCK) if started.elapsed() < LEASE_BREAKS_WITHIN => {
                    pause(Duration::MAX)?
                }
                opened => break File::from(opened?),
            }
        };
        let path = current_path(&file);
        let status = Status::of(&file)?;
        if !status.is_file() {
            return Err(Error::failed("not a regular file"));
        }
        Ok(Self {
            file,
            status,
            unchanged: Mutex::new(Some(Unchanged { status, path })),
        })
    }

    fn change_so_far(&self) -> Result<Change> {
        let Some(then) = self.unchanged.lock().as_ref().map(|then| then.status) else {
            return Ok(Change::Rewritten);
        };
        let status = Status::of(&self.file)?;
        if !then.version.differs_in_ctime_alone(status.version) {
            return Ok(then.version.change_to(status.version));
        }
        let path = current_path(&self.file);
        // A path that is newer than the status would leave the next ctime unexplained.
        let is_steady = Status::of(&self.file)?.version == status.version;
        let mut unchanged = self.unchanged.lock();
        let Some(then) = unchanged.as_mut().filter(|_| is_steady) else {
            return Ok(Change::Rewritten);
        };
        let change = then.status.change_to(&status, then.path != path);
        if change == Change::None {
            *then = Unchanged { status, path };
        }
        Ok(change)
    }
}

fn pause(at_most: Duration) -> Result<()> {
    interrupt::check()?;
    std::thread::sleep(interrupt::CHECK_EVERY.min(at_most));
    Ok(())
}

fn current_path(file: &File) -> Option<PathBuf> {
    std::fs::read_link(descriptor_path(file)).ok()
}

impl Object for LocalFile {
    fn status(&self) -> &Status {
        &self.status
    }

    fn profile(&self) -> Profile {
        Profile::DISK
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(into, offset).map_err(|error| {
            let is_short = error.kind() == std::io::ErrorKind::UnexpectedEof;
            match self.change_so_far() {
                Ok(Change::Rewritten | Change::Grew) if is_short => Error::Changed,
                Ok(_) if is_short => Error::failed("the file ends before its size says"),
                // A network filesystem's word for a file that was deleted on its server.
                _ if Errno::from_io_error(&error) == Some(Errno::STALE) => Error::Changed,
                _ => Error::Failed(error.into()),
            }
        })
    }

    fn change(&self) -> Result<Change> {
        let mut deadline = None;
        loop {
            let change = self.change_so_far()?;
            if change != Change::Rewritten || self.unchanged.lock().is_none() {
                return Ok(change);
            }
            let now = Instant::now();
            if now > *deadline.get_or_insert(now + CHANGE_SETTLES) {
                *self.unchanged.lock() = None;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// The kernel's read-ahead around each block header would read most of the file.
    fn expect_scattered_reads(&self, are_scattered: bool) {
        let advice = [Advice::Normal, Advice::Random][usize::from(are_scattered)];
        let _ = fs::fadvise(&self.file, 0, None, advice);
    }

    fn can_be_asked_ahead(&self) -> bool {
        fs::fstatfs(&self.file)
            .is_ok_and(|found| READ_AHEAD_FILESYSTEMS.contains(&(found.f_type as u32)))
    }

    fn ask_ahead(&self, range: Range<u64>) {
        let len = NonZeroU64::new(range.end - range.start);
        let _ = fs::fadvise(&self.file, range.start, len, Advice::WillNeed);
    }

    /// Network filesystems on FUSE tend to serve one read at a time for each handle.
    fn another_handle(&self) -> Option<Box<dyn Object>> {
        let open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        let is_fuse = fs::fstatfs(&self.file).ok()?.f_type == FUSE_SUPER_MAGIC;
        if !is_fuse || open_files.is_some_and(|limit| limit < 1024) {
            return None;
        }
        let another = Self {
            file: File::open(descriptor_path(&self.file)).ok()?,
            status: self.status,
            unchanged: Mutex::new(self.unchanged.lock().clone()),
        };
        another.expect_scattered_reads(true);
        Some(Box::new(another))
    }

    fn is_at_hand(&self) -> bool {
        let byte = &mut [0];
        preadv2(
            &self.file,
            &mut [IoSliceMut::new(byte)],
            0,
            ReadWriteFlags::NOWAIT,
        )
        .is_ok()
    }

    fn as_file(&self) -> Option<&File> {
        Some(&self.file)
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    #[test]
    fn a_file_opens_only_after_the_tick_of_its_last_change() {
        let path = std::env::temp_dir().join(crate::temporary_name());
        std::fs::write(&path, "old").unwrap();
        let ctime = LocalFile::open(fs::CWD, &path, false)
            .unwrap()
            .status
            .version
            .ctime;
        let age = UNIX_EPOCH.elapsed().unwrap() - Duration::new(ctime.0 as u64, ctime.1);
        std::fs::remove_file(path).unwrap();
        assert!(age >= Duration::from_millis(20), "{age:?}");
    }
}
