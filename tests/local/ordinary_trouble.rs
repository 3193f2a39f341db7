//! What users of filesystems like this one run into.

use std::ffi::{CString, OsStr};
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::Path;

use rustix::fs::{self as raw, Access, CWD, Dir, FileType, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use support::data::{frame, header, text};
use support::mount::{Mount, Unmounter, is_mounted};
use support::sample_tree::{SampleTree, compressed, errno};
use support::{assert_same, fail, lzofs, names_in};

#[test]
fn a_mount_point_and_a_source_that_contain_one_another_are_refused() {
    let tree = SampleTree::new();
    tree.put("outer/inner/file", "");
    symlink("outer", tree.path("link")).unwrap();
    for (source, mountpoint) in [
        ("outer", "outer"),
        ("outer", "outer/inner"),
        ("outer", "outer/new/deeper"),
        ("outer", "link/new"),
        ("link", "outer/inner/../new"),
        ("outer/inner", "outer"),
        ("outer/inner", "link"),
    ] {
        let places = ["outer", "outer/inner", "outer/new", "outer/new/deeper"];
        let guards = places.map(|place| Unmounter(tree.path(place)));
        let mut command = lzofs();
        command.args(["mount", source, mountpoint]);
        let message = fail(command.current_dir(tree.root()), 1);
        assert!(message.contains("contain"), "{message}");
        assert!(!guards.iter().any(|guard| is_mounted(&guard.0)));
        assert_eq!(names_in(&tree.path("outer")), ["inner"]);
    }
}

/// The remaining names, each with the position after it.
fn rest_of(listing: &mut Dir) -> Vec<(CString, i64)> {
    let entries = listing.map(Result::unwrap);
    Vec::from_iter(entries.map(|entry| (entry.file_name().to_owned(), entry.offset())))
}

#[test]
fn seekdir_keeps_its_places_and_rewinddir_sees_changes() {
    let tree = SampleTree::new();
    let first = tree.put_lzo("first", "row\n");
    for number in 0..2000 {
        fs::hard_link(&first, tree.path(format!("file-{number}.lzo"))).unwrap();
    }
    let mount = tree.mount(&[]);
    let mut listing = Dir::new(File::open(mount.root()).unwrap()).unwrap();
    let all = rest_of(&mut listing);
    assert_eq!(all.len(), 2 + 1 + 4 * 2000);

    for number in 0..10 {
        fs::remove_file(tree.path(format!("file-{number}.lzo"))).unwrap();
    }
    tree.put("added", "");
    for place in [7000, 0, 1, 4321, all.len() - 1, 100] {
        listing.seek(all[place].1).unwrap();
        assert!(rest_of(&mut listing) == all[place + 1..], "after {place}");
    }
    listing.rewind();
    let fresh = rest_of(&mut listing);
    assert_eq!(fresh.len(), all.len() - 4 * 10 + 1);
    assert!(fresh.iter().any(|entry| *entry.0 == *c"added"));
}

#[test]
fn a_tree_may_have_more_files_than_the_daemon_has_descriptors() {
    let tree = SampleTree::new();
    let plain_name = |number: usize| format!("{}/{number}", number % 150);
    for number in 0..600 {
        tree.put_lzo(plain_name(number) + ".lzo", plain_name(number));
    }
    let limit = ["prlimit", "--nofile=100"];
    let mount = Mount::start(tree.root(), &["--threads", "2"], &limit, 240);
    for name in (0..600).map(plain_name) {
        let source = format!("{name}.lzo");
        assert_eq!(names_in(mount.path(&name).parent().unwrap()).len(), 4 * 4);
        assert_eq!(mount.read(&name), name.as_bytes());
        assert_eq!(mount.read(&source), compressed(&name).bytes);
        assert_eq!(mount.parts(&source), [name.as_bytes()]);
    }
    assert_eq!(mount.stat("errors"), 0);
}

#[test]
fn running_out_of_descriptors_is_an_error_that_passes() {
    let tree = SampleTree::new();
    for number in 0..100 {
        tree.put_lzo(format!("{number}.lzo"), format!("file {number}"));
    }
    let limit = ["prlimit", "--nofile=64"];
    let mount = Mount::start(tree.root(), &["--threads", "2"], &limit, 240);
    let opened = Vec::from_iter((0..100).map(|n| File::open(mount.path(n.to_string()))));
    let errors = Vec::from_iter(opened.into_iter().filter_map(errno));
    assert!(!errors.is_empty() && errors.iter().all(|&error| error == Errno::MFILE));
    support::eventually("all are closed", || mount.stat("open_handles") == 0);
    for number in 0..100 {
        let content = mount.read(number.to_string());
        assert_eq!(content, format!("file {number}").as_bytes());
    }
}

#[test]
fn each_hard_link_has_views_that_outlive_the_other() {
    let tree = SampleTree::new();
    let content = text(1, 30_000);
    let first = tree.put_lzo("a.csv.lzo", &content);
    fs::hard_link(&first, tree.path("b.txt.lzo")).unwrap();
    let mount = tree.mount(&[]);
    let inode = |name| fs::metadata(mount.path(name)).unwrap().ino();
    assert_ne!(inode("a.csv"), inode("b.txt"));
    let second = File::open(mount.path("b.txt")).unwrap();
    assert_same(&mount.read("a.csv"), &content, "first name");
    fs::remove_file(first).unwrap();
    let held = io::read_to_string(second).unwrap();
    assert_same(held.as_bytes(), &content, "held handle");
    assert_same(&mount.read("b.txt"), &content, "second name");
    assert_eq!(mount.read("b.txt.lzo"), compressed(&content).bytes);
    let parts = names_in(&mount.path("b.txt.lzo.splits"));
    assert_eq!(parts, ["part-00000.txt"]);
}

#[test]
fn names_are_bytes_and_stay_plain_text_in_the_log() {
    let stems: [&[u8]; 8] = [
        b" two  words ",
        b"line\nERROR forged\r",
        b"\x1b[31mred\x1b]0;title\x07",
        b"latin-\xe9\xff\x9b",
        "c1-\u{9b}-bidi-\u{202e}".as_bytes(),
        b"-rf \\ '\"$(x)*",
        "\u{65e5}\u{672c}".as_bytes(),
        &[b'n'; 244],
    ];
    let name = |pieces: &[&[u8]]| OsStr::from_bytes(&pieces.concat()).to_owned();
    let tree = SampleTree::new();
    for stem in stems {
        tree.put_lzo(name(&[stem, b"/", stem, b".lzo"]), stem);
        tree.put(name(&[stem, b"/bad.lzo"]), stem);
    }
    tree.put("n".repeat(255), "longest");
    let mount = tree.mount(&[]);
    assert_eq!(mount.read("n".repeat(255)), b"longest");
    for stem in stems {
        let listed = names_in(&mount.path(name(&[stem])));
        assert!(listed.len() == 8 && listed.contains(&stem.escape_ascii().to_string()));
        for view in [&b""[..], b".lzo.splits/part-00000"] {
            assert_eq!(mount.read(name(&[stem, b"/", stem, view])), stem);
        }
        let bad = fs::read(mount.path(name(&[stem, b"/bad"])));
        assert_eq!(errno(bad), Some(Errno::IO));
    }
    let log = mount.log();
    let is_plain = |c: char| c == '\n' || !c.is_control() && c != '\u{202e}';
    assert!(log.chars().all(is_plain), "{log:?}");
    assert_eq!(log.lines().count(), 1 + stems.len(), "{log}");
}

fn read_at(file: &File, offset: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    let read = file.read_at(&mut bytes, offset).unwrap();
    bytes.truncate(read);
    bytes
}

#[test]
fn content_beyond_4_gib_is_at_its_place() {
    // The length does not divide 4 GiB, so an offset cut to 32 bits reads other bytes.
    let block = text(1, 1000).repeat(1000);
    let size = 4400 * block.len() as u64;
    let tree = SampleTree::new();
    let frames = frame(&block, true).repeat(4400);
    tree.put("big.lzo", [header(1), frames, vec![0; 4]].concat());
    let mount = tree.mount(&["--parts", "100", "--record-delimiter", "none"]);
    let plain = File::open(mount.path("big")).unwrap();
    assert_eq!(plain.metadata().unwrap().len(), size);
    for offset in [(1 << 31) - 9, (1 << 32) - 9, 1 << 32, size - 5000] {
        let expected = &block[offset as usize % 1000..][..5000];
        assert_same(&read_at(&plain, offset, 5000), expected, "plain view");
    }
    let parts = mount.part_paths("big.lzo");
    let sizes = parts.iter().map(|part| fs::metadata(part).unwrap().len());
    assert_eq!(sizes.sum::<u64>(), size);
    let last = File::open(&parts[99]).unwrap();
    assert_same(&read_at(&last, 0, 5000), &block[..5000], "last part");
}

#[test]
fn blocks_beyond_4_gib_of_source_are_at_their_place() {
    // Stored blocks of zeros, as holes, and then one of text.
    let tree = SampleTree::new();
    let file = File::create(tree.path("big.lzo")).unwrap();
    let (stored, mut offset) = (1_u32 << 20, header(0).len() as u64);
    file.write_all_at(&header(0), 0).unwrap();
    for _ in 0..4100 {
        let lengths = [stored.to_be_bytes(); 2];
        file.write_all_at(lengths.as_flattened(), offset).unwrap();
        offset += 8 + u64::from(stored);
    }
    let content = text(1, 3000);
    let tail = [frame(&content, false), vec![0; 4]].concat();
    file.write_all_at(&tail, offset).unwrap();
    let mount = tree.mount(&[]);
    let open = |name| File::open(mount.path(name)).unwrap();
    assert_eq!(read_at(&open("big"), 4100 << 20, 9000), content);
    assert_eq!(read_at(&open("big.lzo"), offset, 9000), tail);
    assert!(mount.read("big.lzo.index").ends_with(&offset.to_be_bytes()));
}

#[test]
fn reads_at_and_past_the_end_are_short_and_clean() {
    let tree = SampleTree::new();
    let content = text(1, 3 * 4096);
    let file = compressed(&content);
    tree.put("a.lzo", &file.bytes);
    tree.put_lzo("empty.lzo", "");
    let mount = tree.mount(&[]);
    for (name, expected) in [
        ("a", &content),
        ("a.lzo", &file.bytes),
        ("a.lzo.index", &file.index()),
        ("a.lzo.splits/part-00000", &content),
        ("empty", &vec![]),
        ("empty.lzo.index", &vec![]),
        ("empty.lzo.splits/part-00000", &vec![]),
    ] {
        // Direct reads reach the daemon as they are; cached ones are cut by the kernel.
        let direct = (name != "a.lzo").then_some(OFlags::DIRECT);
        for flags in direct.into_iter().chain([OFlags::RDONLY]) {
            let file = File::from(raw::open(mount.path(name), flags, Mode::empty()).unwrap());
            let end = expected.len();
            for offset in [0, end.saturating_sub(1), end, end + 1, 1 << 32, 1 << 62] {
                let rest = expected.get(offset..).unwrap_or_default();
                assert_same(&read_at(&file, offset as u64, 20_000), rest, name);
                assert_eq!(read_at(&file, offset as u64, 0), b"");
            }
        }
    }
}

fn writes_to(path: &Path) -> Vec<io::Result<()>> {
    let beside = path.with_file_name("new");
    let times = fs::FileTimes::new().set_modified(std::time::UNIX_EPOCH);
    let mut results = vec![
        fs::set_permissions(path, fs::metadata(path).unwrap().permissions()),
        std::os::unix::fs::chown(path, Some(rustix::process::getuid().as_raw()), None),
        File::open(path).unwrap().set_times(times),
        fs::rename(path, &beside),
        fs::hard_link(path, &beside),
        fs::remove_file(path),
        fs::remove_dir(path),
        fs::create_dir(&beside),
        fs::write(&beside, ""),
        symlink("target", &beside),
    ];
    let mut raw_results = vec![
        raw::mknodat(CWD, &beside, FileType::Fifo, Mode::RUSR, 0),
        raw::setxattr(path, "user.note", b"", XattrFlags::empty()),
        raw::removexattr(path, "user.note"),
        raw::access(path, Access::WRITE_OK),
    ];
    if path.is_file() {
        results.push(OpenOptions::new().append(true).open(path).map(drop));
        for flags in [OFlags::WRONLY, OFlags::RDWR, OFlags::TRUNC] {
            raw_results.push(raw::open(path, flags, Mode::empty()).map(drop));
        }
    }
    results.extend(raw_results.into_iter().map(|result| Ok(result?)));
    results
}

#[test]
fn every_kind_of_write_gets_erofs() {
    let tree = SampleTree::new();
    tree.put_lzo("a.lzo", "content");
    tree.put("folder/notes", "notes");
    let mount = tree.mount(&[]);
    let views = [
        "a",
        "a.lzo.index",
        "a.lzo.splits",
        "a.lzo.splits/part-00000",
    ];
    for name in views.iter().chain(&["a.lzo", "folder", "folder/notes"]) {
        for (number, result) in writes_to(&mount.path(name)).into_iter().enumerate() {
            assert_eq!(errno(result), Some(Errno::ROFS), "{name}: write {number}");
        }
    }
    assert_eq!(names_in(tree.root()), ["a.lzo", "folder"]);
    assert_eq!(mount.read("a"), b"content");
}
