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
/// The location, the version, the number of parts, and their bounds if a scan found them.
type Listed = (OsString, String, u64, Option<Vec<Bounds>>);

#[pyfunction]
pub fn list_parts(py: Python<'_>, source: OsString, keywords: Keywords) -> PyResult<Vec<Listed>> {
    let source = call::location(&source)?;
    let files = call(py, &source.name(), || {
        Ok(part::list_parts(&source, &keywords.0))
    })?;
    let files = files.map_err(|(path, error)| errors::to_python(py, &error, &path))?;
    let bounds = |part: &Extent| (part.header_len, part.body.start, part.body.end);
    let as_tuple = |file: ListedFile| {
        let bounds = file
            .scanned
            .map(|list| list.parts.iter().map(bounds).collect());
        (file.location, file.version, file.part_count, bounds)
    };
    Ok(files.into_iter().map(as_tuple).collect())
}

#[pyfunction]
pub fn open_part(
    py: Python<'_>,
    location: OsString,
    version: &str,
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
        OpenFile::at(location, options.settings, portion, Some(version)).map(Reader::from)
    })
}
