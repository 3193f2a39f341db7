//! Parts as tuples, which pickle.

use std::ffi::OsString;

use lzofs_core::open_file::OpenFile;
use lzofs_core::part::{self, ListedFile, Portion};
use lzofs_core::split::Extent;
use pyo3::prelude::*;

use crate::call::{self, call};
use crate::errors;
use crate::keywords::Keywords;
use crate::reader::Reader;

/// The header's length, and the start and end of the records.
type Bounds = (u64, u64, u64);
/// The location, the ticket, and each part's compressed size, with its bounds if a scan found them.
type Listed = (OsString, String, Vec<(u64, Option<Bounds>)>);

#[pyfunction]
pub fn list_parts(py: Python<'_>, source: OsString, keywords: Keywords) -> PyResult<Vec<Listed>> {
    let source = call::location(&source)?;
    let files = call(py, &source.name(), || {
        Ok(part::list_parts(&source, &keywords.0))
    })?;
    let files = files.map_err(|(path, error)| errors::to_python(py, &error, &path))?;
    let bounds = |part: Extent| (part.header_len, part.body.start, part.body.end);
    let as_tuple = |file: ListedFile| {
        let parts = file
            .parts
            .into_iter()
            .map(|(size, extent)| (size, extent.map(bounds)));
        (file.location, file.ticket, parts.collect())
    };
    Ok(files.into_iter().map(as_tuple).collect())
}

#[pyfunction]
pub fn open_part(
    py: Python<'_>,
    location: OsString,
    ticket: String,
    number: u64,
    count: u64,
    bounds: Option<Bounds>,
    keywords: Keywords,
) -> PyResult<Reader> {
    let (location, Keywords(options)) = (call::location(&location)?, keywords);
    let extent = bounds.map(|(header_len, start, end)| Extent {
        compressed: 0..0,
        header_len,
        body: start..end,
    });
    let portion = Portion::listed(&location, number, count, extent, &options);
    call(py, &location.name(), || {
        OpenFile::listed(location, options.settings, portion, ticket).map(Reader::from)
    })
}
