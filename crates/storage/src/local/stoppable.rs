//! Input whose reads another thread can end. A pipe may otherwise keep a reader waiting forever.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

pub struct StoppableInput {
    pub file: File,
    stopped: OwnedFd,
}

impl StoppableInput {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = match path == "-" {
            true => io::stdin().as_fd().try_clone_to_owned()?.into(),
            false => File::open(path)?,
        };
        let stopped = eventfd(0, EventfdFlags::CLOEXEC)?;
        Ok(Self { file, stopped })
    }

    /// Makes every read fail, those that are waiting too.
    pub fn stop(&self) {
        let _ = rustix::io::write(&self.stopped, &1u64.to_ne_bytes());
    }
}

impl Read for &StoppableInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let fds = [self.stopped.as_fd(), self.file.as_fd()];
        let mut fds = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        poll(&mut fds, None)?;
        match fds[0].revents().is_empty() {
            true => (&self.file).read(buffer),
            false => Err(io::Error::other("reading was stopped")),
        }
    }
}
