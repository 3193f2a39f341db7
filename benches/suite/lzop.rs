//! `lzofs-lzop`, against lzop with the same command line.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::Outcome;
use crate::commands::peak;
use crate::datasets::Datasets;
use crate::measure::{
    alternate, command, decoder_builds, print_header, print_row, time, time_commands,
};
use support::{lzop_binary, succeed};

const ROUNDS: usize = 7;
/// `lzop -9` takes minutes over the whole CSV.
const SAMPLE_LEN: u64 = 8 << 20;
const SMALL_LEN: u64 = 10_000;
const SMALL_RUNS: usize = 500;
/// "Within 1.2 times lzop's time", as a ratio of speeds.
const SMALL_TARGET: f64 = 0.833;

/// Times one way to run a program, whose first words it is given.
fn compare(work: &str, rounds: usize, target: f64, run: impl Fn(&[&str]) -> Duration) {
    let medians = alternate(rounds, || run(&[lzop_binary()]), || run(&["lzop"]));
    print_row(work, medians, None, target);
}

fn with(program: &[&str], option: &str, path: &Path) -> Command {
    command(&[program, &[option]].concat(), path)
}

pub fn run(datasets: &Datasets) -> Outcome {
    let csv = &datasets.csv;
    let scratch = tempfile::tempdir_in(&datasets.folder)?;
    let start_of_csv = |name: &str, len| {
        let path = scratch.path().join(name);
        std::io::copy(
            &mut File::open(&csv.plain)?.take(len),
            &mut File::create(&path)?,
        )
        .map(|_| path)
    };
    let (sample, small) = (
        start_of_csv("sample", SAMPLE_LEN)?,
        start_of_csv("small", SMALL_LEN)?,
    );
    let small_lzo = small.with_extension("lzo");

    print_header();
    for (build, setting) in decoder_builds() {
        for (option, target) in [("-dc", 7.0), ("-tq", 6.0)] {
            let run = |program: &[&str]| time_commands([with(program, option, &csv.lzo)]);
            let ours = || run(&["env", &setting, lzop_binary()]);
            let medians = alternate(ROUNDS, ours, || run(&["lzop"]));
            print_row(
                &format!("`{option}` from a file, {build}"),
                medians,
                None,
                target,
            );
        }
    }
    compare("`-dc` from a pipe to a pipe", ROUNDS, 3.0, |program| {
        let script = "set -o pipefail; cat \"$0\" | \"$@\" -dc | cat";
        let mut pipeline = command(&["bash", "-c", script], &csv.lzo);
        pipeline.args(program);
        time_commands([pipeline])
    });
    compare("`-9`", 3, 1.5, |program| {
        time_commands([with(program, "-9c", &sample)])
    });
    for (work, option, path) in [
        ("compress", "-f", &small),
        ("decompress", "-dc", &small_lzo),
    ] {
        compare(
            &format!("{SMALL_RUNS} runs that {work} 10 KB"),
            ROUNDS,
            SMALL_TARGET,
            |program| {
                let mut run = with(program, option, path);
                run.stdout(Stdio::null());
                time(|| (0..SMALL_RUNS).for_each(|_| assert!(run.status().unwrap().success())))
            },
        );
    }

    let size = |program: &[&str], option| succeed(&mut with(program, option, &sample)).len() as f64;
    let theirs = size(&["lzop"], "-9c");
    let [seven, eight, nine] =
        ["-7c", "-8c", "-9c"].map(|level| size(&[lzop_binary()], level) / theirs);
    println!(
        "\n`-7`, `-8` and `-9` write {seven:.4}, {eight:.4} and {nine:.4} times as many bytes as `lzop -9`.\n"
    );

    println!("| Peak memory, from a pipe | The CSV | Ten times the CSV |\n|---|---|---|");
    for (option, path) in [("-c", &csv.plain), ("-dc", &csv.lzo)] {
        let input = fs::read(path)?;
        // Several members are a warning.
        let words = [lzop_binary(), "--ignore-warn", option];
        let [once, tenfold] =
            [1, 10].map(|copies| peak(command(&words, "-".as_ref()), &input, copies));
        println!("| `{option}` | {once:.1} MiB | {tenfold:.1} MiB |");
    }
    Ok(())
}
