//! `lzofs-hadoop.jar`, in one JVM and in Spark. The rows come from the programs named here.

use std::path::Path;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{finish, script};
use crate::python::run_script;

/// A heap that is resident from the start, so that all growth of the process is native memory.
const JVM_OPTIONS: [&str; 3] = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"];

pub fn run(datasets: &Datasets) -> Outcome {
    let csv = &datasets.csv;
    finish(&mut script("build-jar"))?;
    finish(
        script("run-java")
            .args(JVM_OPTIONS)
            .arg("lzofs.hadoop.bench.Benchmark")
            .args([&csv.plain, &csv.lzo]),
    )?;
    println!();
    let jar = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("lzofs-hadoop.jar");
    run_script("examples/tests/bench_jar.py", &[&csv.lzo, &jar])
}
