//! Files that are still being written.

use std::fs::File;
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::{ONE_SECOND, assert_all_views};
use support::data::{Assembled, noise, text};
use support::faulty_mount::FaultyMount;
use support::sources::{Sample, Sources, assert_errno, lines_about, read_range, size_of};
use support::{assert_same, read_until_error};

#[test]
fn a_handle_survives_appends_and_ends_where_the_file_ended() {
    let sources = Sources::new();
    let (strict, lenient) = (sources.mount(&[]), sources.mount(&["--allow-truncated"]));
    let mut handles = Vec::new();
    for with_checksums in [true, false] {
        let sample = Sample::of(text(1, 800_000), 100_000, with_checksums);
        let (head, tail) = sample.file.bytes.split_at(sample.file.offsets[4] + 99);
        sources.rename_over("a.lzo", head);
        let open = |mount: &super::Mount| File::open(mount.path("a")).unwrap();
        handles.push((open(&lenient), sample.before(4).to_vec(), true));
        handles.push((open(&strict), sample.before(4).to_vec(), false));
        sources.append("a.lzo", tail);
        assert_all_views(&strict, "a", &sample);
        handles.push((open(&strict), sample.content.clone(), true));
        sources.append("a.lzo", &sample.file.bytes);
    }
    thread::sleep(ONE_SECOND);
    for (mut file, expected, ends_cleanly) in handles {
        let mut bytes = Vec::new();
        match (file.read_to_end(&mut bytes), ends_cleanly) {
            (result, true) => drop(result.unwrap()),
            (result, false) => assert_errno(result, libc::EIO, "the lost tail"),
        }
        assert_same(&bytes, &expected, "the handle's own version");
    }
}

#[test]
fn a_file_that_never_stops_growing_can_be_read_and_is_whole_in_the_end() {
    const OPENS: usize = 300;
    let (sources, sample) = (Sources::new(), Sample::of(text(1, 1_000_000), 2000, false));
    let (head, mut rest) = sample.file.bytes.split_at(sample.file.offsets[50]);
    sources.write("a.lzo", head);
    let mount = sources.mount(&[]);
    let opens = AtomicUsize::new(0);
    let read = |view: &str| {
        let (bytes, result) = read_until_error(&mount.path(view));
        match view {
            "a.lzo" | "a.lzo.index" => result.unwrap(),
            _ => assert_errno(result, libc::EIO, view),
        }
        match view {
            "a.lzo" => assert!(bytes.len() >= head.len() && sample.file.bytes.starts_with(&bytes)),
            "a.lzo.index" => assert!(bytes.len() >= 400 && sample.file.index().starts_with(&bytes)),
            _ => assert!(bytes.len() >= 100_000 && sample.content.starts_with(&bytes)),
        }
    };
    thread::scope(|scope| {
        let views = [
            "a",
            "a",
            "a",
            "a.lzo",
            "a.lzo.index",
            "a.lzo.splits/part-00000",
        ];
        let (read, opens) = (&read, &opens);
        let readers = views.map(|view| {
            scope.spawn(move || {
                while opens.fetch_add(1, Relaxed) < OPENS {
                    read(view);
                }
            })
        });
        while rest.len() > 100 && !readers.iter().all(|reader| reader.is_finished()) {
            sources.append("a.lzo", rest.split_off(..7).unwrap());
            thread::sleep(Duration::from_micros(50));
        }
    });
    sources.append("a.lzo", rest);
    assert_all_views(&mount, "a", &sample);
    assert_eq!(lines_about(&mount, "a.lzo").len(), 1, "{}", mount.log());
}

#[test]
fn a_file_that_gains_members_is_warned_of_once() {
    let (sources, member) = (Sources::new(), Sample::text(1, 1, 1000));
    sources.write("a.lzo", b"");
    let mount = sources.mount(&[]);
    for members in 1..=5 {
        sources.append("a.lzo", &member.file.bytes);
        assert_eq!(mount.read("a"), member.content.repeat(members));
    }
    assert_eq!(lines_about(&mount, "a.lzo").len(), 1, "{}", mount.log());
}

#[test]
fn the_scan_of_a_grown_file_resumes() {
    let faulty = FaultyMount::new(&["--index-dir", "none"]);
    let sample = Sample::of(noise(1, 405 * 20_000), 20_000, true);
    let (head, tail) = sample.file.bytes.split_at(sample.file.offsets[400] + 5);
    let reads = || faulty.storage.counts("a.lzo").reads;
    faulty.sources.write("a.lzo", head);
    assert_eq!(size_of(&faulty.mount.path("a")), 400 * 20_000 + 1);
    let first_scan = reads();
    assert!(first_scan >= 400);

    faulty.sources.append("a.lzo", tail);
    assert_eq!(faulty.mount.read("a.lzo.index"), sample.file.index());
    assert!(reads() - first_scan < 50, "{} after {first_scan}", reads());
    assert_same(&faulty.mount.read("a"), &sample.content, "a");
}

#[test]
fn a_longer_rewrite_is_not_taken_for_an_append() {
    let (sources, old, new) = (
        Sources::new(),
        Sample::text(1, 100, 900),
        Sample::text(2, 150, 1000),
    );
    sources.write("a.lzo", &old.file.bytes);
    let mount = sources.mount(&[]);
    assert_all_views(&mount, "a", &old);
    sources.write("a.lzo", &new.file.bytes);
    assert_all_views(&mount, "a", &new);
}

#[test]
fn an_edit_that_a_resumed_scan_missed_is_stale_once_though_the_file_keeps_growing() {
    let (sources, mut content) = (Sources::new(), noise(1, 1_000_000));
    let file_of = |content: &[u8]| Assembled::new(content.chunks(1000), true).bytes;
    sources.write("a.lzo", &file_of(&content[..900_000]));
    let mount = sources.mount(&[]);
    assert_eq!(size_of(&mount.path("a")), 900_000);
    content[1500] ^= 1;
    sources.write("a.lzo", &file_of(&content));

    let open_and_read = || {
        let file = File::open(mount.path("a")).unwrap();
        sources.append("a.lzo", &file_of(b"more"));
        read_range(&file, 1000..2000)
    };
    match open_and_read() {
        Ok(bytes) => assert_eq!(bytes, content[1000..2000]),
        error => assert_errno(error, libc::ESTALE, "the edited block"),
    }
    assert_eq!(open_and_read().unwrap(), content[1000..2000]);
}
