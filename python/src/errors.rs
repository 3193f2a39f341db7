//! Every way in which an error becomes an exception.

use std::io::{self, ErrorKind};
use std::path::Path;

use lzofs_format::error::Error;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

pyo3::import_exception!(lzofs._errors, DamageError);

pub fn to_python(py: Python<'_>, error: &Error, path: &Path) -> PyErr {
    let (mut message, path) = (error.to_string(), path.as_os_str().to_owned());
    let errno = match error {
        Error::Damaged(damage) => {
            let message = damage.advising("allow_unterminated=True", "allow_truncated=True");
            return DamageError::new_err((message, path, damage.offset, damage.outcome.name()));
        }
        Error::Changed => {
            message = "the file has changed since it was opened or listed".to_owned();
            libc::ESTALE
        }
        // Python's buffers repeat a read that fails with EINTR.
        Error::Interrupted => libc::ECANCELED,
        Error::Absent(cause) | Error::Refused(cause) | Error::Failed(cause) => {
            if let Some(raised) = cause
                .get_ref()
                .and_then(|inner| inner.downcast_ref::<PyErr>())
            {
                return raised.clone_ref(py);
            }
            errno_of(cause)
        }
    };
    let message = message.trim_end_matches(&format!(" (os error {errno})"));
    // OSError picks its subclass by the number.
    PyOSError::new_err((errno, message.to_owned(), path))
}

fn errno_of(cause: &io::Error) -> i32 {
    cause.raw_os_error().unwrap_or(match cause.kind() {
        ErrorKind::NotFound => libc::ENOENT,
        ErrorKind::PermissionDenied => libc::EACCES,
        ErrorKind::AlreadyExists => libc::EEXIST,
        ErrorKind::IsADirectory => libc::EISDIR,
        ErrorKind::NotADirectory => libc::ENOTDIR,
        ErrorKind::NotSeekable => libc::ESPIPE,
        ErrorKind::InvalidInput => libc::EINVAL,
        ErrorKind::FileTooLarge => libc::EFBIG,
        ErrorKind::OutOfMemory => libc::ENOMEM,
        ErrorKind::TimedOut => libc::ETIMEDOUT,
        ErrorKind::ConnectionRefused => libc::ECONNREFUSED,
        ErrorKind::WouldBlock => libc::EAGAIN,
        _ => libc::EIO,
    })
}
