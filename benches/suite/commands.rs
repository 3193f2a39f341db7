//! `lzofs cat`, `verify` and `compress`, and the library's writer, against lzop.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::Outcome;
use crate::chart;
use crate::datasets::Datasets;
use crate::measure::{
    alternate, command, decoder_builds, peak_mib, print_header, print_row, time, time_commands,
};
use support::{binary, succeed};

const ROUNDS: usize = 11;

pub fn run(datasets: &Datasets) -> Outcome {
    let csv = &datasets.csv;
    print_header();
    let compare = |work: &str, ours: &[&str], theirs: &str, path, target| {
        let run = |words: &[&str]| time_commands([command(words, path)]);
        let medians = alternate(ROUNDS, || run(ours), || run(&["lzop", theirs]));
        print_row(work, medians, None, target);
        medians
    };
    for (build, setting) in decoder_builds() {
        let cat = ["env", &setting, binary(), "cat"];
        let medians = compare(&format!("`lzofs cat`, {build}"), &cat, "-dc", &csv.lzo, 4.0);
        chart::note(chart::CAT, medians);
        let verify = ["env", &setting, binary(), "verify", "--threads=1"];
        compare(
            &format!("`lzofs verify --threads 1`, {build}"),
            &verify,
            "-tq",
            &csv.lzo,
            4.2,
        );
    }
    let compress = [binary(), "compress", "-o", "-"];
    let medians = compare("`lzofs compress`", &compress, "-c", &csv.plain, 2.6);
    chart::note(chart::COMPRESS, medians);
    compare(
        "`lzofs compress`, web log",
        &compress,
        "-c",
        &datasets.web_log.plain,
        2.0,
    );
    let plain = fs::read(&csv.plain)?;
    let medians = alternate(
        ROUNDS,
        || time(|| write_with_library(&plain)),
        || time(|| write_into_lzop(&plain)),
    );
    print_row(
        "`lzofs::Writer`, against a pipe into lzop",
        medians,
        None,
        2.8,
    );
    let ours = succeed(&mut command(&compress, &csv.plain)).len() as f64;
    let theirs = fs::metadata(&csv.lzo)?.len() as f64;
    println!(
        "\n`lzofs compress` writes {:.4} times as many bytes as lzop.\n",
        ours / theirs
    );

    println!("| Peak memory | The CSV | Ten times the CSV |\n|---|---|---|");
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

fn write_pieces(content: &[u8], mut output: impl Write) {
    content
        .chunks(1 << 20)
        .for_each(|piece| output.write_all(piece).unwrap());
}

fn write_with_library(content: &[u8]) {
    let mut writer = lzofs::Writer::new(fs::File::create("/dev/null").unwrap()).unwrap();
    write_pieces(content, &mut writer);
    writer.finish().unwrap();
}

fn write_into_lzop(content: &[u8]) {
    let mut lzop = Command::new("lzop");
    let mut lzop = lzop
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    write_pieces(content, lzop.stdin.take().unwrap());
    assert!(lzop.wait().unwrap().success());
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
