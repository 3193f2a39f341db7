//! `lzofs.convert`.

use std::ffi::OsString;

use lzofs_convert::{Job, Mode, usual_row_options};
use lzofs_core::client::Client;
use lzofs_rows::RowOptions;
use pyo3::prelude::*;

use crate::call::{self, call};
use crate::keywords::Keywords;
use crate::rows::{RowKeywords, invalid, to_python};

/// `places` are the source, the destination and the record. Returns the report as JSON.
#[pyfunction]
pub fn convert(
    py: Python<'_>,
    places: (Option<OsString>, OsString, Option<OsString>),
    to: Option<&str>,
    is_dry_run: bool,
    keywords: Keywords,
    row_keywords: RowKeywords,
) -> PyResult<String> {
    let (Keywords(options), (source, destination, record)) = (keywords, places);
    let job = Job {
        mode: match to.map(str::parse).transpose().map_err(invalid)? {
            Some(target) if is_dry_run => Mode::DryRun(target),
            Some(target) => Mode::Convert(target),
            None => Mode::Check,
        },
        source: source.as_deref().map(call::location).transpose()?,
        destination: call::location(&destination)?,
        record: record.as_deref().map(call::location).transpose()?,
        selection: options.selection,
        rows: RowOptions {
            extra_fields: usual_row_options().extra_fields,
            ..row_keywords.0
        },
    };
    // One of its own keeps its listings from step to step.
    let client = Client::new(options.settings);
    let report = call(py, "".as_ref(), || {
        Ok(lzofs_convert::convert(&client, &job, &|_, _| {}))
    })?;
    Ok(report
        .map_err(|error| to_python(py, error))?
        .to_json()
        .to_string())
}
