//! Sets of volumes, as `split` and Clonezilla leave them.

mod untidy;

use std::fs;

use support::data::{BLOCK, assert_tar_extracts, lzop, noise, tar, text};
use support::sources::Sources;
use support::{assert_same, fail, json, limited, lzofs, names_in, succeed};

/// Cuts `name` into volumes of 100 KB, and keeps it as `split` does.
fn split(sources: &Sources, name: &str, lzo: &[u8], options: &[&str]) {
    sources.write(name, lzo);
    let arguments = ["-b100000", name, &format!("{name}.")];
    succeed(
        limited("split")
            .current_dir(sources.root())
            .args(options)
            .args(arguments),
    );
}

fn set_of(name: &str, content: &[u8], options: &[&str]) -> Sources {
    let sources = Sources::new();
    split(&sources, name, &lzop(content, &[]), options);
    fs::remove_file(sources.path(name)).unwrap();
    sources
}

#[test]
fn tar_extracts_one_file_from_a_mounted_set() {
    let tar = tar();
    let sources = set_of("home.tar.lzo", &tar, &[]);
    let mount = sources.mount(&["--split-size=200K"]);
    assert_tar_extracts(&mount.path("home.tar"));
    assert!(names_in(mount.root()).contains(&"home.tar.lzo.ab".into()));
    assert_same(&mount.parts("home.tar.lzo").concat(), &tar, "the parts");
}

#[test]
fn a_set_is_read_once_however_it_is_numbered_and_named() {
    let content = [text(1, 4 * BLOCK), b"\n".into()].concat();
    for options in [&[][..], &["-d"], &["-a3", "--numeric-suffixes=1"]] {
        let sources = set_of("a.lzo", &content, options);
        let volumes = names_in(sources.root());
        let run = |arguments: &[&str], files: &[String]| {
            succeed(
                lzofs()
                    .current_dir(sources.root())
                    .args(arguments)
                    .args(files),
            )
        };
        for files in [&volumes[..1], &volumes] {
            assert_same(&run(&["cat"], files), &content, "cat");
            assert_same(&run(&["cat", "--table"], files), &content, "cat --table");
        }
        for files in [&volumes[..], &[".".into()]] {
            let report = json(&run(&["verify", "--json"], files));
            assert_eq!(report.as_array().unwrap().len(), 1);
            assert_eq!(report[0]["good_bytes"], content.len());
        }
    }
}

#[test]
fn a_table_has_each_row_of_a_set_once() {
    let rows = [1, 2, 3, 4].map(|seed| [text(seed, 2 * BLOCK), b"\n".into()].concat());
    let sources = set_of("a.lzo", &rows[0], &[]);
    split(&sources, "kept.lzo", &lzop(&rows[1], &[]), &[]);
    sources.write("rotated.lzo.1", &lzop(&rows[2], &[]));
    sources.write("rotated.lzo.2", &lzop(&rows[3], &[]));
    let mount = sources.mount(&["--table"]);
    let names = names_in(mount.root());
    assert_eq!(names, ["a", "kept", "rotated.lzo.1", "rotated.lzo.2"]);
    for (name, rows) in names.iter().zip(&rows) {
        assert_same(&mount.read(name), rows, name);
    }
    assert!(!mount.path("a.lzo.ab").exists());
    let all = succeed(lzofs().args(["cat", "--table"]).arg(sources.root()));
    assert_same(&all, &rows.concat(), "cat --table");
}

#[test]
fn a_missing_volume_is_named_and_salvage_goes_past_it() {
    let content = noise(1, 4 * BLOCK);
    for missing in ["a.lzo.ad", "a.lzo.ak"] {
        let sources = set_of("a.lzo", &content, &[]);
        fs::remove_file(sources.path(missing)).unwrap();
        let first = sources.path("a.lzo.aa");
        assert!(fail(lzofs().arg("cat").arg(&first), 1).contains(missing));
        assert!(fail(lzofs().args(["cat", "--table"]).arg(sources.root()), 1).contains(missing));
        let saved = lzofs()
            .args(["cat", "--salvage"])
            .arg(&first)
            .output()
            .unwrap();
        assert_eq!(saved.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&saved.stderr).contains(missing));
        assert!(saved.stdout.starts_with(&content[..BLOCK]));
        assert_same(
            &saved.stdout[2 * BLOCK..3 * BLOCK],
            &content[2 * BLOCK..3 * BLOCK],
            missing,
        );
    }
}

#[test]
fn the_librarys_index_of_a_set_is_that_of_the_joined_file() {
    let sources = Sources::new();
    split(&sources, "a.lzo", &lzop(&noise(1, 3 * BLOCK), &[]), &[]);
    let joined = lzofs::Index::scan(sources.path("a.lzo")).unwrap();
    assert_eq!(joined.block_offsets().len(), 3);
    fs::remove_file(sources.path("a.lzo")).unwrap();
    for name in ["a.lzo", "a.lzo.aa"] {
        assert_eq!(lzofs::Index::scan(sources.path(name)).unwrap(), joined);
    }
    fs::remove_file(sources.path("a.lzo.ah")).unwrap();
    assert!(lzofs::Index::scan(sources.path("a.lzo.aa")).is_err());
}
