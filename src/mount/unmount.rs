//! Removing a mount, whether or not its daemon lives.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::mount::UnmountFlags;
use rustix::process::{Pid, PidfdFlags};

use super::table;

const DAEMON_EXITS_WITHIN: Timespec = Timespec {
    tv_sec: 3,
    tv_nsec: 0,
};

/// With `lazy`, the mount goes at once and its daemon stays for the files that are still open.
pub fn unmount(mountpoint: &Path, lazy: bool) -> io::Result<()> {
    let mountpoint = table::canonical(mountpoint)?;
    table::lzofs_device(&mountpoint)?.ok_or_else(super::not_a_mount)?;
    let daemon = (!lazy).then(|| {
        let pid = super::stats(&mountpoint).ok()?.get("pid")?.as_i64()?;
        let pid = Pid::from_raw(pid.try_into().ok().filter(|&pid| pid > 0)?)?;
        rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok()
    });
    detach(&mountpoint, lazy)?;
    if let Some(daemon) = daemon.flatten() {
        // A copy of the mount in another namespace keeps the daemon, so this may time out.
        let exit = &mut [PollFd::new(&daemon, PollFlags::IN)];
        let _ = rustix::event::poll(exit, Some(&DAEMON_EXITS_WITHIN));
    }
    Ok(())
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
            let helper = Command::new("fusermount3")
                .args([if lazy { "-uz" } else { "-u" }, "--"])
                .arg(mountpoint)
                .stdin(Stdio::null())
                .output();
            match helper {
                Ok(output) if output.status.success() => return Ok(()),
                Ok(output) => String::from_utf8_lossy(&output.stderr)
                    .trim()
                    .escape_debug()
                    .to_string(),
                Err(error) => format!("cannot run fusermount3: {error}; install the fuse3 package"),
            }
        }
        Err(errno) => errno.to_string(),
    };
    Err(io::Error::other(match cause.contains("busy") {
        true => format!("{cause}; close its files and leave its folders, or use --lazy"),
        false => cause,
    }))
}
