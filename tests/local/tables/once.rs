//! Each row once: namesakes, replaced writes and uncommitted files.

use std::fs;

use support::data::{lzop, text};
use support::mount::Mount;
use support::sources::{Sources, assert_errno};
use support::{assert_same, eventually, fail, limited};

use super::{files_in, reported, rows};

#[test]
fn a_pair_counts_once_only_if_one_is_the_start_of_the_other() {
    let (sources, content) = (Sources::new(), text(1, 1_500_000));
    let grown = [&content[..], b"more rows\n"].concat();
    let changed_at = |at: usize| {
        let mut changed = content.clone();
        changed[at] ^= 1;
        changed
    };
    let (other_start, other_end) = (changed_at(9), changed_at(content.len() - 9));
    let reals: [(&str, &[u8]); 6] = [
        ("empty", b""),
        ("grown", &grown),
        ("half", &content[..700_000]),
        ("kept", &content),
        ("other-end", &other_end),
        ("other-start", &other_start),
    ];
    for (name, bytes) in reals {
        sources.write(name, bytes);
        sources.write(&format!("{name}.lzo"), &lzop(&content, &[]));
    }
    let shown = [
        ("empty", &content),
        ("grown", &grown),
        ("half", &content),
        ("kept", &content),
        ("other-end", &other_end),
        ("other-end.lzo", &content),
        ("other-start", &other_start),
        ("other-start.lzo", &content),
    ];
    for option in ["--table", "--views=plain"] {
        let mount = sources.mount(&[option]);
        for (name, bytes) in shown {
            assert_same(&mount.read(name), bytes, name);
        }
        assert_errno(fs::metadata(mount.path("half.lzo")), libc::ENOENT, option);
        assert_eq!(files_in(&mount), shown.map(|file| file.0));
    }
    let checked = ["empty.lzo", "half.lzo", "other-end.lzo", "other-start.lzo"];
    assert_eq!(reported(&["verify", "--table"], sources.root()), checked);
}

#[test]
fn a_source_that_cannot_be_compared_is_shown_and_fails() {
    let sources = Sources::new();
    sources.write("a", &rows(1));
    sources.write("a.lzo", &lzop(&rows(2), &[])[..200]);
    let mount = sources.mount(&["--table"]);
    assert_eq!(files_in(&mount), ["a", "a.lzo"]);
    assert_errno(fs::read(mount.path("a.lzo")), libc::EIO, "a.lzo");
}

#[test]
fn excluding_a_real_file_by_name_spares_its_namesake() {
    let sources = Sources::new();
    sources.write("access.log", &rows(1));
    sources.write("access.log.lzo", &lzop(&rows(2), &[]));
    sources.write("alone.log.lzo", &lzop(&rows(3), &[]));
    let by_name = ["--table", "--exclude=access.log", "--exclude=alone.log"];
    let mount = sources.mount(&by_name);
    assert_eq!(files_in(&mount), ["access.log"]);
    assert_same(&mount.read("access.log"), &rows(2), "the source");
    let verify = [&["verify"], &by_name[..]].concat();
    assert_eq!(reported(&verify, sources.root()), ["access.log.lzo"]);
    assert!(files_in(&sources.mount(&["--table", "--exclude=*.log"])).is_empty());
}

fn with_files(names: &[&str]) -> Sources {
    let sources = Sources::new();
    for name in names {
        fs::create_dir_all(sources.path(name).parent().unwrap()).unwrap();
        sources.write(name, &lzop(&rows(1), &[]));
    }
    sources
}

#[test]
fn writes_that_hive_has_replaced_are_no_part_of_a_table() {
    let live = [
        "dt=1/base_0000002/0",
        "dt=1/delta_0000003_0000003_0000/0",
        "dt=2/delta_0000001_0000001/0",
    ];
    let sources = with_files(
        &[
            &live[..],
            &["dt=1/delta_0000001_0000001/0", "dt=1/base_0000001/0"],
        ]
        .concat(),
    );
    let mount = sources.mount(&["--table"]);
    assert_errno(
        fs::metadata(mount.path("dt=1/base_0000001")),
        libc::ENOENT,
        "base_0000001",
    );
    assert_eq!(files_in(&mount), live);
    assert_eq!(reported(&["verify", "--table"], sources.root()), live);
}

#[test]
fn only_files_that_spark_has_committed_are_part_of_a_table() {
    let live = ["t/k=1/a", "t/k=a%3Ab/b c.lzo", "u/d"];
    let sources = with_files(&[&live[..], &["t/k=2/a", "t/k=1/failed", "t/old"]].concat());
    let batch = |name: &str, path: &str| {
        let entry = format!(r#"{{"path":"hdfs://nn/moved/{path}","size":1,"action":"add"}}"#);
        sources.write(
            &format!("t/_spark_metadata/{name}"),
            format!("v1\n{entry}").as_bytes(),
        );
    };
    fs::create_dir(sources.path("t/_spark_metadata")).unwrap();
    batch("8", "old");
    batch("9.compact", "k=1/a");
    batch("10", "k=a%253Ab/b%20c.lzo");
    batch(".11.tmp", "k=1/failed");
    let mount = sources.mount(&["--table"]);
    assert_errno(fs::metadata(mount.path("t/k=2/a")), libc::ENOENT, "k=2/a");
    assert_eq!(files_in(&mount), ["t/k=1/a", "t/k=a%3Ab/b c", "u/d"]);
    assert_eq!(reported(&["verify", "--table"], sources.root()), live);

    batch("12", "k=2/a");
    let mount = sources.mount(&["--table"]);
    assert_eq!(files_in_part(&mount, "u"), (vec!["d".to_owned()], None));
    assert_eq!(files_in_part(&mount, "t").1, Some(libc::EIO));
    assert!(mount.log().contains("batch 11 is missing"));
}

/// The names that a listing gives, and the error that ends it.
fn files_in_part(mount: &Mount, folder: &str) -> (Vec<String>, Option<i32>) {
    let mut names = Vec::new();
    for entry in fs::read_dir(mount.path(folder)).unwrap() {
        match entry {
            Ok(entry) => names.push(entry.file_name().into_string().unwrap()),
            Err(error) => return (names, error.raw_os_error()),
        }
    }
    (names, None)
}

#[test]
fn a_folder_that_cannot_be_listed_shows_files_that_do_not_open() {
    let sources = with_files(&["dt=1/a.dat.lzo", "dt=2/_spark_metadata/1"]);
    let mount = sources.mount(&["--table"]);
    assert_eq!(files_in_part(&mount, "dt=1").0, ["a.dat"]);
    let (names, errno) = files_in_part(&mount, "dt=2");
    assert_eq!(errno, Some(libc::EIO));
    for suffix in [".csv", ".dat"] {
        let name = names.iter().find(|name| name.ends_with(suffix)).unwrap();
        let path = mount.path("dt=2").join(name);
        assert!(fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() > 0));
        assert_errno(fs::read(path), libc::EIO, name);
        assert_errno(
            fs::metadata(mount.path("dt=1").join(name)),
            libc::ENOENT,
            name,
        );
    }
    assert!(fail(limited("ls").arg(mount.path("dt=2")), 2).contains("Input/output error"));
    fs::remove_dir_all(sources.path("dt=2/_spark_metadata")).unwrap();
    eventually("it is listed", || {
        files_in_part(&mount, "dt=2") == (vec![], None)
    });
}
