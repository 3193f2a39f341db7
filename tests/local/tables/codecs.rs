//! Tables whose files have different codecs, through the commands.

use std::fs;

use lzofs_codec::Codec;
use lzofs_samples::hadoop;
use support::data::{lzop, text};
use support::sources::Sources;
use support::{assert_same, fail, json, limited, lzofs, succeed, with_input};

/// Each file has a header, and a last row with no line feed. Returns the rows.
fn write_table(sources: &Sources) -> Vec<u8> {
    let names = [
        "a.lzo",
        "a.lzo_deflate",
        "a.snappy",
        "a.lz4",
        "a.gz",
        "a",
        "000000_0",
    ];
    let mut rows = Vec::new();
    for (number, name) in (0..).zip(names) {
        let body = [&text(number, 300_000)[..], b"last"].concat();
        let content = [b"header\n", &body[..]].concat();
        let framed = |codec| hadoop(codec, content.chunks(90_000), 50_000);
        let file = match name {
            "a.lzo_deflate" => framed(Codec::Lzo1x),
            "a.snappy" => framed(Codec::Snappy),
            "a.lz4" => framed(Codec::Lz4),
            "a.gz" => with_input(&mut limited("gzip"), &content).stdout,
            "a" => content,
            _ => lzop(&content, &[]),
        };
        fs::create_dir(sources.path(&format!("dt={number}"))).unwrap();
        sources.write(&format!("dt={number}/{name}"), &file);
        rows.extend([&body[..], b"\n"].concat());
    }
    sources.write("_SUCCESS", b"");
    rows
}

#[test]
fn cat_gives_every_row_once_and_the_header_once() {
    let sources = Sources::new();
    let rows = write_table(&sources);
    let cat = |options: &[&str], path| {
        succeed(
            lzofs()
                .args(["cat", "--table", "--header-lines=1"])
                .args(options)
                .arg(sources.path(path)),
        )
    };
    assert_same(&cat(&[], ""), &[b"header\n", &rows[..]].concat(), "all");
    let two = [b"header\n", &rows[2 * 300_005..4 * 300_005]].concat();
    assert_same(
        &cat(&["--include=dt=2", "--include=*.lz4"], ""),
        &two,
        "included",
    );
    assert_same(&cat(&["--exclude=dt=1"], "dt=[123]"), &two, "by glob");
    assert!(fail(lzofs().args(["cat", "--table"]).arg(sources.path("x*")), 1).contains("matches"));
    fail(
        lzofs()
            .args(["cat", "--parts=2"])
            .arg(sources.path("dt=0/a.lzo")),
        2,
    );
}

#[test]
fn verify_checks_what_cat_decodes_and_counts_the_rest() {
    let sources = Sources::new();
    write_table(&sources);
    sources.write("dt=0/b", b"ORC\x11\0\0\n\x06\x12\x04");
    let refusal = fail(lzofs().args(["cat", "--table"]).arg(sources.root()), 1);
    assert!(
        refusal.contains("dt=0/b") && refusal.contains("it is ORC"),
        "{refusal}"
    );
    let verify = || {
        lzofs()
            .args(["verify", "--table", "--json"])
            .arg(sources.root())
            .output()
            .unwrap()
    };
    let (run, notes) = (verify(), String::from_utf8(verify().stderr).unwrap());
    assert!(run.status.success() && json(&run.stdout).as_array().unwrap().len() == 6);
    assert!(
        notes.contains("1 file (ORC)") && notes.contains("1 file (plain text)"),
        "{notes}"
    );

    for name in ["dt=2/a.snappy", "dt=3/a.lz4", "dt=4/a.gz"] {
        let file = fs::read(sources.path(name)).unwrap();
        sources.write(name, &file[..file.len() - 3]);
        assert!(
            fail(lzofs().args(["cat", "--table"]).arg(sources.path(name)), 1).contains("truncated")
        );
        assert_eq!(verify().status.code(), Some(1));
        sources.write(name, &file);
    }
}

#[test]
fn a_mount_decodes_hadoops_block_codecs_and_shows_the_rest_as_it_is() {
    let (sources, content) = (Sources::new(), text(9, 50_000));
    let framed = |codec| hadoop(codec, content.chunks(9000), 5000);
    let frames = b"\x04\x22\x4d\x18\x60\x40\x82\0\0\0\0";
    for (name, bytes) in [
        ("a.snappy", framed(Codec::Snappy)),
        ("a.lz4", framed(Codec::Lz4)),
        ("b.lz4", framed(Codec::Lz4)),
        ("c.lz4", frames.to_vec()),
        ("d", b"ORC\x11\0\0\n\x06\x12\x04".to_vec()),
        ("empty.snappy", vec![0; 4]),
    ] {
        sources.write(name, &bytes);
    }
    let mount = sources.mount(&["--table"]);
    assert_eq!(
        support::names_in(mount.root()),
        ["a", "a.lz4", "b", "c.lz4", "d"]
    );
    for name in ["a", "a.lz4", "b"] {
        assert_same(&mount.read(name), &content, name);
    }
    assert!(mount.read("c.lz4") == frames && mount.read("d").starts_with(b"ORC"));
    assert!(mount.log().contains("it is ORC"));
    let some = sources.mount(&["--table", "--include=b.*"]);
    assert_eq!(support::names_in(some.root()), ["b"]);
}

#[test]
fn a_table_fails_with_the_cause_and_not_with_the_folders_that_it_left_unlisted() {
    let sources = Sources::new();
    for name in ["a/below", "b", "c"] {
        fs::create_dir_all(sources.path(name)).unwrap();
    }
    std::os::unix::fs::symlink("nowhere", sources.path("b/link")).unwrap();
    let refusal = fail(lzofs().args(["cat", "--table"]).arg(sources.root()), 1);
    assert!(
        refusal.contains("b/link") && refusal.contains("link to no file"),
        "{refusal}"
    );
}
