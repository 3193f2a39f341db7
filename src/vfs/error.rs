//! Every way in which an error becomes an errno.

use std::io;

use rustix::io::Errno;

use crate::read::ReadError;

/// For looking at the source tree, whose errors callers should see as they are.
pub fn of_io(error: io::Error) -> Errno {
    match Errno::from_io_error(&error) {
        // The kernel takes the first for "never ask again", and callers take the second for a
        // dead daemon.
        Some(Errno::NOSYS | Errno::NOTCONN) | None => Errno::IO,
        Some(errno) => errno,
    }
}

/// For reading content, where a source's errno could pass for something harmless.
pub fn of_read(error: &ReadError) -> Errno {
    match error {
        ReadError::Changed => Errno::STALE,
        ReadError::Io(error) if error.kind() == io::ErrorKind::StaleNetworkFileHandle => {
            Errno::STALE
        }
        ReadError::Io(error) if error.kind() == io::ErrorKind::OutOfMemory => Errno::NOMEM,
        ReadError::Io(_) | ReadError::Damaged(_) => Errno::IO,
    }
}

/// For a path that a node was found at. `ESTALE` makes the kernel look it up again.
pub fn of_known_path(error: io::Error) -> Errno {
    match of_io(error) {
        Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::IO => Errno::STALE,
        errno => errno,
    }
}
