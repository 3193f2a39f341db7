//! Sets of volumes against the one file, and salvage.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use support::data::noise;
use support::mount::Mount;
use support::{binary, succeed};

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{alternate, command, peak_mib, print_header, print_row, time, time_commands};

const ROUNDS: usize = 7;
const MB: usize = 1_000_000;
const TARGET_MB_PER_SECOND: f64 = 200.0;

pub fn run(datasets: &Datasets) -> Outcome {
    let (lzo, scratch) = (&datasets.csv.lzo, tempfile::tempdir_in(&datasets.folder)?);
    let (set, whole) = (scratch.path().join("set"), scratch.path().join("whole"));
    fs::create_dir(&set)?;
    fs::create_dir(&whole)?;
    // Both are written anew, so that the kernel caches them alike.
    fs::copy(lzo, whole.join("data.lzo"))?;
    succeed(command(&["split", "-n20"], lzo).arg(set.join("data.lzo.")));

    let cat = |options: &[&str], file: &Path| {
        time_commands([command(
            &[&[binary(), "cat", "--index-dir=none"], options].concat(),
            file,
        )])
    };
    let mounted = |folder: &Path| {
        let mount = Mount::new(folder, &["--index-dir=none"]);
        time_commands([command(&["cat"], &mount.path("data"))])
    };
    let (first, one) = (set.join("data.lzo.aa"), whole.join("data.lzo"));
    print_header();
    let medians = alternate(ROUNDS, || cat(&[], &first), || cat(&[], &one));
    print_row("`cat` of 20 volumes, against one file", medians, None, 0.91);
    let medians = alternate(ROUNDS, || mounted(&set), || mounted(&whole));
    print_row(
        "A mount of 20 volumes, against one file",
        medians,
        None,
        0.91,
    );
    let medians = alternate(ROUNDS, || cat(&["--salvage"], &one), || cat(&[], &one));
    print_row(
        "`--salvage` of a sound file, against `cat`",
        medians,
        None,
        0.77,
    );

    println!(
        "\n| `--salvage` across | Speed | Peak memory | Target | Result |\n|---|---|---|---|---|"
    );
    let (sound, damaged) = (fs::read(lzo)?, scratch.path().join("damaged.lzo"));
    for (name, is_random) in [("random bytes", true), ("zeros", false)] {
        let filler = if is_random {
            noise(1, 10 * MB)
        } else {
            vec![0; 10 * MB]
        };
        for megabytes in [100, 1000] {
            let mut file = File::create(&damaged)?;
            file.write_all(&sound[..MB])?;
            (0..megabytes / 10).try_for_each(|_| file.write_all(&filler))?;
            file.write_all(&sound[sound.len() - MB..])?;
            let (taken, peak) = salvage(&damaged);
            let speed = f64::from(megabytes) / taken.as_secs_f64();
            let result = if speed >= TARGET_MB_PER_SECOND {
                "met"
            } else {
                "missed"
            };
            println!(
                "| {megabytes} MB of {name} | {speed:.0} MB/s | {peak:.1} MiB | {TARGET_MB_PER_SECOND} MB/s | {result} |"
            );
        }
    }
    Ok(())
}

/// The time and the peak memory that a damaged file takes.
fn salvage(file: &Path) -> (Duration, f64) {
    let (mut command, mut peak) = (command(&[binary(), "cat", "--salvage"], file), 0.0);
    let taken = time(|| {
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // An ended process has no such figure.
        while let Some(so_far) = peak_mib(child.id().into()) {
            peak = so_far;
            std::thread::sleep(Duration::from_millis(2));
        }
        assert_eq!(child.wait().unwrap().code(), Some(1));
    });
    (taken, peak)
}
