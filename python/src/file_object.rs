//! A user's binary file object. It is only ever called on the thread that called us.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use lzofs_format::error::Error;
use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyTuple;

use crate::call::interrupt_with;
use crate::callback::call_method;

#[derive(Clone)]
pub struct FileObject(pub Arc<Py<PyAny>>);

impl FileObject {
    pub fn seek(&self, position: u64) -> io::Result<()> {
        self.with(|file| call_method(file, "seek", (position,)).map(drop))
    }

    /// An exception travels inside the error, to be raised again as itself.
    fn with<T>(&self, work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> io::Result<T> {
        let outcome = Python::try_attach(|py| {
            work(self.0.bind(py)).map_err(|error| {
                if error.is_instance_of::<PyException>(py) {
                    return io::Error::other(error);
                }
                // Ctrl-C must not wait its turn behind the blocks that were read ahead.
                interrupt_with(error);
                Error::Interrupted.into()
            })
        });
        // The interpreter is exiting.
        outcome.unwrap_or_else(|| Err(Error::Interrupted.into()))
    }
}

impl Read for FileObject {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.with(|file| {
            let bytes = call_method(file, "read", (into.len(),))?;
            let refusal = |_| PyTypeError::new_err("the file object's read() must return bytes");
            bytes.extract::<Option<PyBackedBytes>>().map_err(refusal)
        })?;
        let bytes = bytes.ok_or(ErrorKind::WouldBlock)?;
        let too_many = || io::Error::other("the file object gave more bytes than were asked for");
        let into = into.get_mut(..bytes.len()).ok_or_else(too_many)?;
        into.copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

impl Write for FileObject {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (count, is_raw) = self.with(|file| {
            let count: Option<usize> = call_method(file, "write", (bytes,))?.extract()?;
            let raw_file = file.py().import("io")?.getattr("RawIOBase")?;
            Ok((count, file.is_instance(&raw_file)?))
        })?;
        match count {
            Some(count) => Ok(count.min(bytes.len())),
            None if is_raw => Err(ErrorKind::WouldBlock.into()),
            // Many a simple writer returns nothing.
            None => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with(|file| match file.hasattr("flush")? {
            true => call_method(file, "flush", PyTuple::empty(file.py())).map(drop),
            false => Ok(()),
        })
    }
}
