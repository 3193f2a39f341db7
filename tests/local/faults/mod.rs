//! Storage that fails, and a daemon that is killed.

mod store;
mod write_index;

use std::fs::{self, File};

use rustix::process::{Signal, kill_process};
use support::faulty_mount::FaultyMount;
use support::faulty_source::EVERYWHERE;
use support::mount::{Mount, Unmounter};
use support::sources::{
    Sample, Sources, assert_errno, assert_one_line, lines_about, read_range, size_of,
};
use support::{assert_same, eventually, limited, lzofs, read_until_error, succeed};

fn faulty_with_sample(options: &[&str]) -> (FaultyMount, Sample) {
    let (faulty, sample) = (FaultyMount::new(options), Sample::text(1, 8, 128 << 10));
    faulty.sources.write("a.lzo", &sample.file.bytes);
    (faulty, sample)
}

/// A byte that decoding needs, and that a scan does not read.
fn in_payload(sample: &Sample, block: usize) -> std::ops::Range<u64> {
    let at = sample.file.offsets[block] as u64 + 20_000;
    at..at + 1
}

#[test]
fn a_scan_that_fails_is_not_taken_for_truncation_and_is_tried_again() {
    let (faulty, sample) = faulty_with_sample(&["--allow-truncated", "--parts", "2"]);
    let FaultyMount { mount, storage, .. } = &faulty;
    storage.fail("a.lzo", sample.file.offsets[4] as u64..u64::MAX);
    succeed(limited("ls").arg(mount.root()));
    for view in ["a", "a.lzo.index"] {
        assert!(size_of(&mount.path(view)) >= sample.content.len());
        assert_errno(fs::read(mount.path(view)), libc::EIO, view);
    }
    let listing = fs::read_dir(mount.path("a.lzo.splits")).and_then(|mut d| d.next().unwrap());
    assert_errno(listing, libc::EIO, "the parts");
    assert_one_line(mount, "a.lzo", &["cannot be indexed", "Input/output error"]);

    eventually("the queue is empty", || mount.stat("files_queued") == 0);
    storage.heal("a.lzo");
    assert_eq!(size_of(&mount.path("a")), sample.content.len());
    assert_same(&mount.read("a"), &sample.content, "a");
    assert_same(&mount.parts("a.lzo").concat(), &sample.content, "parts");
    assert_eq!(mount.read("a.lzo.index"), sample.file.index());
}

#[test]
fn a_read_error_costs_one_block_for_as_long_as_it_lasts() {
    let (faulty, sample) = faulty_with_sample(&[]);
    let FaultyMount { mount, storage, .. } = &faulty;
    let file = File::open(mount.path("a")).unwrap();
    storage.fail("a.lzo", in_payload(&sample, 3));
    let (bytes, result) = read_until_error(&mount.path("a"));
    assert_errno(result, libc::EIO, "a");
    assert_same(&bytes, sample.before(3), "before the fault");
    assert_eq!(
        read_range(&file, sample.span(4)).unwrap(),
        sample.content[sample.span(4)]
    );
    assert_one_line(mount, "a.lzo", &["Input/output error"]);
    // This gets a line of its own, unless the kernel reads the file by itself, as it does for root.
    assert_errno(fs::read(mount.path("a.lzo")), libc::EIO, "a.lzo");

    storage.heal("a.lzo");
    let bytes = read_range(&file, 0..sample.content.len()).unwrap();
    assert_same(&bytes, &sample.content, "the same handle");
}

#[test]
fn a_read_error_does_not_keep_damage_out_of_the_log() {
    let (faulty, sample) = faulty_with_sample(&[]);
    let corrupt = sample.patched(sample.file.offsets[5] + 8, b"oops");
    faulty.sources.write("a.lzo", &corrupt);
    let file = File::open(faulty.mount.path("a")).unwrap();
    faulty.storage.fail("a.lzo", EVERYWHERE);
    assert_errno(read_range(&file, 0..1), libc::EIO, "the storage");
    faulty.storage.heal("a.lzo");
    assert_errno(read_range(&file, sample.span(5)), libc::EIO, "the block");
    let lines = lines_about(&faulty.mount, "a.lzo");
    assert!(
        lines.len() == 2 && lines[1].contains("checksum"),
        "{lines:?}"
    );
}

#[test]
fn a_read_error_at_a_boundary_leaves_no_wrong_parts_behind() {
    let (faulty, sample) = faulty_with_sample(&["--split-size", "1"]);
    let FaultyMount { mount, storage, .. } = &faulty;
    let part = mount.part_paths("a.lzo").remove(3);
    storage.fail("a.lzo", in_payload(&sample, 3));
    assert_errno(fs::read(&part), libc::EIO, &part);
    storage.heal("a.lzo");
    let healthy = faulty.sources.mount(&["--split-size", "1"]);
    assert!(mount.parts("a.lzo") == healthy.parts("a.lzo"));
}

#[test]
fn short_reads_change_nothing() {
    let (faulty, sample) = faulty_with_sample(&[]);
    let tiny = Sample::text(2, 3, 200);
    faulty.sources.write("tiny.lzo", &tiny.file.bytes);
    for (name, sample, len) in [("a", &sample, 4001), ("tiny", &tiny, 3)] {
        let source = format!("{name}.lzo");
        faulty.storage.shorten_reads(&source, len);
        assert_same(&faulty.mount.read(name), &sample.content, name);
        assert_same(&faulty.mount.read(&source), &sample.file.bytes, &source);
    }
    assert_eq!(faulty.mount.stat("errors"), 0);
}

#[test]
fn a_source_that_ends_before_its_size_is_an_error() {
    let (faulty, sample) = faulty_with_sample(&["--allow-truncated"]);
    let FaultyMount { mount, storage, .. } = &faulty;
    for when in ["in the scan", "in decoding"] {
        storage.shorten_reads("a.lzo", 0);
        assert_errno(fs::read(mount.path("a")), libc::EIO, when);
        storage.heal("a.lzo");
        File::open(mount.path("a")).unwrap();
    }
    assert_same(&mount.read("a"), &sample.content, "a");
}

#[test]
fn a_killed_daemon_gives_errors_and_its_place_can_be_mounted_again() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 4, 100_000));
    sources.write("a.lzo", &sample.file.bytes);
    let mount = sources.mount(&[]);
    let file = File::open(mount.path("a")).unwrap();
    kill_process(mount.daemon(), Signal::KILL).unwrap();
    let is_dead = || rustix::fs::statvfs(mount.root()).err() == Some(rustix::io::Errno::NOTCONN);
    eventually("the daemon is gone", is_dead);
    assert_errno(read_range(&file, 0..1), libc::ENOTCONN, "a handle");

    let _unmounter = Unmounter(mount.root().to_owned());
    let options = ["mount", "--index-dir", "none"];
    succeed(lzofs().args(options).args([sources.root(), mount.root()]));
    assert_same(&mount.read("a"), &sample.content, "a");
    drop(file);
    succeed(lzofs().arg("unmount").arg(mount.root()));
}

#[test]
fn a_daemon_out_of_descriptors_gives_an_error_and_never_too_small_a_size() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 4, 100_000));
    sources.write("a.lzo", &sample.file.bytes);
    sources.write("b.lzo", &sample.file.bytes);
    let mount = Mount::start(sources.root(), &[], &["prlimit", "--nofile=48"], 120);
    let opened = std::iter::repeat_with(|| File::open(mount.path("a")));
    let (held, refusals): (Vec<_>, Vec<_>) = opened.take(48).partition(Result::is_ok);
    assert!(!held.is_empty() && !refusals.is_empty());
    for refusal in refusals {
        assert_errno(refusal, libc::EMFILE, "an open");
    }
    assert!(size_of(&mount.path("b")) >= sample.content.len());
    assert_errno(File::open(mount.path("b")), libc::EMFILE, "its open");
    assert_one_line(&mount, "b.lzo", &["Too many open files"]);

    drop(held);
    eventually("the daemon has closed them", || {
        mount.stat("open_handles") == 0
    });
    assert_eq!(size_of(&mount.path("b")), sample.content.len());
}
