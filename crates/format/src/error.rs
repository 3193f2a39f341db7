//! What can go wrong, sorted by what a caller may conclude from it.

use std::io::{self, ErrorKind};
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, Error>;

/// Only `Damaged` says anything about a file's bytes, so only it may decide a size or be kept.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("the file was rewritten while it was open")]
    Changed,
    /// The storage answered that there is no such name.
    #[error(transparent)]
    Absent(Arc<io::Error>),
    /// The storage answered that this user may not.
    #[error(transparent)]
    Refused(Arc<io::Error>),
    /// Anything else. It may pass.
    #[error(transparent)]
    Failed(Arc<io::Error>),
    #[error("the caller stopped waiting")]
    Interrupted,
}

impl Error {
    /// `NotFound` makes it `Absent`, and `PermissionDenied` makes it `Refused`.
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        io::Error::new(kind, message.to_string()).into()
    }

    pub fn failed(message: impl ToString) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    /// The storage's own error.
    pub fn cause(&self) -> Option<&io::Error> {
        match self {
            Self::Absent(cause) | Self::Refused(cause) | Self::Failed(cause) => Some(cause),
            Self::Damaged(_) | Self::Changed | Self::Interrupted => None,
        }
    }

    /// Puts `what` before the message of a storage's error.
    pub fn about(self, what: impl std::fmt::Display) -> Self {
        match self.cause() {
            Some(cause) => Self::new(cause.kind(), format_args!("{what}: {cause}")),
            None => self,
        }
    }
}

/// `None` in place of `Absent`.
pub fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Absent(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// Gives back an [`Error`] that travelled inside an `io::Error`.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| match error.kind() {
            ErrorKind::NotFound => Self::Absent(error.into()),
            ErrorKind::PermissionDenied => Self::Refused(error.into()),
            _ => Self::Failed(error.into()),
        })
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        io::Error::from(kind).into()
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        io::Error::from(errno).into()
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Damaged(damage) if damage.outcome == Outcome::Truncated => {
                ErrorKind::UnexpectedEof
            }
            Error::Damaged(_) => ErrorKind::InvalidData,
            Error::Changed => ErrorKind::StaleNetworkFileHandle,
            // The standard library's loops repeat a read whose kind is `Interrupted`.
            Error::Interrupted => ErrorKind::Other,
            Error::Absent(cause) | Error::Refused(cause) | Error::Failed(cause) => {
                match cause.raw_os_error() {
                    Some(errno) => return Self::from_raw_os_error(errno),
                    None => cause.kind(),
                }
            }
        };
        Self::new(kind, error)
    }
}

/// A file's state, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Ok,
    Warning,
    Truncated,
    Corrupt,
    Unreadable,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Truncated => "truncated",
            Self::Corrupt => "corrupt",
            Self::Unreadable => "unreadable",
        }
    }
}

/// Which early ends a reader takes for clean ones. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tolerance {
    #[default]
    Strict,
    /// A file that ends exactly after a whole block, as when its writer never closes the stream.
    Unterminated,
    /// Any truncation.
    Truncated,
}

impl Tolerance {
    pub fn new(allow_unterminated: bool, allow_truncated: bool) -> Self {
        match (allow_unterminated, allow_truncated) {
            (_, true) => Self::Truncated,
            (true, false) => Self::Unterminated,
            (false, false) => Self::Strict,
        }
    }
}

impl From<bool> for Tolerance {
    fn from(allow_truncated: bool) -> Self {
        Self::new(false, allow_truncated)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.advising("--allow-unterminated", "--allow-truncated"))]
pub struct Damage {
    pub outcome: Outcome,
    /// Position in the compressed file.
    pub offset: u64,
    pub cause: String,
    /// The least tolerance under which the file reads without this error, if any does.
    pub cure: Option<Tolerance>,
}

impl Damage {
    pub fn new(outcome: Outcome, offset: u64, cause: impl ToString) -> Self {
        Self {
            outcome,
            offset,
            cause: cause.to_string(),
            cure: None,
        }
    }

    /// The message, for a reader that has applied the cure or cannot.
    pub fn without_advice(&self) -> String {
        let (outcome, offset, cause) = (self.outcome.name(), self.offset, &self.cause);
        format!("{outcome} at offset {offset}: {cause}")
    }

    /// The message, with the two options spelled as a front end has them.
    pub fn advising(&self, allow_unterminated: &str, allow_truncated: &str) -> String {
        self.without_advice() + &self.advice(allow_unterminated, allow_truncated)
    }

    /// The clause that names the cure, if there is one.
    pub fn advice(&self, allow_unterminated: &str, allow_truncated: &str) -> String {
        match self.cure {
            Some(Tolerance::Unterminated) => format!(
                "; if its writer leaves the marker out, as Flink does, use {allow_unterminated}"
            ),
            Some(Tolerance::Truncated) => {
                format!("; reading with {allow_truncated} gives the whole blocks")
            }
            Some(Tolerance::Strict) | None => String::new(),
        }
    }
}
