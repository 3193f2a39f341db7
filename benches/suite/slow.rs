//! A source on which every read waits, as on a network filesystem.

use std::fs;
use std::time::Duration;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{alternate, command, print_header, print_row, time, time_commands};
use support::faulty_source::FaultySource;
use support::mount::{Mount, folder};
use support::{binary, lzofs, names_in, succeed};

const ROUNDS: usize = 3;
const FILES: usize = 9;

pub fn run(datasets: &Datasets) -> Outcome {
    let (backing, source) = (tempfile::tempdir_in(&datasets.folder)?, folder());
    let names = (0..FILES).map(|number| format!("{number}.lzo"));
    for name in names.clone() {
        fs::copy(&datasets.csv.lzo, backing.path().join(name))?;
    }
    succeed(
        lzofs()
            .args(["index", "--index-dir=none"])
            .arg(backing.path()),
    );
    let storage = FaultySource::mount(backing.path(), source.path())?;
    let set_delay = |millis| {
        for name in names.clone() {
            storage.set_delay(name, Duration::from_millis(millis));
        }
    };
    let fresh_mount = || Mount::new(&source, &["--index-dir=none"]);
    print_header();

    set_delay(10);
    let stat = |is_behind_a_queue: bool| {
        let mount = fresh_mount();
        if is_behind_a_queue {
            names_in(mount.root());
            std::thread::sleep(Duration::from_millis(200));
        }
        time(|| assert!(mount.path((FILES - 1).to_string()).is_file()))
    };
    let work = "`stat` behind a full queue, against one alone, at 10 ms a read";
    print_row(
        work,
        alternate(ROUNDS, || stat(true), || stat(false)),
        None,
        0.5,
    );

    let index = |threads| {
        let words = [binary(), "index", "--index-dir=none", threads];
        time_commands([command(&words, source.path())])
    };
    let medians = alternate(ROUNDS, || index("--threads=4"), || index("--threads=1"));
    print_row("`index` on four threads, against one", medians, None, 1.0);

    set_delay(50);
    let size = fs::metadata(&datasets.csv.plain)?.len();
    let cat = || {
        let mount = fresh_mount();
        time_commands([command(&["cat"], &mount.path("0"))])
    };
    let at_100_mb_per_second = || Duration::from_secs_f64(size as f64 / 100e6);
    let work = "First `cat` at 50 ms a read, scan included, against 100 MB/s";
    print_row(
        work,
        alternate(ROUNDS, cat, at_100_mb_per_second),
        Some(size),
        1.0,
    );
    Ok(())
}
