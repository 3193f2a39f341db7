//! What a conversion, a dry run or a check has found.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::Error;
use crate::record::{Amount, Finished};
use crate::sink::hex;

pub struct Planned {
    pub source: PathBuf,
    pub output: PathBuf,
    pub size: u64,
}

/// The totals are of the files whose outputs are current, whichever run made them.
#[derive(Default)]
pub struct Report {
    pub files: u64,
    /// Those of `files` that this run has converted.
    pub converted: u64,
    /// Of the outputs that are Parquet and not copies.
    pub rows: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub failures: Vec<Error>,
    /// What a dry run would convert.
    pub planned: Vec<Planned>,
    /// A dry run's `CREATE TABLE`.
    pub ddl: Option<String>,
}

impl Report {
    pub(crate) fn count(&mut self, source_size: u64, output: &Finished) {
        self.files += 1;
        self.bytes_before += source_size;
        self.bytes_after += output.size;
        if let Amount::Rows(rows) = output.amount {
            self.rows += rows;
        }
    }

    pub fn to_json(&self) -> Value {
        let failures = self.failures.iter().map(|failure| {
            let (path, cause) = match failure {
                Error::Read { path, cause } => (Some(path), cause.to_string()),
                Error::Text {
                    path,
                    place,
                    problem,
                } => {
                    let cause = format!("{place}: {problem}");
                    (
                        Some(path),
                        cause.trim_start_matches([',', ':', ' ']).to_owned(),
                    )
                }
                Error::Options(cause) => (None, cause.clone()),
            };
            with_path(json!({"cause": cause}), path)
        });
        let planned = self.planned.iter().map(|file| {
            let fields = json!({"output": file.output.to_string_lossy(), "size": file.size});
            with_path(fields, Some(&file.source))
        });
        json!({
            "files": self.files,
            "converted": self.converted,
            "rows": self.rows,
            "bytes_before": self.bytes_before,
            "bytes_after": self.bytes_after,
            "failures": Value::from_iter(failures),
            "planned": Value::from_iter(planned),
            "ddl": self.ddl,
        })
    }
}

/// JSON cannot hold a name that is not UTF-8, so such a name also comes as `path_hex`.
fn with_path(mut object: Value, path: Option<&PathBuf>) -> Value {
    object["path"] = json!(path.map(|path| path.to_string_lossy()));
    if let Some(path) = path.filter(|path| path.to_str().is_none()) {
        object["path_hex"] = hex(path.as_os_str().as_bytes()).into();
    }
    object
}
