//! Which names a mount shows, and with which attributes.

use std::collections::HashSet;
use std::fs::{self, File, FileTimes};
use std::os::unix::fs::{DirEntryExt, FileTypeExt, MetadataExt, symlink};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{CWD, FileType, Mode};
use rustix::io::Errno;

use support::data::{Assembled, text};
use support::mount::{Mount, folder};
use support::sample_tree::{SampleTree, chmod, compressed, errno};
use support::{assert_same, limited, names_in, succeed};

/// Each of `names` must be listed and found if it is in `shown`, and neither if it is not.
#[track_caller]
fn assert_shows(mount: &Mount, shown: &[&str], names: &[&str]) {
    let mut expected = shown.to_vec();
    expected.sort();
    assert_eq!(names_in(mount.root()), expected);
    for name in names.iter().chain(shown) {
        let expected = (!shown.contains(name)).then_some(Errno::NOENT);
        let found = fs::symlink_metadata(mount.path(name));
        assert_eq!(errno(found), expected, "{name}");
    }
}

#[test]
fn every_choice_of_views_shows_just_those() {
    let tree = SampleTree::new();
    tree.put_lzo("a.csv.lzo", "row\n");
    tree.put("notes", "other");
    let views = ["lzo", "index", "plain", "splits"];
    let names = ["a.csv.lzo", "a.csv.lzo.index", "a.csv", "a.csv.lzo.splits"];
    for choice in 1..16 {
        let chosen = |all: [&'static str; 4]| -> Vec<&str> {
            let numbers = (0..4).filter(|number| choice >> number & 1 == 1);
            numbers.map(|number| all[number]).collect()
        };
        let mount = tree.mount(&["--views", &chosen(views).join(",")]);
        assert_shows(&mount, &[chosen(names), vec!["notes"]].concat(), &names);
    }
    assert_shows(&tree.mount(&[]), &[&names[..], &["notes"]].concat(), &[]);
}

#[test]
fn real_files_win_and_a_real_plain_file_hides_with_its_view() {
    let tree = SampleTree::new();
    tree.put_lzo("a.lzo", "synthesized");
    tree.put("a", "real");
    tree.put("a.lzo.splits", "real too");
    let mount = tree.mount(&[]);
    assert_shows(&mount, &["a", "a.lzo", "a.lzo.index", "a.lzo.splits"], &[]);
    assert_eq!(mount.read("a"), b"real");
    assert_eq!(mount.read("a.lzo.splits"), b"real too");
    let without_plain = tree.mount(&["--views", "lzo"]);
    assert_shows(&without_plain, &["a.lzo", "a.lzo.splits"], &["a"]);
}

#[test]
fn real_indexes_and_their_checksum_files_are_never_shown() {
    let tree = SampleTree::new();
    let file = compressed(text(1, 20_000));
    tree.put("a.lzo", &file.bytes);
    let untrusted = ["a.lzo.index", ".a.lzo.index.crc", "gone.LZO.index"];
    for name in untrusted.iter().chain(&[".a.lzo.crc"]) {
        tree.put(name, [7; 16]);
    }
    let mount = tree.mount(&["--views", "index"]);
    assert_shows(&mount, &["a.lzo.index", ".a.lzo.crc"], &untrusted);
    assert_eq!(mount.read("a.lzo.index"), file.index());
    let mount = tree.mount(&["--views", "lzo"]);
    assert_shows(&mount, &["a.lzo", ".a.lzo.crc"], &untrusted);
}

#[test]
fn suffixes_keep_their_case_and_the_lower_case_wins() {
    let tree = SampleTree::new();
    for name in ["X.LZO", "b.LZO", "b.lzo", "b.Lzo"] {
        tree.put_lzo(name, name);
    }
    let mount = tree.mount(&["--views", "plain,index"]);
    let indexes = ["X.LZO.index", "b.LZO.index", "b.Lzo.index", "b.lzo.index"];
    let shown = [&indexes[..], &["X", "b", "b.LZO", "b.Lzo"]].concat();
    assert_shows(&mount, &shown, &["x", "X.lzo.index", "X.LZO.INDEX"]);
    assert_eq!(mount.read("X"), b"X.LZO");
    assert_eq!(mount.read("b"), b"b.lzo");
    assert_eq!(mount.read("b.LZO"), b"b.LZO");
    assert_eq!(tree.mount(&[]).parts("b.LZO"), [b"b.LZO"]);
}

#[test]
fn views_get_no_views_of_their_own() {
    let tree = SampleTree::new();
    let inner = compressed("inner").bytes;
    tree.put_lzo("a.lzo.lzo", &inner);
    let mount = tree.mount(&[]);
    let shown = ["a.lzo", "a.lzo.lzo", "a.lzo.lzo.index", "a.lzo.lzo.splits"];
    assert_shows(&mount, &shown, &["a", "a.lzo.index", "a.lzo.splits"]);
    assert_eq!(mount.read("a.lzo"), inner);
    assert_eq!(mount.parts("a.lzo.lzo"), [inner]);
}

#[test]
fn invalid_and_too_long_names_are_left_out_with_one_log_line() {
    let longest_stem = "n".repeat(251);
    let fits_index = "n".repeat(245);
    let cases = [
        (String::new(), vec![".lzo", ".lzo.index", ".lzo.splits"]),
        (".".to_owned(), vec![".lzo", ".lzo.index", ".lzo.splits"]),
        ("..".to_owned(), vec![".lzo", ".lzo.index", ".lzo.splits"]),
        (longest_stem, vec![""]),
        (fits_index, vec!["", ".lzo.index"]),
    ];
    for (stem, suffixes) in cases {
        let tree = SampleTree::new();
        tree.put_lzo(format!("{stem}.lzo"), "content");
        let mount = tree.mount(&["--views", "plain,index,splits"]);
        let shown: Vec<String> = suffixes.iter().map(|s| format!("{stem}{s}")).collect();
        for _ in 0..2 {
            assert_shows(&mount, &Vec::from_iter(shown.iter().map(|s| &**s)), &[]);
        }
        let line = format!("/{stem}.lzo: a view is left out");
        assert_eq!(mount.log().matches(&line).count(), 1, "{stem}");
        let too_long = fs::metadata(mount.path("n".repeat(256)));
        assert_eq!(errno(too_long), Some(Errno::NAMETOOLONG));
    }
}

#[test]
fn part_numbers_widen_equally_past_100_000_parts() {
    let tree = SampleTree::new();
    // With one byte per split, part 0 is the header alone and each block is a part.
    let file = Assembled::new([&b"x"[..]], false);
    let (header, rest) = file.bytes.split_at(file.offsets[0]);
    let (frame, end) = rest.split_at(rest.len() - 4);
    for (name, blocks) in [("narrow.txt.lzo", 99_999), ("wide.txt.lzo", 100_000)] {
        tree.put(name, [header, &frame.repeat(blocks), end].concat());
    }
    let mount = tree.mount(&["--split-size", "1", "--record-delimiter", "none"]);
    for (name, count, width) in [("narrow", 100_000, 5), ("wide", 100_001, 6)] {
        let folder = mount.path(format!("{name}.txt.lzo.splits"));
        let part = |number: usize, width: usize| format!("part-{number:0width$}.txt");
        assert!(names_in(&folder) == Vec::from_iter((0..count).map(|n| part(n, width))));
        assert_eq!(fs::read(folder.join(part(count - 1, width))).unwrap(), b"x");
        for absent in [part(1, 11 - width), part(count, width), "part-00001".into()] {
            assert_eq!(errno(fs::metadata(folder.join(absent))), Some(Errno::NOENT));
        }
    }
}

#[test]
fn other_files_folders_and_links_pass_through() {
    let tree = SampleTree::new();
    chmod(&tree.put("folder.lzo/run.sh", "#!/bin/sh\necho ran"), 0o751);
    symlink("no/such/place", tree.path("dangling")).unwrap();
    let mode = Mode::from_raw_mode(0o644);
    rustix::fs::mknodat(CWD, tree.path("pipe.lzo"), FileType::Fifo, mode, 0).unwrap();
    let mount = tree.mount(&[]);
    assert_shows(&mount, &["dangling", "folder.lzo", "pipe.lzo"], &["pipe"]);
    let script = mount.path("folder.lzo/run.sh");
    assert_eq!(fs::metadata(&script).unwrap().mode(), 0o100751);
    assert_eq!(succeed(&mut limited(script)), b"ran\n");
    let target = fs::read_link(mount.path("dangling")).unwrap();
    assert_eq!(target.as_os_str(), "no/such/place");
    let pipe = fs::metadata(mount.path("pipe.lzo")).unwrap();
    assert!(pipe.file_type().is_fifo());
}

#[test]
fn views_have_the_owner_times_and_read_permissions_of_their_source() {
    let tree = SampleTree::new();
    let path = tree.put_lzo("a.lzo", "content");
    let times = FileTimes::new().set_modified(UNIX_EPOCH - Duration::new(86_400, 123_456_789));
    File::open(&path).unwrap().set_times(times).unwrap();
    chmod(&path, 0o4750);
    let mount = tree.mount(&[]);
    let inherited = |of: &fs::Metadata| {
        let changed = (of.ctime(), of.ctime_nsec());
        (of.uid(), of.gid(), of.modified().unwrap(), changed)
    };
    let source = fs::metadata(path).unwrap();
    for (name, mode) in [
        ("a.lzo", source.mode()),
        ("a", 0o100440),
        ("a.lzo.index", 0o100440),
        ("a.lzo.splits", 0o040550),
        ("a.lzo.splits/part-00000", 0o100440),
    ] {
        let view = fs::metadata(mount.path(name)).unwrap();
        assert_eq!((inherited(&view), view.mode()), (inherited(&source), mode));
    }
}

fn nested_tree() -> SampleTree {
    let tree = SampleTree::new();
    tree.put_lzo("a.csv.lzo", text(1, 100_000));
    tree.put_lzo("deep/er/a.csv.lzo", vec![0; 50_000]);
    tree.put("deep/notes", "notes");
    symlink("deep/notes", tree.path("link")).unwrap();
    tree
}

#[test]
fn inode_numbers_are_distinct_and_listings_agree_with_stat() {
    let tree = nested_tree();
    let mount = tree.mount(&["--parts", "3"]);
    let (mut seen, mut folders) = (HashSet::new(), vec![mount.root().to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
            let status = entry.metadata().unwrap();
            assert_eq!(entry.ino(), status.ino());
            assert_eq!(entry.file_type().unwrap(), status.file_type());
            assert!(seen.insert(status.ino()));
            folders.extend(status.is_dir().then(|| entry.path()));
        }
        let listing = rustix::fs::Dir::new(File::open(&folder).unwrap()).unwrap();
        for (entry, dots) in listing.zip([".", ".."]).filter(|_| folder != mount.root()) {
            let status = fs::metadata(folder.join(dots)).unwrap();
            assert_eq!(entry.unwrap().ino(), status.ino(), "{folder:?}/{dots}");
        }
    }
    assert_eq!(seen.len(), 2 * (4 + 3) + 4);
}

#[test]
fn cp_tar_and_rsync_copy_everything() {
    let tree = nested_tree();
    let mount = tree.mount(&["--parts", "3"]);
    for copy in [
        r#"cp -r "$1/." ."#,
        r#"tar -C "$1" --sparse -cf - . | tar -xf -"#,
        r#"rsync -aH "$1/" ."#,
    ] {
        let target = folder();
        // Without the right to write, the copies of `.splits` folders could not be emptied.
        let script = format!(r#"{copy} && chmod -R u+w . && diff -r --no-dereference "$1" ."#);
        let mut shell = limited("bash");
        shell.args(["-o", "pipefail", "-c", &script, "bash"]);
        succeed(shell.arg(mount.root()).current_dir(&target));
        let plain = fs::read(target.path().join("a.csv")).unwrap();
        assert_same(&plain, &text(1, 100_000), copy);
    }
}

#[test]
fn du_df_and_find_give_sensible_results() {
    let tree = nested_tree();
    let mount = tree.mount(&["--views", "plain,splits", "--parts", "3"]);
    let run = |folder: &std::path::Path, script: &str| {
        let output = succeed(limited("sh").args(["-c", script]).current_dir(folder));
        String::from_utf8(output).unwrap()
    };
    let in_mount = |script| run(mount.root(), script);
    assert_eq!(in_mount("du -B512 a.csv"), "196\ta.csv\n");
    assert_eq!(in_mount("du -b *.splits"), "100000\ta.csv.lzo.splits\n");
    assert_eq!(in_mount("find . -name 'part-*.csv' | wc -l"), "6\n");
    assert_eq!(
        in_mount("find deep -size 50000c -name a.csv | wc -l"),
        "1\n"
    );
    let size = "df --output=size .";
    assert_eq!(in_mount(size), run(tree.root(), size));
}

#[test]
fn a_link_to_a_regular_file_counts_as_that_file() {
    let (tree, elsewhere) = (SampleTree::new(), SampleTree::new());
    symlink(elsewhere.put_lzo("blob", "far"), tree.path("far.lzo")).unwrap();
    tree.put_lzo("store/blob", "near");
    symlink("../store/./blob", tree.path("store/hop")).unwrap();
    symlink("store/hop", tree.path("near.LZO")).unwrap();
    let mount = tree.mount(&[]);
    for (plain, source) in [("far", "far.lzo"), ("near", "near.LZO")] {
        assert!(fs::symlink_metadata(mount.path(source)).unwrap().is_file());
        assert_eq!(mount.read(source), compressed(plain).bytes);
        assert_eq!(mount.read(plain), plain.as_bytes());
        assert_eq!(mount.parts(source), [plain.as_bytes()]);
    }
    assert_eq!(names_in(mount.root()).len(), 2 * 4 + 1);
}

#[test]
fn a_link_to_anything_else_or_into_the_mount_stays_a_link() {
    let (tree, elsewhere) = (SampleTree::new(), SampleTree::new());
    tree.put_lzo("store/blob", "content");
    let mount = tree.mount(&[]);
    symlink(mount.root(), elsewhere.path("door")).unwrap();
    let links = [
        ("dangling.lzo", "nothing".into()),
        ("folder.lzo", "store".into()),
        ("loop.lzo", "loop.lzo".into()),
        ("inside.lzo", mount.path("store/blob")),
        ("itself.lzo", mount.path("itself.lzo")),
        ("indirect.lzo", elsewhere.path("door/indirect.lzo")),
    ];
    for (name, target) in &links {
        symlink(target, tree.path(name)).unwrap();
        assert_eq!(&fs::read_link(mount.path(name)).unwrap(), target);
    }
    let shown = [&links.map(|link| link.0)[..], &["store"]].concat();
    assert_shows(&mount, &shown, &["inside", "itself", "folder.lzo.splits"]);
    assert_eq!(errno(fs::read(mount.path("itself.lzo"))), Some(Errno::LOOP));
}
