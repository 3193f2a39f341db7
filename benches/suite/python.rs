//! The Python package, from its wheel. The rows come from the scripts named here.

use std::path::Path;
use std::process::Command;

use crate::Outcome;
use crate::datasets::Datasets;

pub fn run(datasets: &Datasets) -> Outcome {
    let (csv, ten_times) = (&datasets.csv, datasets.repeated_csv(10)?);
    run_script(
        "python/benches/bench.py",
        &[&csv.plain, &csv.lzo, &ten_times],
    )
}

pub fn run_spark(datasets: &Datasets) -> Outcome {
    run_script("examples/tests/bench_spark.py", &[&datasets.csv.lzo])
}

fn run_script(script: &str, files: &[&Path]) -> Outcome {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-engines"));
    let status = command
        .args(["scripts/with-servers", "--only-s3", "python", script])
        .args(files)
        .status()?;
    Ok((status.success().then_some(())).ok_or(format!("{script} ended with {status}"))?)
}
