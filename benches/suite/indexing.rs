//! Building a block map, against the plain way: one `pread` per block header.

use std::fs::File;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Advice, fadvise};

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{alternate, evict, print_header, print_row, time};
use support::faulty_source::FaultySource;
use support::mount::folder;

const NETWORK_DELAY: Duration = Duration::from_millis(5);

pub fn run(datasets: &Datasets) -> Outcome {
    print_header();
    let big = datasets.repeated_csv(49)?;
    compare("Indexing 7.5 GB, cold", &big, 5, evict, Some(8.0))?;
    ceiling(&big)?;
    compare(
        "Indexing 7.5 GB in the page cache",
        &big,
        11,
        |_| {},
        Some(1.3),
    )?;

    let name = datasets.csv.lzo.file_name().ok_or("the CSV has no name")?;
    let mountpoint = folder();
    let network = FaultySource::mount(&datasets.folder, mountpoint.path())?;
    network.set_delay(name.to_str().ok_or("the name is not text")?, NETWORK_DELAY);
    let work = "Indexing 153 MB at 5 ms a read";
    compare(work, &mountpoint.path().join(name), 3, |_| {}, Some(15.0))
}

fn compare(
    work: &str,
    path: &Path,
    rounds: usize,
    prepare: fn(&Path),
    target: Option<f64>,
) -> Outcome {
    let expected = lzofs::Index::scan(path)?.block_offsets().to_vec();
    let timed = |scan: &dyn Fn() -> Vec<u64>| {
        prepare(path);
        time(|| assert!(scan() == expected))
    };
    let medians = alternate(
        rounds,
        || timed(&|| lzofs::Index::scan(path).unwrap().block_offsets().to_vec()),
        || timed(&|| serial_walk(path, expected[0])),
    );
    print_row(work, medians, None, target);
    Ok(())
}

/// What the disk allows: the same cold reads with their offsets known, and so all asked for ahead.
fn ceiling(path: &Path) -> Outcome {
    let offsets = lzofs::Index::scan(path)?.block_offsets().to_vec();
    let file = File::open(path)?;
    let ask_ahead = |offsets: &[u64]| {
        let ask = |&offset: &u64| fadvise(&file, offset, NonZeroU64::new(8), Advice::WillNeed);
        offsets.iter().try_for_each(ask).unwrap();
        file.read_exact_at(&mut [0; 8], offsets[offsets.len() - 1])
            .unwrap();
    };
    let cold = |work: &dyn Fn()| {
        evict(path);
        time(work)
    };
    let (first, second) = offsets.split_at(offsets.len() / 2);
    let on_two_threads = || {
        std::thread::scope(|scope| {
            scope.spawn(|| ask_ahead(first));
            ask_ahead(second);
        })
    };
    let serially = || drop(serial_walk(path, offsets[0]));
    let medians = alternate(5, || cold(&on_two_threads), || cold(&serially));
    print_row(
        "The same reads, with the offsets known",
        medians,
        None,
        None,
    );
    Ok(())
}

/// For a file with one checksum per block.
fn serial_walk(path: &Path, mut offset: u64) -> Vec<u64> {
    let file = File::open(path).unwrap();
    let mut offsets = Vec::new();
    let mut lengths = [0; 8];
    while file.read_at(&mut lengths, offset).unwrap() == lengths.len() {
        offsets.push(offset);
        offset += 12 + (u64::from_be_bytes(lengths) & 0xffff_ffff);
    }
    offsets
}
