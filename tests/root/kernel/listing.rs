//! Listings that carry attributes, for callers that would ask for each.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{DirEntryExt, MetadataExt, symlink};
use std::path::Path;

use support::faulty_mount::FaultyMount;
use support::faulty_source::EVERYWHERE;
use support::mount::Mount;
use support::sample_tree::let_changes_show;
use support::sources::{Sample, Sources};
use support::{limited, names_in, succeed};

const FILES: usize = 300;

fn small_files() -> Sources {
    let sources = Sources::new();
    for number in 0..FILES {
        let sample = Sample::text(number as u64, 1 + number % 3, 100 + number);
        sources.write(&format!("{number:03}.csv.lzo"), &sample.file.bytes);
    }
    sources.write("large.lzo", &Sample::text(1, 8, 64 << 10).file.bytes);
    sources.write("bad.lzo", b"not compressed");
    sources.write("001.csv", b"a real file");
    symlink("nowhere", sources.path("link")).unwrap();
    sources
}

fn find(root: &Path, options: &[&str]) -> BTreeSet<String> {
    let lines = succeed(limited("find").arg(root).args(options));
    let lines = String::from_utf8(lines).unwrap();
    lines.lines().map(str::to_owned).collect()
}

#[test]
fn a_walk_gets_the_attributes_that_lookups_give() {
    let sources = small_files();
    let format = "%P %i %y %s %b %m %n %U %G %T@ %C@\n";
    let walked = find(sources.mount(&[]).root(), &["-printf", format]);
    assert!(walked.len() > 5 * FILES);

    let mount = sources.mount(&[]);
    let paths = walked.iter().map(|line| line.split(' ').next().unwrap());
    let mut one_by_one = limited("find");
    one_by_one.args(paths.filter(|path| !path.is_empty()));
    one_by_one.args(["-maxdepth", "0", "-printf", &format.replace("%P", "%p")]);
    let looked_up = String::from_utf8(succeed(one_by_one.current_dir(mount.root()))).unwrap();
    assert!(looked_up.lines().eq(walked.iter().skip(1)));
}

#[test]
fn only_callers_that_want_attributes_get_them() {
    let sources = small_files();
    let inodes_after = |list: &dyn Fn(&Mount)| {
        let mount = sources.mount(&[]);
        list(&mount);
        mount.stat("inodes") as usize
    };
    assert_eq!(inodes_after(&|mount| drop(names_in(mount.root()))), 1);
    let walk = |mount: &Mount| drop(find(mount.root(), &["-maxdepth", "1", "-name", "none"]));
    // It looks up only the folders. On a busy machine, many entries go without attributes.
    assert!(inodes_after(&walk) > FILES + 10);
    let stat_some_then_list = |mount: &Mount| {
        assert!((260..FILES).all(|n| mount.path(format!("{n}.csv")).exists()));
        for entry in fs::read_dir(mount.root()).unwrap().take(400) {
            assert_ne!(entry.unwrap().ino(), 0);
        }
    };
    assert!(inodes_after(&stat_some_then_list) > 50);
}

#[test]
fn a_walk_waits_for_no_scan_and_misses_no_name() {
    let faulty = FaultyMount::new(&[]);
    let sample = Sample::text(1, 2, 4096);
    faulty.sources.write("a.lzo", &sample.file.bytes);
    faulty.storage.hold("a.lzo", EVERYWHERE);
    let names = find(faulty.mount.root(), &["-maxdepth", "1", "-printf", "%P\n"]);
    assert!(
        names
            .iter()
            .eq(["", "a", "a.lzo", "a.lzo.index", "a.lzo.splits"])
    );
}

#[test]
fn what_a_walk_saw_does_not_outlast_a_change() {
    let (sources, sample) = (small_files(), Sample::text(7, 5, 4096));
    let mount = sources.mount(&[]);
    find(mount.root(), &["-size", "+0"]);
    sources.write("000.csv.lzo", &sample.file.bytes);
    sources.write("002.csv.lzo", &sample.file.bytes);
    assert_eq!(mount.read("000.csv"), sample.content);
    let_changes_show();
    let size = mount.path("002.csv").metadata().unwrap().size();
    assert_eq!(size, sample.content.len() as u64);
}
