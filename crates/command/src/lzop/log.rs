//! Messages, and the exit code that they add up to.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use signal_hook::consts::SIGPIPE;

use super::options::Options;
use crate::failure::{Failure, warn_about};

pub struct Log<'a> {
    options: &'a Options,
    pub errors: usize,
    has_warning: bool,
}

impl<'a> Log<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            errors: 0,
            has_warning: false,
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        if matches!(failure, Failure::ClosedPipe) {
            // tar and shells tell a reader that left from a failure by this signal.
            let _ = signal_hook::low_level::emulate_default_handler(SIGPIPE);
        }
        failure.report();
        self.errors += 1;
    }

    pub fn warn(&mut self, path: &Path, warning: impl ToString) {
        self.has_warning = true;
        if self.options.shows_warnings {
            warn_about(path, &[warning.to_string()]);
        }
    }

    /// Prints a line at this verbosity and above.
    pub fn note(&self, verbosity: u8, line: impl Display) {
        if self.options.verbosity >= verbosity {
            let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        match self.errors {
            0 if self.has_warning && !self.options.ignores_warnings => ExitCode::from(2),
            0 => ExitCode::SUCCESS,
            _ => ExitCode::FAILURE,
        }
    }
}
