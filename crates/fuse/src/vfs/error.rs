//! Every way in which an error becomes an errno. Only a changed file gives `ESTALE`.

use std::io::ErrorKind;

use lzofs_format::error::Error;
use rustix::io::Errno;

pub type Result<T> = std::result::Result<T, Errno>;

/// For looking at the tree, whose errors callers should see as they are.
pub fn of_tree(error: &Error) -> Errno {
    match (error, error.cause().and_then(Errno::from_io_error)) {
        // The kernel takes the first for "never ask again". Callers take the second for a dead
        // daemon, and repeat the call after the others.
        (_, Some(Errno::NOSYS | Errno::NOTCONN | Errno::STALE | Errno::INTR | Errno::AGAIN)) => {
            Errno::IO
        }
        (_, Some(errno)) => errno,
        (Error::Absent(_), None) => Errno::NOENT,
        (Error::Refused(_), None) => Errno::ACCESS,
        (error, None) => of_read(error),
    }
}

/// For reading content, where a storage's errno could pass for something harmless.
pub fn of_read(error: &Error) -> Errno {
    match error {
        Error::Changed | Error::Absent(_) => Errno::STALE,
        Error::Interrupted => Errno::INTR,
        Error::Failed(cause) if cause.kind() == ErrorKind::OutOfMemory => Errno::NOMEM,
        Error::Failed(cause) if cause.kind() == ErrorKind::FileTooLarge => Errno::FBIG,
        Error::Damaged(_) | Error::Refused(_) | Error::Failed(_) => Errno::IO,
    }
}

/// For a path that a node was found at. `ESTALE` makes the kernel look it up again.
pub fn of_known_path(errno: Errno) -> Errno {
    match errno {
        Errno::NOENT | Errno::NOTDIR | Errno::LOOP => Errno::STALE,
        errno => errno,
    }
}
