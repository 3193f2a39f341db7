//! How a command ends badly: its message and its exit code.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use lzofs_storage::shown;

pub enum Failure {
    Usage(clap::Error),
    Failed(String),
    /// The command has said what failed.
    Reported,
    /// Whoever read the output has all they wanted.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        let kind = clap::error::ErrorKind::InvalidValue;
        Self::Usage(clap::Error::raw(kind, format!("{message}\n")))
    }

    /// Names the file that an error is about.
    pub fn about<E: Display>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::Failed(format!("{}: {error}", shown(path)))
    }

    pub fn of_output(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Failed(format!("cannot write the output: {error}")),
        }
    }

    pub fn report(self) -> ExitCode {
        match self {
            Self::Usage(error) => {
                let _ = error.print();
                // Help and the version come this way too, with code 0.
                return ExitCode::from(error.exit_code() as u8);
            }
            Self::Failed(message) => complain(message),
            Self::Reported => {}
            Self::ClosedPipe => return ExitCode::SUCCESS,
        }
        ExitCode::FAILURE
    }
}

impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        Self::Usage(error)
    }
}

/// Unlike `eprintln!`, does not panic when standard error is closed.
pub fn complain(message: impl Display) {
    let _ = writeln!(io::stderr(), "lzofs: {message}");
}

pub fn warn_about(path: &Path, warnings: &[String]) {
    for warning in warnings {
        complain(format_args!("{}: warning: {warning}", shown(path)));
    }
}
