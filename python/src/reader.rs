//! A position in an open file.

use std::ffi::{OsString, c_int, c_void};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::open_file::OpenFile;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

use crate::call::{self, call};
use crate::file_object::FileObject;
use crate::keywords::Keywords;

/// Only a `BufferedReader` calls it, which lets in one call at a time.
#[pyclass(frozen, module = "lzofs._native")]
pub struct Reader {
    file: OpenFile,
    position: AtomicU64,
}

impl From<OpenFile> for Reader {
    fn from(file: OpenFile) -> Self {
        let position = AtomicU64::new(0);
        Self { file, position }
    }
}

unsafe extern "C" {
    /// In the stable ABI. PyO3 wraps only its successor, which joined that in Python 3.11.
    fn PyObject_AsWriteBuffer(
        object: *mut pyo3::ffi::PyObject,
        start: *mut *mut c_void,
        len: *mut isize,
    ) -> c_int;
}

#[pymethods]
impl Reader {
    #[getter]
    fn is_seekable(&self) -> bool {
        self.file.can_seek
    }

    fn readinto(&self, py: Python<'_>, buffer: &Bound<'_, PyAny>) -> PyResult<usize> {
        let view = PyMemoryView::from(buffer)?;
        let (mut start, mut len) = (std::ptr::null_mut(), 0);
        // SAFETY: on success these are `len` writable bytes in a row, which cannot move or be
        // freed while `view` lives, and nobody else has `view` to release it. As with any
        // `readinto`, the caller keeps other threads off the buffer.
        let into = unsafe {
            match PyObject_AsWriteBuffer(view.as_ptr(), &mut start, &mut len) {
                0 if len == 0 => return Ok(0),
                0 => std::slice::from_raw_parts_mut(start.cast::<u8>(), len as usize),
                _ => return Err(PyErr::fetch(py)),
            }
        };
        let position = self.tell();
        let len = call(py, &self.file.path, || {
            self.file.with(|content| content.read_at(position, into))
        })?;
        self.seek(position + len as u64);
        Ok(len)
    }

    fn seek(&self, position: u64) {
        self.position.store(position, Relaxed);
    }

    fn tell(&self) -> u64 {
        self.position.load(Relaxed)
    }

    fn size(&self, py: Python<'_>) -> PyResult<u64> {
        call(py, &self.file.path, || {
            self.file.with(|content| content.size())
        })
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.file.close());
    }
}

#[pyfunction]
pub fn open_file(py: Python<'_>, location: OsString, keywords: Keywords) -> PyResult<Reader> {
    let (location, settings) = (call::location(&location)?, keywords.0.settings);
    call(py, &location.name(), || {
        OpenFile::at(location, settings).map(Reader::from)
    })
}

/// `start` is where the compressed bytes start in the file object, if it can seek.
#[pyfunction]
pub fn open_stream(
    file: Py<PyAny>,
    start: Option<u64>,
    path: PathBuf,
    keywords: Keywords,
) -> Reader {
    let file = FileObject(Arc::new(file));
    let rewind = move || {
        start.map_or(Ok(()), |start| file.seek(start))?;
        Ok(Box::new(file.clone()) as _)
    };
    OpenFile::of_pipe(path, Arc::new(rewind), start.is_some(), keywords.0.settings).into()
}
