//! Calling Python code from Rust, on a thread that the interpreter's exit may end.
//!
//! Before 3.14, Python ends a daemon thread by `pthread_exit` when it next wants the GIL. That
//! unwinds the thread's stack, and aborts the process at the first frame of Rust's that does not
//! expect it. So, as Python 3.14 and PyO3's own calls do, such a thread is put to sleep for good.

use std::hint::black_box;
use std::mem;

use pyo3::IntoPyObjectExt;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

type Function = unsafe extern "C" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;
type Unwinding = unsafe extern "C-unwind" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;

struct SleepForGood;

impl Drop for SleepForGood {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

pub fn call_method<'py>(
    object: &Bound<'py, PyAny>,
    name: &str,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    let (name, arguments) = (PyString::new(py, name), arguments.into_bound_py_any(py)?);
    // SAFETY: both functions take two live objects, here of the types that they ask for, and
    // return a new reference, or null with an exception set.
    unsafe {
        let method = guarded(ffi::PyObject_GetAttr, object, &name)?;
        guarded(ffi::PyObject_CallObject, &method, &arguments)
    }
}

/// # Safety
///
/// `function` must take these objects, and return a new reference, or null with an exception set.
unsafe fn guarded<'py>(
    function: Function,
    object: &Bound<'py, PyAny>,
    argument: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the two types differ only in whether the callee may unwind. `black_box` keeps the
    // optimizer from seeing PyO3's declaration, which says that it does not.
    let function = black_box(unsafe { mem::transmute::<Function, Unwinding>(function) });
    let guard = SleepForGood;
    // SAFETY: as the caller promises; a `Bound` shows that this thread has the GIL.
    let result = unsafe { function(object.as_ptr(), argument.as_ptr()) };
    mem::forget(guard);
    // SAFETY: as the caller promises.
    unsafe { Bound::from_owned_ptr_or_err(object.py(), result) }
}
