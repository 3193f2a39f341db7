//! Standard output, and pipes.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use crate::failure::Failure;

/// Holds a few blocks, so that the two ends seldom wait for each other.
const PIPE_SIZE: usize = 1 << 20;

/// Does nothing to what is not a pipe.
pub fn widen_pipe(file: impl AsFd) {
    let _ = rustix::pipe::fcntl_setpipe_size(file, PIPE_SIZE);
}

/// Standard output without its line buffer.
pub fn raw_stdout() -> Result<File, Failure> {
    widen_pipe(io::stdout());
    let output = io::stdout().as_fd().try_clone_to_owned();
    Ok(output.map_err(Failure::of_output)?.into())
}

pub fn print(text: impl Display) -> Result<(), Failure> {
    writeln!(io::stdout().lock(), "{text}").map_err(Failure::of_output)
}
