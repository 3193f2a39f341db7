//! Where the daemon's log goes.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

/// Facility `daemon`, priority `notice`.
const SYSLOG_PRIORITY: u8 = 29;

/// Takes one line per write.
struct Syslog;

impl Write for Syslog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let head = format!("<{SYSLOG_PRIORITY}>lzofs[{}]: ", std::process::id());
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to(&[head.as_bytes(), line].concat(), "/dev/log")?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// To `file` if there is one; else to syslog from the background and to standard error from the
/// foreground.
pub fn start(file: Option<&Path>, in_background: bool) -> io::Result<()> {
    let writer = match file {
        // The log names files that other users may not be allowed to see.
        Some(path) => BoxMakeWriter::new(
            OpenOptions::new()
                .create(true)
                .append(true)
                .mode(0o600)
                .open(path)?,
        ),
        None if in_background => BoxMakeWriter::new(|| Syslog),
        None => BoxMakeWriter::new(io::stderr),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(writer);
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
