//! The tree that fsspec shows.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::path_tree::PathTree;
use lzofs_storage::FileType;
use pyo3::prelude::*;

use crate::call::{self, call};
use crate::keywords::Keywords;
use crate::reader::Reader;

fn type_name(file_type: FileType) -> &'static str {
    match file_type {
        FileType::Directory => "directory",
        FileType::RegularFile => "file",
        _ => "other",
    }
}

#[pyclass(frozen, module = "lzofs._native")]
pub struct Tree(Arc<PathTree>);

#[pymethods]
impl Tree {
    #[new]
    fn new(source: Option<OsString>, keywords: Keywords) -> PyResult<Self> {
        let source = source.as_deref().map(call::location).transpose()?;
        Ok(Self(PathTree::new(source, keywords.0)))
    }

    fn list(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<(OsString, &'static str)>> {
        let entries = call(py, &self.0.name_of(&path), || self.0.list(&path))?.into_iter();
        let named = entries.map(|(name, kind)| (OsStr::from_bytes(&name).into(), type_name(kind)));
        Ok(named.collect())
    }

    fn type_of(&self, py: Python<'_>, path: PathBuf) -> PyResult<&'static str> {
        call(py, &self.0.name_of(&path), || self.0.file_type(&path)).map(type_name)
    }

    fn describe(
        &self,
        py: Python<'_>,
        path: PathBuf,
    ) -> PyResult<(&'static str, u64, f64, String)> {
        let found = call(py, &self.0.name_of(&path), || self.0.describe(&path))?;
        let mtime = found.modified.0 as f64 + f64::from(found.modified.1) / 1e9;
        Ok((type_name(found.file_type), found.size, mtime, found.version))
    }

    fn open(&self, py: Python<'_>, path: PathBuf) -> PyResult<Reader> {
        call(py, &self.0.name_of(&path), || self.0.open(path)).map(Reader::from)
    }
}
