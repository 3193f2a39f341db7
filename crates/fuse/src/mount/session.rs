//! Attaching a filesystem to the kernel, and saying what to do when that fails.

use std::ffi::{CString, OsStr};
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use fuser::{MountOption, Session, SessionACL};
use rustix::io::Errno;
use rustix::mount::MountFlags;

use super::adapter::{Adapter, Connection};
use super::dispatch::Dispatcher;
use super::unmount;
use crate::vfs::Vfs;

/// What the kernel is told about a mount, and the filesystem need not know.
pub struct KernelOptions {
    pub direct_io: bool,
    pub no_exec: bool,
    pub no_symlinks: bool,
    /// SELinux's `context=` and its kin, each as the kernel reads it.
    pub labels: Vec<String>,
}

/// How many threads take requests from the kernel: enough for every core to decode while others
/// copy.
pub fn receivers(threads: usize) -> usize {
    threads.saturating_add(2).clamp(4, 32)
}

/// Mounts, and returns the loop that serves requests until the mount is gone.
pub fn attach(
    vfs: &Arc<Vfs>,
    options: &KernelOptions,
) -> io::Result<impl FnOnce() -> io::Result<()> + use<>> {
    let device = open_device()?;
    let config = vfs.config();
    let root = config.root.name();
    let (source, mountpoint) = (root.as_os_str(), &config.mountpoint);
    let receivers = receivers(config.client.threads);
    let connection = Arc::new(OnceLock::new());
    let adapter = Adapter::new(
        Arc::clone(vfs),
        Dispatcher::new(receivers)?,
        Arc::clone(&connection),
        options.direct_io,
    );
    let mut fuser = fuser::Config::default();
    fuser.n_threads = Some(receivers);
    fuser.mount_options = fusermount_options(source, options);
    if config.allow_other {
        fuser.acl = SessionACL::All;
        fuser.mount_options.push(MountOption::DefaultPermissions);
    }
    let session = match mount_directly(&device, source, mountpoint, config.allow_other, options) {
        Ok(()) => Session::from_fd(adapter, device.into(), fuser.acl, fuser)
            .inspect_err(|_| drop(unmount::detach(mountpoint, true)))?,
        Err(Errno::PERM) => Session::new(adapter, mountpoint, &fuser).map_err(explain)?,
        Err(errno) => return Err(super::about("the kernel refused")(errno.into())),
    };
    let (notifier, device) = (session.notifier(), session.as_fd().try_clone_to_owned()?);
    connection.get_or_init(|| Connection { notifier, device });
    Ok(move || session.run())
}

/// fuser can name the type only by the option `subtype=`, which kernels before 5.4 refuse.
fn mount_directly(
    device: &File,
    source: &OsStr,
    mountpoint: &Path,
    allow_other: bool,
    options: &KernelOptions,
) -> Result<(), Errno> {
    let mut flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
    flags.set(MountFlags::NOEXEC, options.no_exec);
    flags.set(MountFlags::NOSYMFOLLOW, options.no_symlinks);
    let mut data = vec![format!(
        "fd={},rootmode=40000,user_id={},group_id={}",
        device.as_raw_fd(),
        rustix::process::getuid().as_raw(),
        rustix::process::getgid().as_raw()
    )];
    data.extend(allow_other.then(|| "allow_other,default_permissions".to_owned()));
    data.extend_from_slice(&options.labels);
    let data = CString::new(data.join(",")).map_err(|_| Errno::INVAL)?;
    rustix::mount::mount(source, mountpoint, "fuse.lzofs", flags, &*data)
}

fn fusermount_options(source: &OsStr, options: &KernelOptions) -> Vec<MountOption> {
    let mut all = vec![
        MountOption::RO,
        MountOption::FSName(source.to_string_lossy().into_owned()),
        MountOption::Subtype("lzofs".to_owned()),
    ];
    all.extend(options.no_exec.then_some(MountOption::NoExec));
    let no_symlinks = options.no_symlinks.then(|| "nosymfollow".to_owned());
    let custom = options.labels.iter().cloned().chain(no_symlinks);
    all.extend(custom.map(MountOption::CUSTOM));
    all
}

fn open_device() -> io::Result<File> {
    let error = match OpenOptions::new().read(true).write(true).open("/dev/fuse") {
        Ok(device) => return Ok(device),
        Err(error) => error,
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
