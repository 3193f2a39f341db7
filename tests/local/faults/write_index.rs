//! Real indexes beside their sources.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use rustix::process::{Signal, kill_process};

use support::mount::Mount;
use support::sources::{Sample, Sources, assert_one_line, read_range};
use support::{assert_same, eventually, names_in};

fn index_by_listing(mount: &Mount) {
    names_in(mount.root());
    eventually("the queue is empty", || mount.stat("files_queued") == 0);
}

#[test]
fn nothing_is_written_to_the_source_unasked() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 300, 100));
    sources.write("a.lzo", &sample.file.bytes);
    sources.write("b.lzo", &sample.file.bytes);
    sources.write("b.lzo.index", b"stale");
    let changed_at = || sources.root().metadata().unwrap().modified().unwrap();
    let before = changed_at();
    let mount = sources.mount(&[]);
    index_by_listing(&mount);
    assert_eq!(mount.read("b.lzo.index"), sample.file.index());
    assert_eq!(names_in(sources.root()), ["a.lzo", "b.lzo", "b.lzo.index"]);
    assert_eq!(fs::read(sources.path("b.lzo.index")).unwrap(), b"stale");
    assert_eq!(changed_at(), before);
}

#[test]
fn only_soundly_framed_files_of_one_member_get_an_index() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 5, 1000));
    let bytes = &sample.file.bytes;
    sources.write("sound.lzo", bytes);
    sources.write("members.lzo", &bytes.repeat(2));
    sources.write("truncated.lzo", &bytes[..bytes.len() - 1]);
    sources.write(
        "corrupt.lzo",
        &sample.patched(sample.file.offsets[2], &[0; 4]),
    );
    sources.write("unreadable.lzo", b"nonsense");
    sources.write("empty.lzo", b"");
    let mut expected = names_in(sources.root());
    expected.push("sound.lzo.index".to_owned());
    expected.sort();
    index_by_listing(&sources.mount(&["--write-index", "--allow-truncated"]));
    assert_eq!(names_in(sources.root()), expected);
    assert_eq!(
        fs::read(sources.path("sound.lzo.index")).unwrap(),
        sample.file.index()
    );
}

#[test]
fn a_stale_index_is_replaced_whole_and_a_right_one_is_left() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 5, 1000));
    for (name, index) in [
        ("stale", &b"old index"[..]),
        ("right", &sample.file.index()),
    ] {
        sources.write(&format!("{name}.lzo"), &sample.file.bytes);
        sources.write(&format!("{name}.lzo.index"), index);
        sources.write(&format!(".{name}.lzo.index.crc"), b"crc");
    }
    let inode_of_right = || sources.path("right.lzo.index").metadata().unwrap().ino();
    let (inode, reader) = (
        inode_of_right(),
        File::open(sources.path("stale.lzo.index")).unwrap(),
    );
    index_by_listing(&sources.mount(&["--write-index"]));

    assert_eq!(
        fs::read(sources.path("stale.lzo.index")).unwrap(),
        sample.file.index()
    );
    assert_eq!(read_range(&reader, 0..9).unwrap(), b"old index");
    assert_eq!(inode_of_right(), inode);
    let hidden = names_in(sources.root())
        .into_iter()
        .filter(|n| n.starts_with('.'));
    assert_eq!(hidden.collect::<Vec<_>>(), [".right.lzo.index.crc"]);
}

#[test]
fn an_index_that_cannot_be_written_costs_one_log_line() {
    let (faulty, sample) = super::faulty_with_sample(&["--write-index"]);
    assert_same(&faulty.mount.read("a"), &sample.content, "a");
    assert_eq!(faulty.mount.read("a.lzo.index"), sample.file.index());
    assert_one_line(
        &faulty.mount,
        "a.lzo",
        &["cannot write its index", "Read-only"],
    );
}

/// The file size limit ends the daemon by a signal when half of the index is written.
#[test]
fn a_death_in_the_middle_of_a_write_leaves_the_old_index() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 2000, 10));
    sources.write("a.lzo", &sample.file.bytes);
    sources.write("a.lzo.index", b"old index");
    let options = ["--write-index", "--index-dir", "none"];
    let limit = ["prlimit", "--fsize=8000", "--core=0"];
    let mount = Mount::start(sources.root(), &options, &limit, 120);
    assert!(mount.path("a").metadata().is_err());
    assert_eq!(fs::read(sources.path("a.lzo.index")).unwrap(), b"old index");
}

#[test]
fn sigkill_among_index_writes_leaves_only_whole_indexes() {
    const FILES: usize = 60;
    let (sources, sample) = (Sources::new(), Sample::text(1, 5000, 10));
    let index = sample.file.index();
    for number in 0..FILES {
        sources.write(&format!("{number}.lzo"), &sample.file.bytes);
    }
    let store = Sources::new();
    let options = [
        "--write-index",
        "--index-dir",
        store.root().to_str().unwrap(),
    ];
    let indexes = || {
        let mut names = names_in(sources.root());
        names.retain(|name| name.ends_with(".index"));
        for name in &names {
            assert_same(&fs::read(sources.path(name)).unwrap(), &index, name);
        }
        names.len()
    };
    for _ in 0..5 {
        let (mount, before) = (sources.mount(&options), indexes());
        let daemon = mount.daemon();
        names_in(mount.root());
        eventually("an index is written", || indexes() >= FILES.min(before + 1));
        kill_process(daemon, Signal::KILL).unwrap();
    }
    let mount = sources.mount(&options);
    index_by_listing(&mount);
    assert_eq!(indexes(), FILES);
    for number in 0..FILES {
        assert_eq!(mount.read(format!("{number}.lzo.index")), index);
    }
}
