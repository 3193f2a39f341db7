//! The Python package, from its wheel. The rows come from the scripts named here.

use std::path::Path;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{finish, script};

pub fn run(datasets: &Datasets) -> Outcome {
    let (csv, ten_times) = (&datasets.csv, datasets.repeated_csv(10)?);
    run_script(
        "python/benches/bench.py",
        &[&csv.plain, &csv.lzo, &ten_times],
    )
}

pub fn run_tables(datasets: &Datasets) -> Outcome {
    let (csv, ten_times) = (&datasets.csv, datasets.repeated_csv(10)?);
    run_script(
        "python/benches/tables.py",
        &[&csv.plain, &csv.lzo, &ten_times],
    )
}

pub fn run_convert(datasets: &Datasets) -> Outcome {
    finish(script("need").arg("zstd"))?;
    let (csv, ten_times) = (&datasets.csv, datasets.repeated_csv(10)?);
    run_script(
        "python/benches/convert.py",
        &[&csv.plain, &csv.lzo, &ten_times],
    )
}

pub fn run_spark(datasets: &Datasets) -> Outcome {
    run_script("examples/tests/bench_spark.py", &[&datasets.csv.lzo])
}

pub fn run_script(name: &str, files: &[&Path]) -> Outcome {
    let python = ["scripts/with-servers", "--only-s3", "python", name];
    finish(script("with-engines").args(python).args(files))
}
