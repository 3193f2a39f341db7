//! `lzofs cat` and `lzofs compress`, against lzop.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{alternate, command, peak_mib, print_header, print_row, time_commands};
use support::{binary, succeed};

const ROUNDS: usize = 11;

pub fn run(datasets: &Datasets) -> Outcome {
    let csv = &datasets.csv;
    print_header();
    let compress = [binary(), "compress", "-o", "-"];
    for (work, ours, theirs, path, target) in [
        (
            "`lzofs cat`",
            &[binary(), "cat"][..],
            ["lzop", "-dc"],
            &csv.lzo,
            4.0,
        ),
        (
            "`lzofs compress`",
            &compress,
            ["lzop", "-c"],
            &csv.plain,
            2.6,
        ),
    ] {
        let run = |words: &[&str]| time_commands([command(words, path)]);
        print_row(
            work,
            alternate(ROUNDS, || run(ours), || run(&theirs)),
            None,
            target,
        );
    }
    let ours = succeed(&mut command(&compress, &csv.plain)).len() as f64;
    let theirs = fs::metadata(&csv.lzo)?.len() as f64;
    println!(
        "\n`lzofs compress` writes {:.4} times as many bytes as lzop.\n",
        ours / theirs
    );

    println!("| Peak memory | The CSV | Ten times the CSV |\n|---|---|---|");
    let plain = fs::read(&csv.plain)?;
    let packed = fs::read(&csv.lzo)?;
    let print = |work: &str, [once, tenfold]: [f64; 2]| {
        println!("| {work} | {once:.1} MiB | {tenfold:.1} MiB |");
    };
    let files = [csv.lzo.clone(), datasets.repeated_csv(10)?];
    print(
        "`lzofs cat FILE`",
        files.map(|file| peak(command(&[binary(), "cat"], &file), &[], 0)),
    );
    let piped = |name: &str, input: &[u8]| {
        [1, 10].map(|copies| peak(command(&[binary(), name], "-".as_ref()), input, copies))
    };
    print("`lzofs cat -`", piped("cat", &packed));
    print("`lzofs compress -`", piped("compress", &plain));
    Ok(())
}

/// Watches a command that gets `copies` of `input` on a pipe.
pub fn peak(mut command: Command, input: &[u8], copies: usize) -> f64 {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut peak = 0.0;
    std::thread::scope(|scope| {
        scope.spawn(move || (0..copies).for_each(|_| stdin.write_all(input).unwrap()));
        // An ended process has no such figure.
        while let Some(so_far) = peak_mib(child.id().into()) {
            peak = so_far;
            std::thread::sleep(Duration::from_millis(2));
        }
    });
    assert!(child.wait().unwrap().success());
    peak
}
