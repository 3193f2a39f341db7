//! The daemon, from its checks before mounting to its end.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, io, thread};

use lzofs_storage::{Location, shown};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tracing::{info, warn};

use super::{KernelOptions, about, background, limits, mountinfo, notify, paths, session, unmount};
use crate::vfs::{Config, Vfs};

const TIDY_EVERY: Duration = Duration::from_secs(5);
const READAHEAD_KIB: &str = "512";

enum Event {
    Signal(i32),
    SessionEnded(io::Result<()>),
}

/// Serves the mount until it is removed or a signal comes. The paths need not be canonical.
pub fn serve(mut config: Config, options: &KernelOptions) -> io::Result<()> {
    (config.root, config.mountpoint) = paths::checked(&config)?;
    if background::is_daemon() {
        background::close_inherited_files()?;
    }
    let mountpoint = config.mountpoint.clone();
    if let Some(index_dir) = config.client.index_dir.as_ref().and_then(Location::as_path) {
        paths::check_index_dir(index_dir, &mountpoint)?;
    }
    let receivers = session::receivers(config.client.threads);
    config.client.cache_size = limits::fit_cache(config.client.cache_size, receivers)?;
    limits::check_threads(receivers)?;
    limits::raise_open_files();

    let (events, next_event) = mpsc::channel();
    let mut signals = signal_hook::iterator::Signals::new(stop_signals())?;
    let on_signal = events.clone();
    thread::Builder::new().spawn(move || {
        signals
            .forever()
            .try_for_each(|signal| on_signal.send(Event::Signal(signal)))
    })?;

    let root = config.root.name();
    let vfs =
        Vfs::new(config).map_err(|error| error.about(format_args!("the source {}", shown(&root))));
    let vfs = Arc::new(vfs?);
    // The daemon must not keep the caller's folder busy.
    std::env::set_current_dir("/")?;
    let (covered, run_session) = paths::with_mountpoint(&mountpoint, || {
        let covered = unmount::open_to_sign(&mountpoint);
        Ok((covered, session::attach(&vfs, options)?))
    })?;
    if let Some(covered) = covered {
        unmount::sign_until_exit(covered);
    }
    thread::Builder::new().spawn(move || events.send(Event::SessionEnded(run_session())))?;
    let device = device_at(&mountpoint);
    let is_mounted = || device.is_some() && device_at(&mountpoint) == device;

    let end = announce(&vfs, device.as_deref()).map(|()| wait_for_end(&vfs, &next_event));
    if let Ok(Event::Signal(signal)) = end {
        info!("stopping on signal {signal}");
    }
    let (outcome, is_still_mounted) = match end {
        // The kernel hands the device number out again at once, maybe to a new mount here.
        Ok(Event::SessionEnded(_)) if is_mounted() && unmount::is_dead(&mountpoint) => (
            Err(io::Error::other("the kernel's connection was aborted")),
            true,
        ),
        Ok(Event::SessionEnded(Ok(()))) => (Ok(()), false),
        Ok(Event::SessionEnded(failed)) => (failed, is_mounted()),
        other => (other.map(drop), is_mounted()),
    };
    // Someone else may be unmounting at the same time.
    if is_still_mounted
        && let Err(error) = unmount::detach(&mountpoint, true)
        && is_mounted()
    {
        return Err(about("cannot unmount")(error));
    }
    info!("unmounted {}", shown(&mountpoint));
    outcome
}

fn device_at(mountpoint: &Path) -> Option<String> {
    mountinfo::lzofs_device(mountpoint).ok().flatten()
}

fn wait_for_end(vfs: &Vfs, events: &mpsc::Receiver<Event>) -> Event {
    loop {
        if let Ok(event) = events.recv_timeout(TIDY_EVERY) {
            return event;
        }
        vfs.tidy();
        limits::return_free_memory();
    }
}

/// Waits until the mount answers, and tells whoever started the daemon.
fn announce(vfs: &Vfs, device: Option<&str>) -> io::Result<()> {
    let Config {
        root, mountpoint, ..
    } = vfs.config();
    fs::metadata(mountpoint).map_err(about("the mount does not answer"))?;
    if let Some(device) = device {
        // Only root may; larger requests make sequential reads cheaper.
        let _ = fs::write(
            format!("/sys/class/bdi/{device}/read_ahead_kb"),
            READAHEAD_KIB,
        );
    }
    info!("mounted {} on {}", shown(&root.name()), shown(mountpoint));
    if background::is_daemon() {
        return background::report_ready();
    }
    // The variable may be left over from a service that started the caller.
    if let Err(error) = notify::ready() {
        warn!("cannot report readiness to NOTIFY_SOCKET: {error}");
    }
    Ok(())
}

/// `nohup` asks for hangups to be ignored.
fn stop_signals() -> Vec<i32> {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    let on_hangup = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    match on_hangup {
        libc::SIG_IGN => vec![SIGTERM, SIGINT],
        _ => vec![SIGTERM, SIGINT, SIGHUP],
    }
}
