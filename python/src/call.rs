//! What every call from Python goes through: arguments in, then Ctrl-C, errors and warnings out.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::fmt::Arguments;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Once;
use std::time::Instant;

use lzofs_format::error::{Error, Result};
use lzofs_storage::Location;
use lzofs_threads::sync::Mutex;
use lzofs_threads::{PerProcess, interrupt};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::callback::call_method;
use crate::errors;

thread_local! {
    /// What a signal's handler raised while Rust had this thread.
    static INTERRUPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Any thread adds to these, and the next call to return logs them.
static WARNINGS: PerProcess<Mutex<Vec<String>>> = PerProcess::new();

/// Runs `work` without the GIL. Its errors are about `path`.
pub fn call<T: Send>(
    py: Python<'_>,
    path: &Path,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    // Not on import, since the command has its own way with warnings.
    static FORWARDING: Once = Once::new();
    FORWARDING.call_once(|| lzofs::cli::forward_warnings(false, add_warning));
    py.check_signals()?;
    let outcome = py.detach(|| {
        let asked = Cell::new(Instant::now());
        let gave_up = move || {
            // Taking the GIL can take milliseconds.
            if asked.get().elapsed() >= interrupt::CHECK_EVERY {
                if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                    interrupt_with(error);
                }
                asked.set(Instant::now());
            }
            INTERRUPTION.with_borrow(Option::is_some)
        };
        catch_unwind(AssertUnwindSafe(|| interrupt::scope(gave_up, work)))
    });
    if let Some(error) = INTERRUPTION.take() {
        return Err(error);
    }
    log_warnings(py)?;
    let outcome = outcome.unwrap_or_else(|_| Err(Error::failed("an internal error in lzofs")));
    outcome.map_err(|error| errors::to_python(py, &error, path))
}

/// Makes the call that this thread is in raise `error`, whatever else becomes of it.
pub fn interrupt_with(error: PyErr) {
    INTERRUPTION.set(Some(error));
}

fn add_warning(message: Arguments<'_>) {
    WARNINGS
        .get(Mutex::default)
        .lock()
        .push(message.to_string());
}

fn log_warnings(py: Python<'_>) -> PyResult<()> {
    let warnings = std::mem::take(&mut *WARNINGS.get(Mutex::default).lock());
    for warning in warnings {
        let logging = py.import("logging")?;
        let logger = call_method(&logging, "getLogger", ("lzofs",))?;
        call_method(&logger, "warning", ("%s", warning))?;
    }
    Ok(())
}

/// The same place, whatever the working folder becomes.
pub fn location(text: &OsStr) -> PyResult<Location> {
    let location = Location::parse(text).and_then(|location| location.absolute());
    location.map_err(|error| PyValueError::new_err(error.to_string()))
}
