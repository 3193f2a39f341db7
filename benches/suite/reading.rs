//! Reading through a mount.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Outcome;
use crate::chart;
use crate::datasets::{Dataset, Datasets};
use crate::decode::{BLOCK_LEN, compressed_blocks, decode_baseline, liblzo2};
use crate::measure::{
    Medians, alternate, command, decoder_builds, print_header, print_row, time, time_commands,
};
use support::mount::{Mount, folder};

const ROUNDS: usize = 11;
const NO_STORE: &str = "--index-dir=none";
const RANDOM_READS: usize = 300;
/// "Within 1.5x" and "within 1.2x", as speed ratios.
const REREAD_TARGET: f64 = 0.67;
const PASSTHROUGH_TARGET: f64 = 0.83;

/// A folder that shows a file as `data.lzo`, with no real file to win over a view.
pub fn source_of(lzo: &Path) -> tempfile::TempDir {
    let source = folder();
    std::os::unix::fs::symlink(lzo, source.path().join("data.lzo")).unwrap();
    source
}

pub fn fresh_mount(lzo: &Path, options: &[&str]) -> (Mount, tempfile::TempDir) {
    let (source, options) = (source_of(lzo), [&[NO_STORE], options].concat());
    (Mount::new(&source, &options), source)
}

pub fn run(datasets: &Datasets) -> Outcome {
    let csv = &datasets.csv;
    print_header();
    let (plain, lzop) = (|mount: &Mount| vec![mount.path("data")], ["lzop", "-dc"]);
    let of_csv = || time_commands([command(&lzop, &csv.lzo)]);
    for (build, setting) in decoder_builds() {
        for (options, target) in [(&[][..], 3.5), (&["--direct-io"], 5.5)] {
            let first_cat = || {
                let (source, options) = (source_of(&csv.lzo), [&[NO_STORE], options].concat());
                let mount = Mount::start(source.path(), &options, &["env", &setting], 240);
                time_commands([command(&["cat"], &mount.path("data"))])
            };
            let work = format!("First `cat` of the CSV, {build}, with options {options:?}");
            let medians = alternate(ROUNDS, first_cat, of_csv);
            print_row(&work, medians, None, target);
            chart::note(chart::MOUNT, medians);
        }
    }
    for (dataset, target) in [
        (&datasets.web_log, 2.3),
        (&datasets.source, 2.5),
        (&datasets.executable, 2.5),
    ] {
        let work = format!("First `cat` of the plain view: {}", dataset.name);
        let medians = first_read(dataset, &[], &["cat"], plain, &lzop);
        print_row(&work, medians, None, target);
    }
    let medians = first_read(&datasets.web_log, &["--direct-io"], &["cat"], plain, &lzop);
    print_row(
        "First `cat` under `--direct-io`: web log",
        medians,
        None,
        3.5,
    );
    // What the kernel alone allows.
    let trivial = datasets.repeated_page()?;
    for options in [&[][..], &["--direct-io"]] {
        let first_cat = || {
            let (mount, _source) = fresh_mount(&trivial, options);
            time_commands([command(&["cat"], &mount.path("data"))])
        };
        let work = format!("First `cat` with little to decode, with options {options:?}");
        print_row(&work, alternate(ROUNDS, first_cat, of_csv), None, None);
    }
    let (wc, pipe) = (["wc", "-l"], ["sh", "-c", "lzop -dc \"$0\" | wc -l"]);
    let medians = first_read(csv, &[], &wc, plain, &pipe);
    print_row("`wc -l` on the plain view", medians, None, 2.5);
    let medians = first_read(csv, &["--direct-io"], &wc, plain, &pipe);
    print_row("The same under `--direct-io`", medians, None, None);
    let parts = |mount: &Mount| mount.part_paths("data.lzo");
    let medians = first_read(csv, &["--parts=2"], &wc, parts, &pipe);
    print_row("Two `wc -l` on `--parts 2`", medians, None, 2.5);

    let direct = [
        "sh",
        "-c",
        "exec dd iflag=direct bs=1M status=none if=\"$0\"",
    ];
    for dataset in [csv, &datasets.web_log] {
        let work = format!(
            "First read with `O_DIRECT`, 1 MiB at a time: {}",
            dataset.name
        );
        print_row(
            &work,
            first_read(dataset, &[], &direct, plain, &lzop),
            None,
            2.5,
        );
    }

    // tmpfs has pages of 4 KiB, as FUSE does. Most disk filesystems have larger ones.
    let in_tmpfs = tempfile::NamedTempFile::new_in("/dev/shm")?;
    fs::copy(&csv.plain, &in_tmpfs)?;
    let again = "Reading the plain view again";
    cached_read(again, csv, "data", &csv.plain, Some(REREAD_TARGET));
    cached_read(
        "The same, against tmpfs",
        csv,
        "data",
        in_tmpfs.path(),
        None,
    );
    let through = "Reading `NAME.lzo` through the mount";
    cached_read(through, csv, "data.lzo", &csv.lzo, Some(PASSTHROUGH_TARGET));
    random_reads(csv)
}

/// Each round has its own mount, since the speed depends on where in memory the pages land.
fn cached_read(work: &str, dataset: &Dataset, name: &str, real: &Path, target: Option<f64>) {
    let second_cat = |path: &Path| {
        time_commands([command(&["cat"], path)]);
        time_commands([command(&["cat"], path)])
    };
    let ours = || second_cat(&fresh_mount(&dataset.lzo, &[]).0.path(name));
    print_row(
        work,
        alternate(ROUNDS, ours, || second_cat(real)),
        None,
        target,
    );
}

/// The time covers the scan, and finding the parts.
fn first_read(
    dataset: &Dataset,
    options: &[&str],
    reader: &[&str],
    inputs: impl Fn(&Mount) -> Vec<PathBuf>,
    baseline: &[&str],
) -> Medians {
    alternate(
        ROUNDS,
        || {
            let (mount, _source) = fresh_mount(&dataset.lzo, options);
            time(|| {
                time_commands(inputs(&mount).iter().map(|path| command(reader, path)));
            })
        },
        || time_commands([command(baseline, &dataset.lzo)]),
    )
}

/// The mean of reads that are each of a block that neither the daemon nor the kernel has decoded.
pub fn random_read(mount: &Mount) -> Duration {
    let plain = File::open(mount.path("data")).unwrap();
    let chosen = random_blocks(plain.metadata().unwrap().len() as usize / BLOCK_LEN);
    let mut rng = fastrand::Rng::with_seed(2);
    let read = |block: &usize| {
        let offset = block * BLOCK_LEN + rng.usize(..BLOCK_LEN / 4096) * 4096;
        plain.read_exact_at(&mut [0; 4096], offset as u64).unwrap();
    };
    time(|| chosen.iter().for_each(read)) / RANDOM_READS as u32
}

fn random_blocks(whole_blocks: usize) -> Vec<usize> {
    let mut chosen: Vec<usize> = (1..whole_blocks).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut chosen);
    chosen.truncate(RANDOM_READS);
    chosen
}

fn random_reads(csv: &Dataset) -> Outcome {
    let file = fs::read(&csv.lzo)?;
    let blocks = compressed_blocks(&file).ok_or("the CSV is not a whole lzop file")?;
    let chosen = random_blocks(blocks.len() - 1);
    let (decompress, mut output) = (liblzo2()?, vec![0; BLOCK_LEN]);
    let medians = alternate(
        ROUNDS,
        || random_read(&fresh_mount(&csv.lzo, &[]).0),
        || {
            let decode =
                |&block: &usize| decode_baseline(&blocks[block..=block], &mut output, decompress);
            time(|| chosen.iter().for_each(decode)) / RANDOM_READS as u32
        },
    );
    print_row("An uncached random read of 4 KiB", medians, None, 1.0);
    Ok(())
}
