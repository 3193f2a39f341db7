//! `lzofs._native`. Its interface is described in `lzofs/_native.pyi`.

mod call;
mod callback;
mod content;
mod convert;
mod errors;
mod file_object;
mod keywords;
mod open_file;
mod parts;
mod path_tree;
mod reader;
mod rows;
mod scan;
mod tree;
mod writer;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;
    use std::process::ExitCode;

    use lzofs::cli;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        convert::convert,
        parts::{list_parts, open_part, partition_in},
        reader::{Reader, open_file, open_stream},
        rows::{Rows, list_row_parts},
        scan::{Batch, Scan, end_scans},
        tree::Tree,
        writer::{Writer, create_file, create_stream},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn without_secrets(location: OsString) -> PyResult<OsString> {
        Ok(crate::call::location(&location)?.name().into())
    }

    #[pyfunction]
    fn character(text: &str) -> PyResult<u8> {
        lzofs_core::options::character(text).map_err(pyo3::exceptions::PyValueError::new_err)
    }

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let code = py.detach(|| cli::run(arguments));
        let _ = std::io::stdout().flush();
        // An `ExitCode` does not tell its number.
        (0..u8::MAX)
            .find(|&number| ExitCode::from(number) == code)
            .unwrap_or(u8::MAX)
    }
}
