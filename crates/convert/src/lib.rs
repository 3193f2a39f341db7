//! Moves a table off LZO, so that its owner dares to delete the old files.
//!
//! This crate decides nothing about which files a table has, or what its text means. It asks
//! `lzofs_table` and `lzofs_rows`.
//!
//! | Step | Module |
//! |---|---|
//! | Where the outputs and the record go | `places` |
//! | What the source, the record and the destination hold now | `survey`, `record` |
//! | What is left to do, and under which names and columns | `plan`, `columns` |
//! | Doing it, so that any interruption leaves a record to go on from | `run` |
//! | One output, made and checked in pieces on all cores | `units`, `sink`, `text`, `typed`, `repack` |

mod check;
mod columns;
mod places;
mod plan;
mod record;
mod repack;
mod report;
mod run;
mod sink;
mod survey;
mod text;
mod typed;
mod units;

pub use lzofs_rows::{Error, Result};
pub use report::{Planned, Report};

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_rows::{ExtraFields, Infer, RowOptions};
use lzofs_storage::Location;
use lzofs_table::Selection;

use self::plan::Plan;
use self::survey::Survey;

/// What becomes of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Parquet,
    Zstd,
    Gzip,
}

impl Target {
    const ALL: [Self; 3] = [Self::Parquet, Self::Zstd, Self::Gzip];

    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
        }
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let mut all = Self::ALL.into_iter();
        (all.find(|target| target.name() == text)).ok_or("expected parquet, zstd or gzip")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Convert(Target),
    /// Says what a conversion would do, and writes nothing.
    DryRun(Target),
    /// Reads every output, and writes nothing.
    Check,
}

pub struct Job {
    pub mode: Mode,
    /// `None` stands for the `LOCATION` of the DDL.
    pub source: Option<Location>,
    pub destination: Location,
    /// `None` puts it beside the destination.
    pub record: Option<Location>,
    pub selection: Selection,
    pub rows: RowOptions,
}

/// Hears how many more stored bytes are done, and how many there are in all.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// The defaults for a caller's options. The originals may be deleted afterwards, so no type is
/// guessed from a sample, and no field is dropped.
pub fn usual_row_options() -> RowOptions {
    RowOptions {
        infer: Infer::All,
        extra_fields: ExtraFields::Bad,
        ..RowOptions::default()
    }
}

/// An error means that nothing was converted. The failures of single files are in the report.
pub fn convert(client: &Arc<Client>, job: &Job, progress: Progress<'_>) -> Result<Report> {
    if client.settings.allow_truncated {
        let cause = "a damaged file gets no output, so truncated ones cannot be allowed";
        return Err(Error::Options(cause.to_owned()));
    }
    let survey = Survey::take(client, job)?;
    match job.mode {
        Mode::Check => Ok(check::check(client, survey, progress)),
        Mode::DryRun(target) => Plan::make(client, job, target, survey)?.preview(job),
        Mode::Convert(target) => {
            run::run(client, Plan::make(client, job, target, survey)?, progress)
        }
    }
}

/// Names the file that a storage's error is about.
fn about<E: Into<lzofs_format::error::Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Read {
        path: path.to_owned(),
        cause: cause.into(),
    }
}

fn refusal(path: &Path, cause: impl ToString) -> Error {
    about(path)(lzofs_format::error::Error::failed(cause))
}
