//! Parts as tuples, which pickle.

use std::ffi::OsString;
use std::path::PathBuf;

use lzofs_core::client::Client;
use lzofs_core::split::Extent;
use lzofs_table::partitions::{self, Partition};
use lzofs_table::{DataFile, Named, listed_portion, parts_of, table_files};
use pyo3::prelude::*;

use crate::call::{self, call};
use crate::errors;
use crate::keywords::Keywords;
use crate::open_file::OpenFile;
use crate::reader::Reader;

/// The header's length, and the start and end of the records.
type Bounds = (u64, u64, u64);
/// The location, the ticket, the partition, and each part's compressed size, with its bounds if a
/// scan found them.
pub type Listed = (OsString, String, Partition, Vec<(u64, Option<Bounds>)>);

#[pyfunction]
pub fn list_parts(
    py: Python<'_>,
    sources: Vec<OsString>,
    keywords: Keywords,
) -> PyResult<Vec<Listed>> {
    let sources = sources.iter().map(|source| call::location(source));
    let (sources, Keywords(options)) = (sources.collect::<PyResult<Vec<_>>>()?, keywords);
    let client = Client::shared(&options.settings);
    let listed = |file: DataFile| {
        let parts = parts_of(&client, &file, &options);
        let parts = parts
            .map_err(|error| (file.location.name(), error))?
            .into_iter();
        let bounds = |part: Extent| (part.header_len, part.body.start, part.body.end);
        let parts = parts.map(|(size, extent)| (size, extent.map(bounds)));
        let (location, partition) = (file.location.with_secrets().into(), file.partition());
        Ok((location, file.ticket, partition, parts.collect()))
    };
    let list = || -> Named<Vec<Listed>> {
        let files = table_files(&client, &sources, &options.selection)?;
        files.into_iter().map(listed).collect()
    };
    let files = call(py, "".as_ref(), || Ok(list()))?;
    files.map_err(|(path, error)| errors::to_python(py, &error, &path))
}

#[pyfunction]
pub fn partition_in(folders: PathBuf) -> Partition {
    partitions::in_folders(&folders)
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
    let portion = listed_portion(&location, number, count, extent, &options);
    call(py, &location.name(), || {
        OpenFile::listed(location, options.settings, portion, ticket).map(Reader::from)
    })
}
