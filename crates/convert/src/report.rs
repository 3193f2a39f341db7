//! What a conversion, a dry run or a check has found.

use std::path::PathBuf;

use lzofs_table::json_about;
use serde_json::{Value, json};

use crate::Error;
use crate::record::{Amount, Finished};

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
        let failures = self.failures.iter().map(|failure| match failure {
            Error::Read { path, cause } => json_about(path, json!({"cause": cause.to_string()})),
            Error::Text {
                path,
                place,
                problem,
            } => {
                let cause = format!("{place}: {problem}");
                let cause = cause.trim_start_matches([',', ':', ' ']);
                json_about(path, json!({"cause": cause}))
            }
            Error::Options(cause) => json!({"path": null, "cause": cause}),
        });
        let planned = self.planned.iter().map(|file| {
            let fields = json!({"output": file.output.to_string_lossy(), "size": file.size});
            json_about(&file.source, fields)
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
