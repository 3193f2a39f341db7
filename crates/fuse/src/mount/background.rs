//! Going into the background. The program starts itself again, since a process with threads
//! cannot safely fork, and stays until that copy is ready or has failed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

const DAEMON_MARK: &str = "LZOFS_DAEMON";

pub fn is_daemon() -> bool {
    std::env::var_os(DAEMON_MARK).is_some()
}

/// Runs this command line as a daemon. Returns whether it mounted; if not, it has said why.
pub fn start_daemon() -> io::Result<bool> {
    let mut arguments = std::env::args_os();
    let mut daemon = Command::new(std::env::current_exe().map_err(|_| super::no_proc())?)
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .env(DAEMON_MARK, "1")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(super::about("cannot start the daemon's process"))?;
    if let Some(mut pipe) = daemon.stdout.take()
        && pipe.read_exact(&mut [0]).is_ok()
    {
        // The pipe ends once the daemon has let go of the caller's terminal and pipes.
        pipe.read_to_end(&mut Vec::new())?;
        return Ok(true);
    }
    let status = daemon.wait()?;
    match status.code() {
        Some(_) => Ok(false),
        None => Err(io::Error::other(format!("the daemon ended with {status}"))),
    }
}

/// Lets go of the pipes and locks that the caller left open beside the standard streams.
/// To be called before the first thread starts.
pub fn close_inherited_files() -> io::Result<()> {
    for entry in std::fs::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_str().and_then(|n| n.parse().ok());
        if let Some(fd @ 3..) = number {
            // SAFETY: this program opens everything close-on-exec, so nothing in it owns a
            // descriptor without that flag.
            unsafe {
                if libc::fcntl(fd, libc::F_GETFD) == 0 {
                    libc::close(fd);
                }
            }
        }
    }
    Ok(())
}

/// Tells the waiting parent that the mount answers, and leaves its session.
///
/// Not before mounting: autofs lets only the mounter's process group at the mount point.
pub fn report_ready() -> io::Result<()> {
    let _ = rustix::process::setsid();
    let null = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stderr(&null)?;
    io::stdout().write_all(b"\n")?;
    Ok(rustix::stdio::dup2_stdout(&null)?)
}
