//! The daemon's peak memory under 500 readers.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Barrier;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::peak_mib;
use crate::reading::fresh_mount;

const READERS: u64 = 500;
const READ_LEN: u64 = 128 << 10;
const SEQUENTIAL_READS: u64 = 32;
const RANDOM_READS: u64 = 16;
const ALLOWANCE_MIB: f64 = 64.0;

pub fn run(datasets: &Datasets) -> Outcome {
    let big = datasets.repeated_csv(49)?;
    println!("| Cache size | Peak daemon memory | Above the cache | Target | Result |");
    println!("|---|---|---|---|---|");
    for cache_mib in [32, 256] {
        let (mount, _source) = fresh_mount(&big, &[&format!("--cache-size={cache_mib}M")]);
        let all_open = Barrier::new(READERS as usize);
        std::thread::scope(|scope| {
            for reader in 0..READERS {
                let (file, all_open) = (File::open(mount.path("data")).unwrap(), &all_open);
                scope.spawn(move || {
                    all_open.wait();
                    read_a_share(&file, reader);
                    all_open.wait();
                });
            }
        });
        let peak = peak_mib(mount.stat("pid")).ok_or("the daemon is gone")?;
        let above = peak - f64::from(cache_mib);
        let result = if above <= ALLOWANCE_MIB {
            "met"
        } else {
            "missed"
        };
        println!(
            "| {cache_mib} MiB | {peak:.0} MiB | {above:.0} MiB | {ALLOWANCE_MIB} MiB | {result} |"
        );
    }
    Ok(())
}

/// Random reads fill the cache, and sequential ones start prefetch on top of that.
fn read_a_share(file: &File, reader: u64) {
    let share = file.metadata().unwrap().len() / READERS;
    let mut rng = fastrand::Rng::with_seed(reader);
    let random = (0..RANDOM_READS).map(|_| rng.u64(..share - READ_LEN));
    let mut buffer = vec![0; READ_LEN as usize];
    for offset in random.chain((0..SEQUENTIAL_READS).map(|n| n * READ_LEN)) {
        file.read_exact_at(&mut buffer, reader * share + offset)
            .unwrap();
    }
}
