//! What commands print: lines for people, JSON for programs, and progress on a terminal.

use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lzofs_command::streams::print;
use lzofs_storage::shown;
use lzofs_table::json_about;
use serde_json::Value;

use super::failure::{Failure, complain, warn_about};

/// Draws on standard error, only if that is a terminal.
pub fn progress(total_bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match total_bytes {
        Some(total) => (
            ProgressBar::new(total),
            "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}, {eta} left",
        ),
        None => (
            ProgressBar::no_length(),
            "{spinner} {bytes} {bytes_per_sec}",
        ),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

/// What a command found out about one file.
#[derive(Default)]
pub struct Finding {
    /// For standard output, after the path.
    pub text: Option<String>,
    /// Null for a file that the report leaves out.
    pub json: Value,
    pub warnings: Vec<String>,
    /// For standard error.
    pub error: Option<String>,
    pub is_failure: bool,
}

impl Finding {
    /// For a file that could not be examined.
    pub fn failed(json: Value, cause: String) -> Self {
        Self {
            json,
            error: Some(cause),
            is_failure: true,
            ..Self::default()
        }
    }
}

/// The findings of one run: lines as they come, or one JSON array at the end.
pub struct Report {
    json: Option<Vec<Value>>,
    has_failure: bool,
    output: Result<(), Failure>,
}

impl Report {
    pub fn new(as_json: bool) -> Self {
        Self {
            json: as_json.then(Vec::new),
            has_failure: false,
            output: Ok(()),
        }
    }

    /// Work goes on after the output fails, since the exit code still speaks of every file.
    pub fn add(&mut self, path: &Path, mut finding: Finding) {
        self.has_failure |= finding.is_failure;
        warn_about(path, &finding.warnings);
        if let Some(error) = &finding.error {
            complain(format_args!("{}: {error}", shown(path)));
        }
        match (&mut self.json, finding.text) {
            (Some(_), _) if finding.json.is_null() => {}
            (Some(all), _) => all.push(json_about(path, finding.json.take())),
            (None, Some(text)) if self.output.is_ok() => {
                self.output = print(format_args!("{}: {text}", shown(path)));
            }
            (None, _) => {}
        }
    }

    pub fn finish(self) -> Result<(), Failure> {
        let output = match self.json {
            Some(all) => print(format_args!("{:#}", Value::from(all))),
            None => self.output,
        };
        match output {
            Ok(()) | Err(Failure::ClosedPipe) if self.has_failure => Err(Failure::Reported),
            output => output,
        }
    }
}
