//! Removing a mount, whether or not its daemon lives.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{FlockOperation, FsWord, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::UnmountFlags;
use rustix::process::{Flock, FlockType, PidfdFlags};

use super::mountinfo;

const AUTOFS_SUPER_MAGIC: FsWord = 0x0187;
const DAEMON_EXITS_WITHIN: Timespec = Timespec {
    tv_sec: 3,
    tv_nsec: 0,
};

/// With `lazy`, the mount goes at once and its daemon stays for the files that are still open.
pub fn unmount(mountpoint: &Path, lazy: bool) -> io::Result<()> {
    let mountpoint = mountinfo::canonical(mountpoint)?;
    mountinfo::lzofs_device(&mountpoint)?.ok_or_else(super::not_a_mount)?;
    detach(&mountpoint, lazy)?;
    if !lazy && let Some(daemon) = signer(&mountpoint) {
        // A copy of the mount in another namespace keeps the daemon, so this may time out.
        let exit = &mut [PollFd::new(&daemon, PollFlags::IN)];
        let _ = rustix::event::poll(exit, Some(&DAEMON_EXITS_WITHIN));
    }
    Ok(())
}

/// Not a folder of the automounter: opening that mounts again, and holding it stops the expiry.
pub(super) fn open_to_sign(folder: &Path) -> Option<File> {
    let place = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let is_automounted = rustix::fs::fstatfs(place).ok()?.f_type == AUTOFS_SUPER_MAGIC;
    (!is_automounted).then(|| File::open(folder).ok())?
}

/// Leaves this process's id on the folder that its mount covers, as the owner of a lock. Asking
/// the mount for it would hang `unmount` whenever the daemon hangs.
pub(super) fn sign_until_exit(covered: File) {
    let _ = rustix::fs::fcntl_lock(&covered, FlockOperation::NonBlockingLockShared);
    std::mem::forget(covered);
}

fn signer(uncovered: &Path) -> Option<OwnedFd> {
    let any_lock = Flock::from(FlockType::WriteLock);
    let lock = rustix::process::fcntl_getlk(open_to_sign(uncovered)?, &any_lock).ok()??;
    rustix::process::pidfd_open(lock.pid?, PidfdFlags::empty()).ok()
}

/// Whether a mount has lost its daemon. Unlike attributes, this never comes from a cache.
pub(super) fn is_dead(mountpoint: &Path) -> bool {
    rustix::fs::statvfs(mountpoint).err() == Some(Errno::NOTCONN)
}

pub(super) fn detach(mountpoint: &Path, lazy: bool) -> io::Result<()> {
    let mut flags = UnmountFlags::NOFOLLOW;
    flags.set(UnmountFlags::DETACH, lazy);
    let cause = match rustix::mount::unmount(mountpoint, flags) {
        Ok(()) => return Ok(()),
        Err(Errno::PERM) => {
            // fusermount3 looks the mount up in a file that many containers lack.
            let (program, options) = match Path::new("/etc/mtab").exists() {
                true => ("fusermount3", if lazy { "-uz" } else { "-u" }),
                false => ("umount", if lazy { "-il" } else { "-i" }),
            };
            let helper = Command::new(program)
                .args([options, "--"])
                .arg(mountpoint)
                .stdin(Stdio::null())
                .output();
            match helper {
                Ok(output) if output.status.success() => return Ok(()),
                Ok(output) => String::from_utf8_lossy(&output.stderr)
                    .trim()
                    .escape_debug()
                    .to_string(),
                Err(error) => {
                    format!("cannot run {program}: {error}; install the packages fuse3 and mount")
                }
            }
        }
        Err(errno) => errno.to_string(),
    };
    Err(io::Error::other(match cause.contains("busy") {
        true => format!("{cause}; close its files and leave its folders, or use --lazy"),
        false => cause,
    }))
}
