//! Handing batches to Arrow by its C interfaces.
//!
//! An engine pulls a stream on threads of its own. Nothing here takes the GIL for it, so it cannot
//! deadlock with Python, and may outlive the interpreter.

use std::ffi::{CStr, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{Array, RecordBatch, RecordBatchReader, StructArray};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, Schema, SchemaRef};
use lzofs_rows::{Batches, Error};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{PerProcess, interrupt};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::call::call;
use crate::callback::call_method;
use crate::rows::{invalid, to_python};

const STREAM: &CStr = c"arrow_array_stream";
const ELSEWHERE: &str = "the scan was started by another process, or has been handed to Arrow";

static IS_EXITING: PerProcess<Mutex<bool>> = PerProcess::new();

fn is_exiting() -> &'static Mutex<bool> {
    IS_EXITING.get(Mutex::default)
}

/// For `atexit`. Arrow waits for its threads before the process ends, so those that read a stream
/// must stop waiting for the storage.
#[pyfunction]
pub fn end_scans(py: Python<'_>) -> PyResult<()> {
    *is_exiting().lock() = true;
    log_warnings(py)
}

fn log_warnings(py: Python<'_>) -> PyResult<()> {
    call(py, "".as_ref(), || Ok(()))
}

/// Has the main thread log the warnings when it next runs Python code. After an engine's query, no
/// call into this package may follow that would.
fn log_warnings_soon() {
    extern "C" fn pending(_: *mut c_void) -> c_int {
        Python::attach(|py| {
            log_warnings(py)
                .map_err(|error| error.restore(py))
                .map_or(-1, |()| 0)
        })
    }
    let is_exiting = is_exiting().lock();
    if !*is_exiting {
        // SAFETY: any thread may call this while the interpreter lives, and the lock keeps
        // `end_scans`, which runs before the interpreter's end, from returning meanwhile.
        unsafe { pyo3::ffi::Py_AddPendingCall(Some(pending), std::ptr::null_mut()) };
    }
}

pub fn schema_capsule<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(
        py,
        FFI_ArrowSchema::try_from(schema).map_err(invalid)?,
        c"arrow_schema",
    )
}

#[pyclass(frozen)]
pub struct Batch(pub RecordBatch);

#[pymethods]
impl Batch {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables, reason = "the protocol lets a producer ignore it")]
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let array = FFI_ArrowArray::new(&StructArray::from(self.0.clone()).into_data());
        let array = PyCapsule::new_with_value(py, array, c"arrow_array")?;
        Ok((schema_capsule(py, &self.0.schema())?, array))
    }
}

/// Read either as an iterator, which raises our own exceptions and answers Ctrl-C, or as a stream.
/// A child of `fork` has none of the threads that work for it, so it finds no batches here.
#[pyclass(frozen)]
pub struct Scan {
    batches: PerProcess<Mutex<Option<Batches>>>,
    /// Makes its stream fail.
    is_abandoned: Arc<AtomicBool>,
}

impl Scan {
    pub fn new(batches: Batches) -> Self {
        let scan = Self {
            batches: PerProcess::new(),
            is_abandoned: Arc::default(),
        };
        *scan.batches().lock() = Some(batches);
        scan
    }

    fn batches(&self) -> &Mutex<Option<Batches>> {
        self.batches.get(Mutex::default)
    }

    fn next(&self) -> lzofs_rows::Result<Option<RecordBatch>> {
        match &mut *self.batches().lock() {
            Some(batches) => batches.next().transpose(),
            None => Err(Error::Options(ELSEWHERE.to_owned())),
        }
    }
}

#[pymethods]
impl Scan {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Batch>> {
        let next = call(py, "".as_ref(), || Ok(self.next()))?;
        Ok(next.map_err(|error| to_python(py, error))?.map(Batch))
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables, reason = "the protocol lets a producer ignore it")]
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = self
            .batches()
            .lock()
            .take()
            .ok_or_else(|| invalid(ELSEWHERE))?;
        let stream = Stream {
            schema: batches.schema(),
            scan: Self::new(batches),
            is_abandoned: Arc::clone(&self.is_abandoned),
            ends_at_exit: !*is_exiting().lock(),
        };
        stream_capsule(py, stream)
    }

    /// The stream of `reader`, which is Arrow's filter over this scan's stream.
    fn through<'py>(&self, reader: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyCapsule>> {
        let capsule = call_method(reader, "__arrow_c_stream__", ())?.cast_into::<PyCapsule>()?;
        let pointer = capsule.pointer_checked(Some(STREAM))?;
        // SAFETY: by Arrow's protocol a capsule of this name holds an `ArrowArrayStream`, which its
        // consumer may move out.
        let inner = unsafe { RecordBatchStreamReader::from_raw(pointer.cast().as_ptr()) }
            .map_err(invalid)?;
        let filtered = Filtered {
            schema: inner.schema(),
            reader: PerProcess::new(),
            is_abandoned: Arc::clone(&self.is_abandoned),
        };
        filtered.reader.get(|| Mutex::new(Some(inner)));
        stream_capsule(reader.py(), filtered)
    }
}

fn stream_capsule(
    py: Python<'_>,
    reader: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
}

impl Drop for Scan {
    fn drop(&mut self) {
        // Batches that were left half read warn as they are dropped.
        let batches = self.batches().lock().take();
        if batches.map(drop).is_some() {
            log_warnings_soon();
        }
    }
}

struct Stream {
    schema: SchemaRef,
    scan: Scan,
    is_abandoned: Arc<AtomicBool>,
    /// Not so for a query that another `atexit` function has begun.
    ends_at_exit: bool,
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let (is_abandoned, ends_at_exit) = (Arc::clone(&self.is_abandoned), self.ends_at_exit);
        let gave_up = move || is_abandoned.load(Relaxed) || ends_at_exit && *is_exiting().lock();
        let next = catch_unwind(AssertUnwindSafe(|| {
            interrupt::scope(gave_up, || self.scan.next())
        }));
        let next =
            next.unwrap_or_else(|_| Err(Error::Options("an internal error in lzofs".to_owned())));
        if matches!(next, Ok(None)) {
            log_warnings_soon();
        }
        let to_arrow = |error: Error| {
            // The message becomes a C string.
            let message = error.to_string().replace('\0', r"\0");
            match error {
                Error::Read { cause, .. } => ArrowError::IoError(message, cause.into()),
                Error::Options(_) | Error::Text { .. } => ArrowError::ParseError(message),
            }
        };
        next.map_err(to_arrow).transpose()
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        SchemaRef::clone(&self.schema)
    }
}

/// When a scanner without threads is dropped, Arrow reads it to its end. So this first makes the
/// scan below it fail, and in a child of `fork`, where that read would hang, does not drop it.
struct Filtered {
    schema: SchemaRef,
    reader: PerProcess<Mutex<Option<RecordBatchStreamReader>>>,
    is_abandoned: Arc<AtomicBool>,
}

impl Iterator for Filtered {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut *self.reader.get(Mutex::default).lock() {
            Some(reader) => reader.next(),
            None => Some(Err(ArrowError::ParseError(ELSEWHERE.to_owned()))),
        }
    }
}

impl RecordBatchReader for Filtered {
    fn schema(&self) -> SchemaRef {
        SchemaRef::clone(&self.schema)
    }
}

impl Drop for Filtered {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Relaxed);
    }
}
