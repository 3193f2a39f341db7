//! `benchmark_csv [ROWS]` writes the benchmark CSV to standard output: ten million rows by default,
//! like `9999991,Role76,85,Nokia,11,2016-9-16`, with no header and the same on every run.

use std::io;
use std::process::ExitCode;

use benchmark_csv::{DEFAULT_ROWS, write_csv};

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    let rows = match args.next() {
        Some(rows) => rows.to_str().and_then(|rows| rows.parse().ok()),
        None => Some(DEFAULT_ROWS),
    };
    let (Some(rows), None) = (rows, args.next()) else {
        eprintln!("usage: benchmark_csv [ROWS]");
        return ExitCode::from(2);
    };
    match write_csv(io::stdout().lock(), rows) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("benchmark_csv: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
