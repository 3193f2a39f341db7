//! What the tests of starting and stopping share.

pub mod namespace;
pub mod unit;

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use tempfile::TempDir;

use crate::data::{self, Assembled, BLOCK};
use crate::{assert_same, eventually, json, limited, lzofs, mount, succeed};

/// A source that holds `a.csv.lzo`, and a mount point that is cleared when this is dropped.
pub struct Site {
    pub source: PathBuf,
    pub mountpoint: PathBuf,
    pub content: Vec<u8>,
    folder: TempDir,
}

impl Site {
    pub fn new() -> Self {
        Self::named("data", "mnt")
    }

    pub fn named(source: impl AsRef<OsStr>, mountpoint: impl AsRef<OsStr>) -> Self {
        let folder = mount::folder();
        let site = Self {
            source: folder.path().join(source.as_ref()),
            mountpoint: folder.path().join(mountpoint.as_ref()),
            content: data::text(1, 3 * BLOCK),
            folder,
        };
        let file = site.source.join("a.csv.lzo");
        fs::create_dir(&site.source).unwrap();
        fs::write(
            &file,
            Assembled::new(site.content.chunks(BLOCK), true).bytes,
        )
        .unwrap();
        set_mode(&site.source, 0o755);
        set_mode(&file, 0o644);
        site
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn plain(&self) -> PathBuf {
        self.mountpoint.join("a.csv")
    }

    /// `lzofs mount SOURCE MOUNTPOINT`
    pub fn mount(&self) -> Command {
        self.mount_with(lzofs())
    }

    pub fn mount_with(&self, mut lzofs: Command) -> Command {
        lzofs.args(["mount", "--index-dir=none"]);
        lzofs.args([&self.source, &self.mountpoint]);
        lzofs
    }

    /// `lzofs NAME MOUNTPOINT`
    pub fn command(&self, name: &str) -> Command {
        let mut command = lzofs();
        command.arg(name).arg(&self.mountpoint);
        command
    }

    /// Mounts in the background.
    #[track_caller]
    pub fn start(&self) -> Daemon {
        succeed(&mut self.mount());
        self.daemon()
    }

    #[track_caller]
    pub fn daemon(&self) -> Daemon {
        Daemon::from_stats(&mut self.command("stats"))
    }

    /// A column of findmnt(8), with a line for each mount at the mount point.
    pub fn findmnt(&self, column: &str) -> String {
        let mut findmnt = limited("findmnt");
        findmnt.args(["--noheadings", "--nocanonicalize", "-o", column, "-M"]);
        let output = findmnt.arg(&self.mountpoint).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn is_mounted(&self) -> bool {
        !self.findmnt("FSTYPE").is_empty()
    }

    #[track_caller]
    pub fn assert_reads(&self) {
        self.assert_reads_with(limited("cat"));
    }

    #[track_caller]
    pub fn assert_reads_with(&self, mut cat: Command) {
        assert_same(&succeed(cat.arg(self.plain())), &self.content, "a.csv");
    }

    #[track_caller]
    pub fn assert_nothing_left_of(&self, daemon: &Daemon) {
        daemon.wait();
        assert!(!self.is_mounted(), "the mount is still there");
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let mut fusermount = limited("fusermount3");
        let _ = fusermount.arg("-uz").arg(&self.mountpoint).output();
    }
}

/// A daemon that is killed when this is dropped.
pub struct Daemon {
    pub pid: Pid,
    pidfd: OwnedFd,
}

impl Daemon {
    #[track_caller]
    pub fn from_stats(stats: &mut Command) -> Self {
        let stats = json(&succeed(stats.arg("--json")));
        let pid = Pid::from_raw(stats["pid"].as_i64().unwrap() as i32).unwrap();
        let pidfd = pidfd_open(pid, PidfdFlags::empty()).unwrap();
        Self { pid, pidfd }
    }

    pub fn signal(&self, signal: Signal) {
        pidfd_send_signal(&self.pidfd, signal).unwrap();
    }

    pub fn is_running(&self) -> bool {
        let exit = &mut [PollFd::new(&self.pidfd, PollFlags::IN)];
        poll(exit, Some(&Timespec::default())).unwrap() == 0
    }

    #[track_caller]
    pub fn wait(&self) {
        eventually("the daemon ends", || !self.is_running());
    }

    #[track_caller]
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    pub fn proc_file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid.as_raw_nonzero()).into()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = pidfd_send_signal(&self.pidfd, Signal::KILL);
    }
}

/// A socket that takes datagrams, as those of syslog and of systemd do.
pub struct Inbox(UnixDatagram);

impl Inbox {
    pub fn at(path: impl AsRef<Path>) -> Self {
        let socket = UnixDatagram::bind(path).unwrap();
        let limit = Duration::from_secs(60);
        socket.set_read_timeout(Some(limit)).unwrap();
        Self(socket)
    }

    #[track_caller]
    pub fn receive(&self) -> String {
        let mut message = [0; 4096];
        let len = self.0.recv(&mut message).expect("no message came");
        String::from_utf8_lossy(&message[..len]).into_owned()
    }
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[track_caller]
pub fn assert_says(text: &str, wanted: &[&str]) {
    for wanted in wanted {
        assert!(text.contains(wanted), "no {wanted:?} in: {text}");
    }
}
