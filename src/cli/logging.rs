//! Where the daemon's log goes.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use tracing::{Level, Metadata};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

const DAEMON_FACILITY: u8 = 3 << 3;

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
                socket.send_to(&after(format!("<{priority}>lzofs[{pid}]: ")), "/dev/log")?;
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

/// To `file` if there is one; else to syslog from the background and to standard error from the
/// foreground.
pub fn start(file: Option<&Path>, in_background: bool) -> io::Result<()> {
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false);
    let system_log = match in_background {
        true => Some(SystemLog::Syslog),
        false => stderr_is_journal().then_some(SystemLog::Journal),
    };
    let lines = match (file, system_log) {
        (Some(path), _) => {
            let mut options = OpenOptions::new();
            // The log names files that other users may not be allowed to see.
            options.create(true).append(true).mode(0o600);
            lines.with_writer(options.open(path)?).boxed()
        }
        (None, Some(log)) => {
            let bare_lines = lines.without_time().with_level(false);
            bare_lines.with_writer(log).boxed()
        }
        (None, None) => lines.with_writer(io::stderr).boxed(),
    };
    let wanted = Targets::new()
        .with_target("lzofs", Level::INFO)
        .with_default(Level::ERROR);
    tracing_subscriber::registry()
        .with(lines)
        .with(wanted)
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("internal error: {panic}")));
    Ok(())
}
