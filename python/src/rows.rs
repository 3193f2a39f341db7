//! A table's typed rows, for `lzofs.dataset`.

use std::ffi::OsString;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{Schema, SchemaRef};
use lzofs_core::client::Client;
use lzofs_core::options;
use lzofs_core::split::Extent;
use lzofs_rows::{Ddl, Error, Input, RowOptions, StoredText, Table, TableSchema};
use lzofs_table::{Options, listed_portion};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::call::{self, call};
use crate::callback::call_method;
use crate::errors;
use crate::keywords::{Given, Keywords};
use crate::parts::{Listed, list_parts};
use crate::scan::{Batch, Scan, schema_capsule};

pyo3::import_exception!(pyarrow, ArrowInvalid);

pub fn to_python(py: Python<'_>, error: Error) -> PyErr {
    match error {
        Error::Options(cause) => PyValueError::new_err(cause),
        Error::Read { path, cause } => errors::to_python(py, &cause, &path),
        // What Arrow's own readers raise, and what this becomes through a C stream.
        Error::Text { .. } => ArrowInvalid::new_err(error.to_string()),
    }
}

/// Any object that gives a schema by Arrow's C interface.
pub struct GivenSchema(SchemaRef);

impl<'py> FromPyObject<'_, 'py> for GivenSchema {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !given.hasattr("__arrow_c_schema__")? {
            return Err(PyTypeError::new_err("schema must be a pyarrow.Schema"));
        }
        let capsule = call_method(&given, "__arrow_c_schema__", ())?.cast_into::<PyCapsule>()?;
        let pointer = capsule.pointer_checked(Some(c"arrow_schema"))?;
        // SAFETY: by Arrow's protocol a capsule of this name holds an `ArrowSchema`, which lives as
        // long as the capsule does.
        let schema = Schema::try_from(unsafe { pointer.cast::<FFI_ArrowSchema>().as_ref() });
        Ok(Self(Arc::new(schema.map_err(invalid)?)))
    }
}

pub fn invalid(cause: impl Display) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

/// The keywords that say what a row is, and whether one gave a size for the parts.
pub struct RowKeywords(pub RowOptions, bool);

impl<'py> FromPyObject<'_, 'py> for RowKeywords {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (given, usual) = (
            Given(keywords.cast::<PyDict>()?.to_owned()),
            RowOptions::default(),
        );
        let ddl = given.get::<String>("ddl")?.map(|text| Ddl::from_str(&text));
        let options = RowOptions {
            format: given.parsed("format", str::parse)?,
            schema: given.get("schema")?.map(|GivenSchema(schema)| schema),
            ddl: ddl.transpose().map_err(invalid)?,
            column_names: given.get("column_names")?,
            delimiter: given.parsed("delimiter", options::character)?,
            quote: given.parsed("quote", options::quote)?,
            escape: given.parsed("escape", str::parse)?,
            encoding: given.parsed("encoding", str::parse)?,
            null_value: given.get("null_value")?,
            skip_rows: given.parsed("skip_rows", str::parse)?,
            block_size: (given.parsed("block_size", options::size)?)
                .map_or(usual.block_size, |size| size as usize),
            bad_values: given
                .parsed("bad_values", str::parse)?
                .unwrap_or(usual.bad_values),
            infer: given.parsed("infer", str::parse)?.unwrap_or(usual.infer),
            partitions: given.get("partitions")?.unwrap_or(usual.partitions),
            ..usual
        };
        Ok(Self(options, given.get("has_split_size")?.unwrap_or(false)))
    }
}

impl RowKeywords {
    /// `keywords` with the rules that cut between these rows.
    fn applied_to(&self, Keywords(mut options): Keywords) -> PyResult<Options> {
        let size = self.1.then_some(options.splits.rules.size);
        options.splits.rules = self.0.split_rules(size).map_err(invalid)?;
        Ok(options)
    }
}

#[pyfunction]
pub fn list_row_parts(
    py: Python<'_>,
    sources: Option<Vec<OsString>>,
    keywords: Keywords,
    row_keywords: RowKeywords,
) -> PyResult<Vec<Listed>> {
    let in_ddl = || Some(vec![row_keywords.0.ddl.as_ref()?.location.as_ref()?.into()]);
    let missing = || PyTypeError::new_err("dataset needs a source, or a ddl with a LOCATION");
    let sources = sources.or_else(in_ddl).ok_or_else(missing)?;
    list_parts(py, sources, Keywords(row_keywords.applied_to(keywords)?))
}

struct Files {
    listed: Vec<Listed>,
    options: Options,
}

impl Files {
    /// The files at these places, or that `part` of each. They belong to this process's client.
    fn inputs(
        &self,
        places: impl IntoIterator<Item = usize>,
        part: Option<usize>,
    ) -> PyResult<Vec<Arc<dyn Input>>> {
        let client = Client::shared(&self.options.settings);
        let input = |place: usize| {
            let (location, ticket, partition, parts) = &self.listed[place];
            let location = call::location(location)?;
            let part = part.map(|number| {
                let extent = parts[number].1.map(|(header_len, start, end)| Extent {
                    compressed: 0..0,
                    header_len,
                    body: start..end,
                });
                let (number, count) = (number as u64, parts.len() as u64);
                (
                    number,
                    listed_portion(&location, number, count, extent, &self.options),
                )
            });
            Ok(Arc::new(StoredText {
                client: Arc::clone(&client),
                location,
                ticket: ticket.clone(),
                partition: partition.clone(),
                part,
            }) as _)
        };
        places.into_iter().map(input).collect()
    }

    fn all(&self) -> PyResult<Vec<Arc<dyn Input>>> {
        self.inputs(0..self.listed.len(), None)
    }
}

#[pyclass(frozen)]
pub struct Rows {
    table: Table,
    files: Files,
}

#[pymethods]
impl Rows {
    /// `described` is the schema and the names of the partitions, if an earlier `Rows` found them.
    #[new]
    fn new(
        py: Python<'_>,
        files: Vec<Listed>,
        keywords: Keywords,
        row_keywords: RowKeywords,
        described: Option<(GivenSchema, Vec<String>)>,
    ) -> PyResult<Self> {
        let files = Files {
            listed: files,
            options: row_keywords.applied_to(keywords)?,
        };
        let (options, threads) = (&row_keywords.0, files.options.settings.threads);
        let table = match described {
            Some((GivenSchema(columns), partitions)) => Table::with_schema(
                options,
                TableSchema {
                    columns,
                    partitions,
                },
                threads,
            ),
            None => {
                let inputs = files.all()?;
                call(py, "".as_ref(), || {
                    Ok(Table::describe(options, &inputs, threads))
                })?
            }
        };
        let table = table.map_err(|error| to_python(py, error))?;
        Ok(Self { table, files })
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        schema_capsule(py, &self.table.schema().columns)
    }

    /// With a row for each file.
    fn partition_values(&self, py: Python<'_>) -> PyResult<Batch> {
        let values = self.table.partition_values(&self.files.all()?);
        values.map(Batch).map_err(|error| to_python(py, error))
    }

    fn scan(&self, files: Vec<usize>, part: Option<usize>, columns: Vec<usize>) -> PyResult<Scan> {
        let batches = self
            .table
            .batches(self.files.inputs(files, part)?, &columns);
        batches.map(Scan::new).map_err(invalid)
    }
}
