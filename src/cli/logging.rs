//! Where the daemon's log goes.

use std::ffi::OsString;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::sync::Mutex;

use lzofs_storage::Status;
use lzofs_storage::local::open_parent;
use rustix::fs::{Mode, OFlags};
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

const DAEMON_FACILITY: u8 = 3 << 3;
const SYSLOG: &str = "/dev/log";
/// The log names files that other users may not be allowed to see.
const LOG_FILE_MODE: u32 = 0o600;

/// Follows its name: after a rotation, the next line goes to a new file.
struct LogFile {
    file: File,
    /// With the file's name there. `None` for a pipe or a device.
    folder: Option<(OwnedFd, OsString)>,
}

impl LogFile {
    fn open(path: &Path) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        let file = options
            .create(true)
            .append(true)
            .mode(LOG_FILE_MODE)
            .open(path)?;
        let real_path = path.canonicalize().ok().filter(|path| path.is_file());
        let folder = real_path.and_then(|path| {
            let (folder, name) = open_parent(&path).ok()?;
            Some((folder, name.to_owned()))
        });
        Ok(Self { file, folder })
    }

    /// Never through a link, which whoever may write in the folder could have put there.
    fn reopened(&self) -> Option<File> {
        let (folder, name) = self.folder.as_ref()?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND | OFlags::CLOEXEC;
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let mode = Mode::from_raw_mode(LOG_FILE_MODE);
        let file = rustix::fs::openat(folder, name, flags, mode).ok()?;
        let status = Status::of(&file).ok()?;
        (status.is_file() && status.links == 1).then(|| file.into())
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(file) = self.reopened() {
            self.file = file;
        }
        self.file.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A log that keeps the time by itself, and takes a priority before each line.
#[derive(Clone, Copy)]
enum SystemLog {
    Syslog,
    /// Through standard error.
    Journal,
}

/// Takes one line per write.
struct SystemLine(SystemLog, Level);

impl MakeWriter<'_> for SystemLog {
    type Writer = SystemLine;

    fn make_writer(&self) -> SystemLine {
        SystemLine(*self, Level::INFO)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> SystemLine {
        SystemLine(*self, *event.level())
    }
}

impl Write for SystemLine {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let severity = match self.1 {
            Level::ERROR => 3,
            Level::WARN => 4,
            _ => 6,
        };
        let after = |head: String| [head.as_bytes(), line].concat();
        match self.0 {
            SystemLog::Journal => io::stderr().write_all(&after(format!("<{severity}>")))?,
            SystemLog::Syslog => {
                let (priority, pid) = (DAEMON_FACILITY | severity, std::process::id());
                let socket = UnixDatagram::unbound()?;
                // A stuck syslog daemon must not stall reads.
                socket.set_nonblocking(true)?;
                socket.send_to(&after(format!("<{priority}>lzofs[{pid}]: ")), SYSLOG)?;
            }
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// systemd names the stream that it connected, which a redirection may have replaced since.
fn stderr_is_journal() -> bool {
    rustix::fs::fstat(io::stderr()).is_ok_and(|stderr| {
        std::env::var("JOURNAL_STREAM") == Ok(format!("{}:{}", stderr.st_dev, stderr.st_ino))
    })
}

/// Where a daemon logs on a system with no syslog, as in most containers.
fn file_in_place_of_syslog() -> io::Result<Option<LogFile>> {
    if UnixDatagram::unbound()?.connect(SYSLOG).is_ok() {
        return Ok(None);
    }
    let state = dirs::state_dir().ok_or(io::ErrorKind::NotFound)?;
    let folder = state.join("lzofs");
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    LogFile::open(&folder.join("mount.log")).map(Some)
}

pub fn warn_if_daemons_log_is_lost() {
    if let Err(error) = file_in_place_of_syslog() {
        let _ = writeln!(
            io::stderr(),
            "lzofs: warning: this mount's log is lost, with no syslog and no state folder: \
             {error}; use --log-file"
        );
    }
}

/// To `file` if there is one; else to syslog from the background and to standard error from the
/// foreground.
pub fn start(file: Option<&Path>, in_background: bool) -> io::Result<()> {
    let file = match file {
        Some(path) => Some(LogFile::open(path)?),
        // The command that started this daemon warns of a failure.
        None if in_background => file_in_place_of_syslog().unwrap_or(None),
        None => None,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false);
    let system_log = match in_background {
        true => Some(SystemLog::Syslog),
        false => stderr_is_journal().then_some(SystemLog::Journal),
    };
    let lines = match (file, system_log) {
        (Some(file), _) => lines.with_writer(Mutex::new(file)).boxed(),
        (None, Some(log)) => {
            let bare_lines = lines.without_time().with_level(false);
            bare_lines.with_writer(log).boxed()
        }
        (None, None) => lines.with_writer(io::stderr).boxed(),
    };
    let wanted = Targets::new()
        .with_target("lzofs", Level::INFO)
        // It would report each second answer to `readdirplus`.
        .with_target("fuser::reply", LevelFilter::OFF)
        .with_default(Level::ERROR);
    tracing_subscriber::registry()
        .with(lines)
        .with(wanted)
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("internal error: {panic}")));
    Ok(())
}
