//! A real mount that cannot outlive its test.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{binary, eventually, json, lzofs, names_in, succeed};

/// A temporary folder that other users may enter.
pub fn folder() -> TempDir {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("lzofs-test-")
        .permissions(Permissions::from_mode(0o755));
    builder.tempdir().unwrap()
}

pub fn is_mounted(path: &Path) -> bool {
    let table = fs::read("/proc/self/mountinfo").unwrap();
    String::from_utf8_lossy(&table).contains(&format!(" {} ", path.display()))
}

/// Removes whatever is mounted at a path when dropped, so that a failed test leaves no mount.
pub struct Unmounter(pub PathBuf);

impl Drop for Unmounter {
    fn drop(&mut self) {
        if is_mounted(&self.0) {
            let _ = super::limited("fusermount3")
                .arg("-uz")
                .arg(&self.0)
                .output();
        }
    }
}

pub struct Mount {
    /// `timeout`, which ends the daemon even if the test hangs or is killed.
    supervisor: Child,
    mountpoint: Unmounter,
    scratch: TempDir,
}

impl Mount {
    /// The index store is the mount's own, unless `options` name one.
    #[track_caller]
    pub fn new(source: impl AsRef<Path>, options: &[&str]) -> Self {
        Self::start(source.as_ref(), options, &[], 240)
    }

    /// `wrapper` is a command that runs the daemon, such as `prlimit --nofile=64`.
    #[track_caller]
    pub fn start(source: &Path, options: &[&str], wrapper: &[&str], seconds: u64) -> Self {
        let scratch = folder();
        let mountpoint = scratch.path().join("mnt");
        let supervisor = Command::new("timeout")
            .args(["--kill-after=5", &seconds.to_string()])
            .args(wrapper)
            .args([binary(), "mount", "--foreground"])
            .args([source, &mountpoint])
            .args(options)
            .env("XDG_CACHE_HOME", scratch.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(scratch.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut mount = Self {
            supervisor,
            mountpoint: Unmounter(mountpoint),
            scratch,
        };
        eventually("the mount answers", || {
            let exit = mount.supervisor.try_wait().unwrap();
            assert!(exit.is_none(), "these tests need FUSE: {}", mount.log());
            mount.log().contains("INFO mounted")
        });
        mount
    }

    pub fn root(&self) -> &Path {
        &self.mountpoint.0
    }

    pub fn path(&self, name: impl AsRef<OsStr>) -> PathBuf {
        self.root().join(name.as_ref())
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<OsStr>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The paths of a source's parts, in order.
    #[track_caller]
    pub fn part_paths(&self, source: &str) -> Vec<PathBuf> {
        let folder = self.path(format!("{source}.splits"));
        names_in(&folder)
            .iter()
            .map(|name| folder.join(name))
            .collect()
    }

    #[track_caller]
    pub fn parts(&self, source: &str) -> Vec<Vec<u8>> {
        self.part_paths(source)
            .iter()
            .map(|path| fs::read(path).unwrap())
            .collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.scratch.path().join("log")).unwrap()
    }

    /// One field of `lzofs stats`.
    #[track_caller]
    pub fn stat(&self, field: &str) -> u64 {
        let stats = json(&succeed(lzofs().args(["stats", "--json"]).arg(self.root())));
        stats[field].as_u64().unwrap()
    }

    pub fn daemon(&self) -> Pid {
        Pid::from_raw(self.stat("pid") as i32).unwrap()
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        if let Ok(None) = self.supervisor.try_wait() {
            let _ = kill_process(Pid::from_child(&self.supervisor), Signal::TERM);
            let _ = self.supervisor.wait();
        }
        if std::thread::panicking() {
            eprintln!("The daemon's log:\n{}", self.log());
        }
    }
}
