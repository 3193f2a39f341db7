//! Attaching a filesystem to the kernel, and saying what to do when that fails.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};

use fuser::{MountOption, Session, SessionACL};

use super::adapter::Adapter;
use crate::vfs::Vfs;

/// Mounts, and returns the loop that serves requests until the mount is gone.
pub fn attach(
    vfs: &Arc<Vfs>,
    no_exec: bool,
) -> io::Result<impl FnOnce() -> io::Result<()> + use<>> {
    check_device()?;
    let config = vfs.config();
    // Enough for every core to decode while others copy.
    let reader_threads = (config.threads + 2).clamp(4, 32);

    let mut options = fuser::Config::default();
    options.n_threads = Some(reader_threads);
    options.mount_options = vec![
        MountOption::RO,
        MountOption::FSName(config.source.to_string_lossy().into_owned()),
        // fuser's own `Subtype` is lost when root mounts directly.
        MountOption::CUSTOM("subtype=lzofs".to_owned()),
    ];
    options
        .mount_options
        .extend(no_exec.then_some(MountOption::NoExec));
    if config.allow_other {
        options.acl = SessionACL::All;
        options.mount_options.push(MountOption::DefaultPermissions);
    }
    let notifier = Arc::new(OnceLock::new());
    let adapter = Adapter::new(Arc::clone(vfs), reader_threads, Arc::clone(&notifier));
    let session = Session::new(adapter, &config.mountpoint, &options).map_err(explain)?;
    notifier.get_or_init(|| session.notifier());
    Ok(move || session.run())
}

fn check_device() -> io::Result<()> {
    let Err(error) = OpenOptions::new().read(true).write(true).open("/dev/fuse") else {
        return Ok(());
    };
    let advice = match error.kind() {
        ErrorKind::PermissionDenied => "ask root for `chmod 666 /dev/fuse`",
        _ => "run `modprobe fuse` as root",
    };
    Err(io::Error::other(format!(
        "cannot open /dev/fuse: {error}; {advice}, or start the container with `--device \
         /dev/fuse --cap-add SYS_ADMIN`. `lzofs cat` works without FUSE"
    )))
}

fn explain(error: io::Error) -> io::Error {
    let cause = error.to_string();
    let advice = match error.kind() {
        ErrorKind::NotFound => {
            "an ordinary user mounts through fusermount3: install the fuse3 package"
        }
        _ if cause.contains("user_allow_other") => {
            "add the line `user_allow_other` to /etc/fuse.conf, or mount as root"
        }
        _ if cause.contains("not permitted") => {
            "a container needs `--cap-add SYS_ADMIN`, and fusermount3 its setuid bit, which \
             systemd's NoNewPrivileges turns off"
        }
        _ => return error,
    };
    io::Error::other(format!("{}; {advice}", cause.trim_end()))
}
