//! Compressing to a path, a URL or a file object. Nothing is whole before `finish`.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;

use lzofs_core::crc;
use lzofs_format::error::{Error, Result};
use lzofs_storage::{FileType, Folder, Remotes, Upload};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{PerProcess, interrupt};
use pyo3::prelude::*;

use crate::call::{self, call};
use crate::file_object::FileObject;

impl Upload for FileObject {
    fn finish(self: Box<Self>, _may_replace: bool) -> Result<()> {
        Ok(())
    }
}

struct Output {
    writer: lzofs::Writer<Box<dyn Upload>>,
    /// The place of a file that may be replaced.
    replaces: Option<(Arc<dyn Folder>, OsString)>,
}

#[pyclass(frozen, module = "lzofs._native")]
pub struct Writer {
    path: PathBuf,
    /// Empty after a failure, and in a child of `fork`.
    output: PerProcess<Mutex<Option<Output>>>,
}

impl Writer {
    fn new(
        path: PathBuf,
        upload: Box<dyn Upload>,
        replaces: Option<(Arc<dyn Folder>, OsString)>,
    ) -> Result<Self> {
        let (writer, output) = (lzofs::Writer::new(upload)?, PerProcess::new());
        output.get(|| Mutex::new(Some(Output { writer, replaces })));
        Ok(Self { path, output })
    }

    /// `work` gives the output back if it is to go on. Any failure ends it, since bytes are lost.
    fn with(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Output) -> Result<Option<Output>> + Send,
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
                bytes = &bytes[output.writer.write(bytes)?..];
            }
            Ok(Some(output))
        })
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |mut output| {
            output.writer.flush()?;
            Ok(Some(output))
        })
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |Output { writer, replaces }| {
            writer.finish()?.finish(replaces.is_some())?;
            // Hadoop would hold the old file's sums against the new one.
            if let Some((folder, name)) = replaces
                && matches!(crc::find(&*folder, &name), Ok(Some(_)))
            {
                folder.remove(&crc::name_for(&name))?;
            }
            Ok(None)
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
    flags: Vec<OsString>,
) -> PyResult<Writer> {
    let (location, settings) = (call::location(&location)?, call::keywords(&flags)?.settings);
    call(py, &location.name(), || {
        let (folder, name) = location.parent(&Remotes::new(&settings.remote, settings.connect))?;
        // A key that may write need not be allowed to look.
        let existing = match may_replace && folder.profile().is_metered {
            true => None,
            false => folder.stat(&name)?,
        };
        let refusal = match existing.map(|status| status.file_type()) {
            Some(_) if !may_replace => ErrorKind::AlreadyExists,
            Some(FileType::Directory) => ErrorKind::IsADirectory,
            _ => {
                let upload = folder.put(&name, existing.as_ref())?;
                return Writer::new(
                    location.name(),
                    upload,
                    may_replace.then_some((folder, name)),
                );
            }
        };
        Err(io::Error::from(refusal).into())
    })
}

#[pyfunction]
pub fn create_stream(py: Python<'_>, file: Py<PyAny>, path: PathBuf) -> PyResult<Writer> {
    call(py, &path.clone(), || {
        Writer::new(path, Box::new(FileObject(Arc::new(file))), None)
    })
}
