//! A mount namespace in which root may change `/dev` and `/etc` without changing the machine.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};

use super::set_mode;
use crate::{binary, limited};

/// The user `nobody`: fusermount3 wants one that has a name.
pub const USER: u32 = 65534;

/// Runs `test` on a thread with its own mounts: `lzofs` is installed, `/dev/fuse` is open to all,
/// and `/etc/fuse.conf` is empty. Commands that it starts see the same.
pub fn isolated(test: impl FnOnce() + Send) {
    let is_root = rustix::process::geteuid().is_root();
    assert!(is_root, "this test needs root; `make test` uses sudo");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            enter();
            test();
        });
    });
}

fn enter() {
    // SAFETY: takes no pointer, and leaves the table of descriptors shared.
    let status = unsafe { libc::unshare(libc::CLONE_NEWNS) };
    assert_eq!(status, 0, "{}", std::io::Error::last_os_error());
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount_change("/", private).unwrap();

    let devices = ["/dev/null", "/dev/urandom", "/dev/fuse"];
    let devices = devices.map(|path| (path, fs::metadata(path).unwrap().rdev()));
    for folder in ["/dev", "/run", "/usr/local/bin"] {
        mount("tmpfs", folder, "tmpfs", MountFlags::empty(), c"mode=755").unwrap();
    }
    for (path, device) in devices {
        mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), device).unwrap();
        set_mode(path, 0o666);
    }
    fs::write("/usr/local/bin/lzofs", "").unwrap();
    mount_bind(binary(), "/usr/local/bin/lzofs").unwrap();
    cover("/etc/fuse.conf", "");

    // This namespace's copies of other mounts would keep their daemons alive.
    let copies = ["--all", "--lazy", "--no-canonicalize", "--types=fuse.lzofs"];
    limited("umount").args(copies).output().unwrap();
}

/// Hides a file behind one that holds `text` and cannot be run.
pub fn cover(path: impl AsRef<Path>, text: &str) {
    let (_, stand_in) = tempfile::NamedTempFile::new_in("/run")
        .unwrap()
        .keep()
        .unwrap();
    fs::write(&stand_in, text).unwrap();
    set_mode(&stand_in, 0o644);
    mount_bind(stand_in, path.as_ref()).unwrap();
}

pub fn as_user(program: &str) -> Command {
    let mut command = limited("setpriv");
    command.args([format!("--reuid={USER}"), format!("--regid={USER}")]);
    command.args(["--clear-groups", "--reset-env", program]);
    command.current_dir("/");
    command
}
