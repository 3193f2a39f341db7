//! The daemon, from its checks before mounting to its end.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Resource, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tracing::info;

use super::{background, session, table, unmount};
use crate::sys::shown;
use crate::vfs::{Config, Vfs};

const TIDY_EVERY: Duration = Duration::from_secs(5);
const READAHEAD_KIB: &str = "1024";

enum Event {
    Signal(i32),
    SessionEnded(io::Result<()>),
}

/// Serves the mount until it is removed or a signal comes. The paths need not be canonical.
pub fn serve(mut config: Config, no_exec: bool) -> io::Result<()> {
    (config.source, config.mountpoint) = checked_paths(&config.source, &config.mountpoint)?;
    let mountpoint = config.mountpoint.clone();
    let mut open_files = getrlimit(Resource::Nofile);
    open_files.current = open_files.maximum;
    let _ = setrlimit(Resource::Nofile, open_files);

    let (events, next_event) = mpsc::channel();
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let on_signal = events.clone();
    thread::Builder::new().spawn(move || {
        signals
            .forever()
            .try_for_each(|signal| on_signal.send(Event::Signal(signal)))
    })?;

    // The daemon must not keep the caller's folder busy.
    std::env::set_current_dir("/")?;
    let vfs = Arc::new(Vfs::new(config)?);
    let is_new = !mountpoint.exists();
    fs::create_dir_all(&mountpoint).map_err(about("cannot create the mount point"))?;
    let run_session = session::attach(&vfs, no_exec).inspect_err(|_| {
        if is_new {
            let _ = fs::remove_dir(&mountpoint);
        }
    })?;
    thread::Builder::new().spawn(move || events.send(Event::SessionEnded(run_session())))?;
    let device = table::lzofs_device(&mountpoint).ok().flatten();

    let outcome = announce(&vfs, device.as_deref()).and_then(|()| {
        loop {
            match next_event.recv_timeout(TIDY_EVERY) {
                Ok(Event::SessionEnded(result)) => break result,
                Ok(Event::Signal(signal)) => {
                    info!("stopping on signal {signal}");
                    break Ok(());
                }
                Err(_) => {
                    vfs.tidy();
                    return_free_memory();
                }
            }
        }
    });
    // Another mount may have taken the place of this one.
    let session_is_live = !matches!(next_event.try_recv(), Ok(Event::SessionEnded(_)));
    if session_is_live && device.is_some() && table::lzofs_device(&mountpoint)? == device {
        unmount::detach(&mountpoint, true)?;
    }
    info!("unmounted {}", shown(&mountpoint));
    outcome
}

fn about(what: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{what}: {error}"))
}

/// Waits until the mount answers, and tells whoever started the daemon.
fn announce(vfs: &Vfs, device: Option<&str>) -> io::Result<()> {
    let Config {
        source, mountpoint, ..
    } = vfs.config();
    fs::metadata(mountpoint).map_err(about("the mount does not answer"))?;
    if let Some(device) = device {
        // Only root may; larger requests make sequential reads cheaper.
        let _ = fs::write(
            format!("/sys/class/bdi/{device}/read_ahead_kb"),
            READAHEAD_KIB,
        );
    }
    info!("mounted {} on {}", shown(source), shown(mountpoint));
    match background::is_daemon() {
        true => background::report_ready(),
        false => sd_notify::notify(&[sd_notify::NotifyState::Ready]),
    }
}

fn checked_paths(source: &Path, mountpoint: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let advice = "give the folder that holds the .lzo files";
    let source = fs::canonicalize(source).map_err(|error| {
        io::Error::other(format!("the source {}: {error}; {advice}", shown(source)))
    })?;
    if !source.is_dir() {
        let source = shown(&source);
        return Err(io::Error::other(format!(
            "the source {source} is not a folder; {advice}"
        )));
    }
    let mountpoint = canonical_once_created(&std::path::absolute(mountpoint)?)?;
    if table::lzofs_device(&mountpoint)?.is_some() {
        // Unlike attributes, this answer never comes from the kernel's cache.
        if rustix::fs::statvfs(&mountpoint).err() != Some(rustix::io::Errno::NOTCONN) {
            return Err(io::Error::other(
                "an lzofs mount is already there; unmount it first",
            ));
        }
        unmount::detach(&mountpoint, true).map_err(about("cannot clear the dead mount there"))?;
    }
    if is_within(&source, &mountpoint) || is_within(&mountpoint, &source) {
        return Err(io::Error::other(format!(
            "the mount point and the source {} contain one another; pick a mount point outside it",
            shown(&source)
        )));
    }
    Ok((source, mountpoint))
}

fn canonical_once_created(path: &Path) -> io::Result<PathBuf> {
    match (table::canonical(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
            Ok(canonical_once_created(parent)?.join(name))
        }
        (result, ..) => result,
    }
}

/// By identity, since a bind mount gives a folder a second path.
fn is_within(inner: &Path, outer: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|meta| (meta.dev(), meta.ino()));
    let outer = identity(outer);
    outer.is_some() && inner.ancestors().any(|folder| identity(folder) == outer)
}

/// glibc keeps freed memory for itself, as after the kernel forgets a large tree.
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` takes no pointer and is thread-safe.
    unsafe {
        libc::malloc_trim(0);
    }
}
