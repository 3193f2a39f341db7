//! Folders as Hadoop's jobs leave them, and `--table`.

mod codecs;
mod crc;
mod deflate;
mod ls;
mod once;
mod one_file;

use std::fs;
use std::path::Path;

use support::data::{Assembled, crc, deflate, lzop, text};
use support::mount::Mount;
use support::sources::{Sources, assert_errno, assert_one_line};
use support::{assert_same, fail, json, limited, lzofs, names_in, succeed};

fn rows(seed: u64) -> Vec<u8> {
    let mut rows = text(seed, 30_000);
    rows.push(b'\n');
    rows
}

fn as_hadoop_writes(content: &[u8]) -> Vec<u8> {
    Assembled::new(content.chunks(7000), false).bytes
}

/// The sources, and the name and seed of each file that holds rows.
fn hive_folder() -> (Sources, Vec<(&'static str, u64)>) {
    let sources = Sources::new();
    for folder in ["dt=1", "_col=1", "_temporary", ".hive-staging_x=1"] {
        fs::create_dir(sources.path(folder)).unwrap();
    }
    let (first, empty) = (as_hadoop_writes(&rows(1)), as_hadoop_writes(b""));
    let files: [(&str, &[u8]); 19] = [
        ("dt=1/part-0.lzo", &first),
        ("dt=1/.part-0.lzo.crc", &crc(&first)),
        ("dt=1/part-0.lzo.index", &[7; 16]),
        ("dt=1/part-0.lzo.index.tmp", &[7; 8]),
        (
            "dt=1/000001_0.lzo_deflate",
            &deflate(rows(2).chunks(9000), 9000).bytes,
        ),
        ("dt=1/000002_0", &as_hadoop_writes(&rows(3))),
        ("dt=1/flume.lzo.tmp", &lzop(&rows(4), &[])),
        ("dt=1/plain.txt", &rows(5)),
        ("dt=1/no-rows.lzo", &empty),
        ("dt=1/no-rows.lzo_deflate", &[0; 4]),
        ("dt=1/000003_0", &empty),
        ("dt=1/zero-bytes", b""),
        ("dt=1/part-9.lzo._COPYING_", &first),
        ("dt=1_$folder$", b"marker"),
        ("_col=1/a.LZO", &lzop(&rows(6), &[])),
        ("_col=1/B.LZO_DEFLATE", &deflate([&rows(7)[..]], 9000).bytes),
        ("_SUCCESS", b"{}"),
        ("_temporary/part-1.lzo", &first),
        (".hive-staging_x=1/part-1.lzo", &first),
    ];
    files
        .iter()
        .for_each(|(name, bytes)| sources.write(name, bytes));
    let shown = [
        ("_col=1/B.LZO_DEFLATE", 7),
        ("_col=1/a", 6),
        ("dt=1/000001_0", 2),
        ("dt=1/000002_0", 3),
        ("dt=1/flume.lzo.tmp", 4),
        ("dt=1/part-0", 1),
        ("dt=1/plain.txt", 5),
    ];
    (sources, shown.into())
}

fn files_in(mount: &Mount) -> Vec<String> {
    let found = succeed(
        limited("find")
            .arg(mount.root())
            .args(["-type", "f", "-printf", "%P\n"]),
    );
    let mut files: Vec<String> = String::from_utf8(found)
        .unwrap()
        .lines()
        .map(String::from)
        .collect();
    files.sort();
    files
}

/// The paths in a command's report, below `root`.
fn reported(command: &[&str], root: &Path) -> Vec<String> {
    let report = json(&succeed(lzofs().args(command).arg("--json").arg(root)));
    let paths = report
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["path"].as_str().unwrap());
    paths
        .map(|path| path[root.as_os_str().len() + 1..].to_owned())
        .collect()
}

#[test]
fn a_table_shows_each_data_file_once_and_nothing_else() {
    let (sources, shown) = hive_folder();
    let mount = sources.mount(&["--table"]);
    for hidden in [
        "_SUCCESS",
        "_temporary",
        "dt=1/no-rows",
        "dt=1/000003_0",
        "dt=1/part-0.lzo",
    ] {
        assert_errno(fs::metadata(mount.path(hidden)), libc::ENOENT, hidden);
    }
    assert_eq!(
        files_in(&mount),
        Vec::from_iter(shown.iter().map(|file| file.0))
    );
    for (name, seed) in shown {
        assert_same(&mount.read(name), &rows(seed), name);
    }
    assert_eq!(mount.stat("errors"), 0);

    let checked = reported(&["verify", "--table"], sources.root());
    let decoded = [
        "_col=1/B.LZO_DEFLATE",
        "_col=1/a.LZO",
        "dt=1/000001_0.lzo_deflate",
        "dt=1/000002_0",
        "dt=1/flume.lzo.tmp",
        "dt=1/part-0.lzo",
    ];
    assert_eq!(checked, decoded);
    let both = ["mount", "--table", "--views=plain", "a", "b"];
    assert!(fail(lzofs().args(both), 2).contains("--views"));
}

#[test]
fn a_table_never_hides_a_damaged_file() {
    let (sources, empty) = (Sources::new(), as_hadoop_writes(b""));
    sources.write("cut.lzo", &empty[..empty.len() - 2]);
    sources.write("cut-misnamed", &empty[..20]);
    sources.write("zeros.lzo_deflate", &[0; 8]);
    sources.write("text.lzo", b"abc\n");
    sources.write("was-emptied.lzo_deflate", b"");
    sources.write(".was-emptied.lzo_deflate.crc", &crc(&rows(1)));
    let mount = sources.mount(&["--table"]);
    assert_eq!(
        names_in(mount.root()),
        ["cut", "cut-misnamed", "text", "was-emptied", "zeros"]
    );
    for name in names_in(mount.root()) {
        assert_errno(fs::read(mount.path(&name)), libc::EIO, &name);
    }
}

#[test]
fn a_table_drops_no_rows_over_a_name() {
    let sources = Sources::new();
    let packed = |seed| lzop(&rows(seed), &[]);
    sources.write("a.lzo", &packed(1));
    sources.write("a.LZO", &packed(2));
    sources.write("a.lzo_deflate", &deflate([&rows(3)[..]], 9000).bytes);
    sources.write("kept", &rows(4));
    sources.write("kept.lzo", &packed(4));
    sources.write("other", b"other rows\n");
    sources.write("other.lzo", &packed(5));
    fs::create_dir(sources.path("folder")).unwrap();
    sources.write("folder.lzo", &packed(6));
    sources.write("emptied", b"");
    sources.write("emptied.lzo", &packed(7));

    let mount = sources.mount(&["--table"]);
    let shown = [
        ("a", 1),
        ("a.LZO", 2),
        ("a.lzo_deflate", 3),
        ("emptied", 7),
        ("folder.lzo", 6),
        ("kept", 4),
        ("other.lzo", 5),
    ];
    let mut names = Vec::from_iter(shown.iter().map(|file| file.0).chain(["other"]));
    names.sort();
    assert_eq!(files_in(&mount), names);
    for (name, seed) in shown {
        assert_same(&mount.read(name), &rows(seed), name);
    }
    assert_eq!(mount.read("other"), b"other rows\n");
    names_in(mount.root());
    assert_one_line(&mount, "a.lzo_deflate", &["loses that name to a.lzo"]);
    assert_one_line(&mount, "kept.lzo:", &["shadowed"]);
    assert_one_line(&mount, "kept.lzo (", &["left out 1 name"]);
}

#[test]
fn excluded_files_and_folders_are_gone_from_mounts_and_commands() {
    let (sources, _) = hive_folder();
    let excludes = [
        "--exclude=_*",
        "--exclude=.*",
        "--exclude",
        "dt=*/no-rows",
        "--exclude=*.tmp",
    ];
    let mount = sources.mount(&[&excludes[..], &["--views=plain", "-o", "exclude=0*"]].concat());
    let shown = [
        "dt=1/part-0",
        "dt=1/part-9.lzo._COPYING_",
        "dt=1/plain.txt",
        "dt=1/zero-bytes",
        "dt=1_$folder$",
    ];
    assert_eq!(files_in(&mount), shown);
    assert_errno(
        fs::metadata(mount.path("_col=1/a")),
        libc::ENOENT,
        "a folder",
    );
    assert_errno(
        fs::metadata(mount.path("dt=1/no-rows")),
        libc::ENOENT,
        "a view",
    );
    for command in ["verify", "info", "index"] {
        let command = [&[command, "--exclude=0*"], &excludes[..]].concat();
        assert_eq!(reported(&command, sources.root()), ["dt=1/part-0.lzo"]);
    }
}

#[test]
fn commands_say_what_they_passed_over() {
    let sources = Sources::new();
    sources.write("000000_0", &as_hadoop_writes(&rows(1)));
    sources.write("a.lzo.txt", &as_hadoop_writes(&rows(2)));
    sources.write("notes.txt", &rows(3));
    for command in ["verify", "info", "index"] {
        let said = fail(lzofs().arg(command).arg(sources.root()), 0);
        assert!(
            said.contains("found no") && said.contains("2 files with lzop's magic"),
            "{said}"
        );
    }
}

#[test]
fn dialects_keep_records_whole_in_mounts_and_commands() {
    let sources = Sources::new();
    let cases: [(&[u8], &[&str]); 3] = [
        (
            b"1,12|\"x,\"line one\nline two\"\n",
            &["--quote=double", "--field-separator=,"],
        ),
        (
            b"1\x01\"a\\\"\nb\"\x01c,\"d\n",
            &[
                "--quote=double",
                "--field-separator=0x01",
                "--escape=backslash",
            ],
        ),
        (b"1\tone\\\ntwo\\\\\n", &["--escape=backslash"]),
    ];
    for (record, options) in cases {
        let content = record.repeat(40);
        sources.write("a.lzo", &Assembled::new(content.chunks(7), true).bytes);
        let options = [options, &["--split-size=100"]].concat();
        let parts = sources.mount(&options).parts("a.lzo");
        assert!(parts.len() > 10 && parts.concat() == content);
        assert!(
            parts.iter().all(|part| part.len() % record.len() == 0),
            "{options:?}"
        );
        let cat = succeed(
            lzofs()
                .args(["cat", "--part=5"])
                .args(&options)
                .arg(sources.path("a.lzo")),
        );
        assert_eq!(cat, parts[5]);
    }
    let same = ["splits", "--escape=,", "--field-separator=,", "a.lzo"];
    assert!(fail(lzofs().args(same), 2).contains("the same byte"));
}
