//! Sources that change under a mount, with the kernel's caches on.

mod growing;

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::thread::{self, sleep};
use std::time::Duration;

use support::data::{BLOCK, noise};
use support::faulty_mount::FaultyMount;
use support::mount::Mount;
use support::sources::{Sample, Sources, assert_errno, read_range, size_of};
use support::{assert_same, names_in};

const ONE_SECOND: Duration = Duration::from_secs(1);

/// More than the kernel and the daemon read ahead of a reader that has just begun.
const BLOCKS: usize = 32;

/// Two files of one size that differ in one byte of each block, far from the block's header.
fn twins(blocks: usize, with_checksums: bool) -> [Sample; 2] {
    let old = noise(1, blocks * BLOCK);
    let mut new = old.clone();
    new.chunks_mut(BLOCK).for_each(|block| block[5000] ^= 1);
    [old, new].map(|content| Sample::of(content, BLOCK, with_checksums))
}

type Change = fn(&Sources, &str, &[u8]);

const REPLACEMENTS: [(&str, Change); 4] = [
    ("rewritten", Sources::write),
    ("rewritten-with-old-mtime", Sources::rewrite_keeping_mtime),
    ("renamed-over", Sources::rename_over),
    ("deleted-and-created", |sources, name, bytes| {
        fs::remove_file(sources.path(name)).unwrap();
        sources.write(name, bytes);
    }),
];

#[track_caller]
fn assert_all_views(mount: &Mount, name: &str, sample: &Sample) {
    let source = format!("{name}.lzo");
    assert_same(&mount.read(name), &sample.content, name);
    assert_same(&mount.read(&source), &sample.file.bytes, name);
    assert_same(&mount.parts(&source).concat(), &sample.content, name);
    assert_eq!(mount.read(format!("{source}.index")), sample.file.index());
}

/// Reads every block, checks each one that is given, and counts those that are stale.
#[track_caller]
fn stale_blocks(file: &File, own: &Sample, what: &str) -> usize {
    let is_stale = |&block: &usize| match read_range(file, own.span(block)) {
        Ok(bytes) => {
            assert_same(&bytes, &own.content[own.span(block)], what);
            false
        }
        error => {
            assert_errno(error, libc::ESTALE, what);
            true
        }
    };
    (0..own.file.offsets.len()).rev().filter(is_stale).count()
}

#[test]
fn a_new_open_sees_the_new_version_at_once() {
    let sources = Sources::new();
    let mount = sources.mount(&["--parts", "2"]);
    let versions = [true, false].map(|with_checksums| twins(3, with_checksums));
    for (name, replace) in REPLACEMENTS {
        for [old, new] in &versions {
            let source = format!("{name}.lzo");
            sources.rename_over(&source, &old.file.bytes);
            assert_all_views(&mount, name, old);
            let _keeps_its_pages = File::open(mount.path(name)).unwrap();
            replace(&sources, &source, &new.file.bytes);
            assert_all_views(&mount, name, new);
        }
    }
}

#[test]
fn a_file_that_came_back_is_opened_in_its_newest_version() {
    let sources = Sources::new();
    let mount = sources.mount(&[]);
    let [first, second, third] = [1, 2, 3].map(|seed| Sample::text(seed, 2, 1000));
    for (view, newest) in [("a", &third.content), ("a.lzo", &third.file.bytes)] {
        sources.write("a.lzo", &first.file.bytes);
        mount.read(view);
        fs::remove_file(sources.path("a.lzo")).unwrap();
        assert_errno(File::open(mount.path(view)), libc::ENOENT, view);
        sources.write("a.lzo", &second.file.bytes);
        fs::metadata(mount.path(view)).unwrap();
        sources.rename_over("a.lzo", &third.file.bytes);
        assert_same(&mount.read(view), newest, view);
    }
}

#[test]
fn every_change_shows_within_a_second() {
    let (sources, old, new) = (
        Sources::new(),
        Sample::text(1, 2, 1000),
        Sample::text(2, 5, 1000),
    );
    let names = ["appended", "rewritten", "renamed-over", "ctime", "deleted"];
    for name in names {
        sources.write(&format!("{name}.lzo"), &old.file.bytes);
    }
    let mount = sources.mount(&["--split-size", "1"]);
    assert!(!mount.path("created").exists());
    for name in names {
        assert_all_views(&mount, name, &old);
    }

    sources.append("appended.lzo", &new.file.bytes);
    sources.write("rewritten.lzo", &new.file.bytes);
    sources.rename_over("renamed-over.lzo", &new.file.bytes);
    sources.rewrite_keeping_mtime("ctime.lzo", &old.patched(old.file.offsets[1], &[0; 4]));
    fs::remove_file(sources.path("deleted.lzo")).unwrap();
    sources.write("created.lzo", &new.file.bytes);
    sleep(ONE_SECOND);

    let sizes = [
        ("appended", 7000),
        ("rewritten", 5000),
        ("renamed-over", 5000),
        ("ctime", 1001),
        ("created", 5000),
    ];
    for (name, size) in sizes {
        assert_eq!(size_of(&mount.path(name)), size, "{name}");
        let source = format!("{name}.lzo");
        let facts = |m: fs::Metadata| (m.len(), m.mtime_nsec(), m.ctime_nsec());
        let shown = facts(mount.path(&source).metadata().unwrap());
        assert_eq!(shown, facts(sources.path(&source).metadata().unwrap()));
    }
    assert_eq!(size_of(&mount.path("rewritten.lzo.index")), 5 * 8);
    for view in [
        "",
        ".lzo",
        ".lzo.index",
        ".lzo.splits",
        ".lzo.splits/part-00000",
    ] {
        assert_errno(
            mount.path(format!("deleted{view}")).metadata(),
            libc::ENOENT,
            view,
        );
    }
    assert!(
        !names_in(mount.root())
            .iter()
            .any(|n| n.starts_with("deleted"))
    );
}

#[test]
fn a_handle_gives_its_own_bytes_or_estale() {
    let sources = Sources::new();
    let mount = sources.mount(&[]);
    for with_checksums in [true, false] {
        let [old, new] = twins(BLOCKS, with_checksums);
        for (how, replace) in REPLACEMENTS {
            let name = format!("{how}-{with_checksums}");
            let source = format!("{name}.lzo");
            sources.write(&source, &old.file.bytes);
            let file = File::open(mount.path(&name)).unwrap();
            read_range(&file, 0..10).unwrap();
            replace(&sources, &source, &new.file.bytes);
            // The new version's pages must not reach the old handle.
            assert_same(&mount.read(&name), &new.content, &name);
            let stale = stale_blocks(&file, &old, &name);
            assert_eq!(stale > 0, how.starts_with("rewritten"), "{name}");
        }
    }
}

#[test]
fn a_handle_notices_a_shorter_and_a_longer_rewrite() {
    let sources = Sources::new();
    let mount = sources.mount(&[]);
    for with_checksums in [true, false] {
        let version = |seed, blocks| Sample::of(noise(seed, blocks * BLOCK), BLOCK, with_checksums);
        let old = version(1, 4);
        for blocks in [0, 2, 6] {
            sources.rename_over("a.lzo", &old.file.bytes);
            let file = File::open(mount.path("a")).unwrap();
            sources.write("a.lzo", &version(2, blocks).file.bytes);
            assert_eq!(stale_blocks(&file, &old, "rewritten"), 4);
        }
    }
}

#[test]
fn a_rewrite_that_was_noticed_is_not_forgotten_when_the_file_grows() {
    let (sources, [old, new]) = (Sources::new(), twins(4, false));
    sources.write("a.lzo", &old.file.bytes);
    let mount = sources.mount(&[]);
    let file = File::open(mount.path("a")).unwrap();
    sources.rewrite_keeping_mtime("a.lzo", &new.file.bytes);
    assert_errno(read_range(&file, 0..1), libc::ESTALE, "rewritten");
    sources.append("a.lzo", &new.file.bytes);
    assert_eq!(stale_blocks(&file, &old, "rewritten and appended to"), 4);
}

#[test]
fn handles_on_every_view_outlive_the_file() {
    let (sources, [sample, _]) = (Sources::new(), twins(4, false));
    sources.write("a.lzo", &sample.file.bytes);
    let mount = sources.mount(&[]);
    let views = [
        ("a", &sample.content),
        ("a.lzo", &sample.file.bytes),
        ("a.lzo.index", &sample.file.index()),
        ("a.lzo.splits/part-00000", &sample.content),
    ];
    let handles = views.map(|(view, _)| File::open(mount.path(view)).unwrap());
    fs::remove_file(sources.path("a.lzo")).unwrap();
    sleep(ONE_SECOND);
    for ((view, expected), file) in views.into_iter().zip(handles) {
        assert_errno(File::open(mount.path(view)), libc::ENOENT, view);
        let size = file.metadata().unwrap().len() as usize;
        assert_same(&read_range(&file, 0..size).unwrap(), expected, view);
    }
}

#[test]
fn a_rewrite_in_the_middle_of_a_scan_mixes_no_tables() {
    let faulty = FaultyMount::new(&[]);
    let (old, new) = (Sample::text(1, 12, 100_000), Sample::text(2, 20, 70_000));
    faulty.sources.write("a.lzo", &old.file.bytes);
    faulty
        .storage
        .hold("a.lzo", old.file.offsets[6] as u64..u64::MAX);
    thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(faulty.mount.path("a")));
        faulty.wait_until_held("a.lzo");
        faulty.sources.write("a.lzo", &new.file.bytes);
        faulty.storage.release("a.lzo");
        assert_same(&reader.join().unwrap().unwrap(), &new.content, "a");
    });
    assert_eq!(faulty.mount.stat("errors"), 0);
}

#[test]
fn a_file_that_is_passed_through_behaves_as_its_source() {
    let sources = Sources::new();
    sources.write("notes", b"first");
    let mount = sources.mount(&[]);
    let file = File::open(mount.path("notes")).unwrap();
    let contents = || read_range(&file, 0..file.metadata().unwrap().len() as usize).unwrap();
    assert_eq!(contents(), b"first");

    sources.append("notes", b" and more");
    assert_eq!(mount.read("notes"), b"first and more");
    sleep(ONE_SECOND);
    assert_eq!(contents(), b"first and more");

    sources.rewrite_keeping_mtime("notes", b"FIRST AND MORE");
    sleep(ONE_SECOND);
    assert_eq!(contents(), b"FIRST AND MORE");

    sources.rename_over("notes", b"another file");
    assert_eq!(mount.read("notes"), b"another file");
    assert_eq!(contents(), b"FIRST AND MORE");
}

/// The kernel passes no reads through to a source that is itself stacked, not even for root.
#[test]
fn a_handle_that_reads_through_the_page_cache_sees_a_change_of_ctime_alone() {
    let sources = Sources::new();
    sources.write("notes", b"old");
    let inner = sources.mount(&[]);
    let outer = Mount::new(inner.root(), &[]);
    let file = File::open(outer.path("notes")).unwrap();
    assert_eq!(read_range(&file, 0..3).unwrap(), b"old");
    sources.rewrite_keeping_mtime("notes", b"new");
    sleep(ONE_SECOND);
    assert_eq!(read_range(&file, 0..3).unwrap(), b"new");
}

#[test]
fn a_handle_survives_renames_and_changes_of_mode() {
    let (sources, [sample, _]) = (Sources::new(), twins(BLOCKS, false));
    sources.write("a.lzo", &sample.file.bytes);
    let mount = sources.mount(&[]);
    let file = File::open(mount.path("a")).unwrap();
    let changes: [&dyn Fn() -> std::io::Result<()>; 4] = [
        &|| fs::set_permissions(sources.path("a.lzo"), fs::Permissions::from_mode(0o600)),
        &|| fs::rename(sources.path("a.lzo"), sources.path("b.lzo")),
        &|| fs::hard_link(sources.path("b.lzo"), sources.path("c.lzo")),
        &|| fs::rename(sources.path("b.lzo"), sources.path("d.lzo")),
    ];
    for (change, block) in changes.iter().zip([30, 5, 20, 10]) {
        // The clock must tick between two changes.
        sleep(Duration::from_millis(20));
        change().unwrap();
        let span = sample.span(block).start..sample.span(block).start + 8192;
        assert_same(
            &read_range(&file, span.clone()).unwrap(),
            &sample.content[span],
            "a",
        );
    }
    assert_eq!(stale_blocks(&file, &sample, "a"), 0);
}
