//! Compressing to a path, a URL or a file object. Nothing is whole before `finish`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_core::write::Output;
use lzofs_format::error::{Error, Result};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{PerProcess, interrupt};
use pyo3::prelude::*;

use crate::call::{self, call};
use crate::file_object::FileObject;
use crate::keywords::Keywords;

enum Sink {
    File(Output),
    Object(FileObject),
}

impl Sink {
    fn inner(&mut self) -> &mut dyn Write {
        match self {
            Self::File(output) => output,
            Self::Object(object) => object,
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}

type Compressor = lzofs::Writer<Sink>;

#[pyclass(frozen, module = "lzofs._native")]
pub struct Writer {
    path: PathBuf,
    /// Empty after a failure, and in a child of `fork`.
    output: PerProcess<Mutex<Option<Compressor>>>,
}

impl Writer {
    fn new(path: PathBuf, sink: Sink) -> Result<Self> {
        let (writer, output) = (lzofs::Writer::new(sink)?, PerProcess::new());
        output.get(|| Mutex::new(Some(writer)));
        Ok(Self { path, output })
    }

    /// `work` gives the output back if it is to go on. Any failure ends it, since bytes are lost.
    fn with(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Compressor) -> Result<Option<Compressor>> + Send,
    ) -> PyResult<()> {
        let done = call(py, &self.path, || {
            let cause = "an earlier write failed, or another process opened the file";
            let mut output = self.output.get(Mutex::default).lock();
            *output = work(output.take().ok_or_else(|| Error::failed(cause))?)?;
            Ok(())
        });
        done.inspect_err(|_| self.abandon(py))
    }
}

#[pymethods]
impl Writer {
    fn write(&self, py: Python<'_>, mut bytes: &[u8]) -> PyResult<()> {
        self.with(py, |mut output| {
            while !bytes.is_empty() {
                interrupt::check()?;
                bytes = &bytes[output.write(bytes)?..];
            }
            Ok(Some(output))
        })
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |mut output| {
            output.flush()?;
            Ok(Some(output))
        })
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |output| match output.finish()? {
            Sink::File(output) => output.finish(None).map(|()| None),
            Sink::Object(_) => Ok(None),
        })
    }

    fn abandon(&self, py: Python<'_>) {
        py.detach(|| *self.output.get(Mutex::default).lock() = None);
    }
}

#[pyfunction]
pub fn create_file(
    py: Python<'_>,
    location: OsString,
    may_replace: bool,
    keywords: Keywords,
) -> PyResult<Writer> {
    let location = call::location(&location)?;
    call(py, &location.name(), || {
        let remotes = Client::shared(&keywords.0.settings).remotes();
        let output = Output::create(&location, &remotes, may_replace)?;
        Writer::new(location.name(), Sink::File(output))
    })
}

#[pyfunction]
pub fn create_stream(py: Python<'_>, file: Py<PyAny>, path: PathBuf) -> PyResult<Writer> {
    call(py, &path.clone(), || {
        Writer::new(path, Sink::Object(FileObject(Arc::new(file))))
    })
}
