//! Files that end in rows that were appended raw, or in no end marker.

use lzofs::{Archive, ArchiveOptions};
use support::data::{crc, lzop, text};
use support::operating::assert_says;
use support::sources::{Sample, Sources, assert_errno, lines_about};
use support::{assert_same, fail, lzofs, read_until_error, succeed, with_input};

#[test]
fn one_appended_row_is_an_error_after_the_good_bytes_except_behind_a_tar() {
    let (sources, content) = (Sources::new(), text(1, 9000));
    let file = [lzop(&content, &[]), b"1,a\n".into()].concat();
    for (name, code) in [("a.csv.lzo", 1), ("a.tar.lzo", 0), ("b.tzo", 0)] {
        sources.write(name, &file);
        for arguments in [&["cat"][..], &["cat", "--table"], &["cat", "--tail=9000"]] {
            let output = lzofs().args(arguments).arg(sources.path(name)).output();
            let output = output.unwrap();
            assert_eq!(output.status.code(), Some(code), "{name} {arguments:?}");
            assert!(output.stdout.starts_with(&content) && !output.stderr.is_empty());
        }
    }
    assert_eq!(with_input(lzofs().arg("cat"), &file).status.code(), Some(1));
    let mount = sources.mount(&[]);
    let (bytes, end) = read_until_error(&mount.path("a.csv"));
    assert_same(&bytes, &content, "the good bytes");
    assert_errno(end, libc::EIO, "the rows");
    assert_same(&mount.read("a.tar"), &content, "the tar");
}

#[test]
fn allow_unterminated_accepts_only_a_file_that_ends_after_a_whole_block() {
    let sources = Sources::new();
    let sample = Sample::of(text(1, 30_000), 10_000, false);
    let (bytes, offsets) = (&sample.file.bytes, &sample.file.offsets);
    sources.write("flink.lzo", &bytes[..bytes.len() - 4]);
    sources.write("cut.lzo", &bytes[..offsets[2] + 100]);
    sources.write("short.lzo", &bytes[..offsets[2]]);
    sources.write(".short.lzo.crc", &crc(bytes));
    let run = |arguments: &[&str], name| {
        let mut command = lzofs();
        command.args(arguments).arg(sources.path(name));
        command
    };
    assert_says(
        &fail(&mut run(&["cat"], "flink.lzo"), 1),
        &["--allow-unterminated"],
    );
    let allowing = |command, name| run(&[command, "--allow-unterminated"], name);
    let output = allowing("cat", "flink.lzo").output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
    assert_same(&output.stdout, &sample.content, "cat");
    assert_says(
        &fail(&mut allowing("cat", "cut.lzo"), 1),
        &["--allow-truncated"],
    );
    for command in ["verify", "index", "splits"] {
        succeed(&mut allowing(command, "flink.lzo"));
    }
    for (command, name) in [
        ("verify", "cut.lzo"),
        ("index", "cut.lzo"),
        ("cat", "short.lzo"),
    ] {
        fail(&mut allowing(command, name), 1);
    }

    let mount = sources.mount(&["--allow-unterminated"]);
    assert_same(&mount.read("flink"), &sample.content, "the view");
    assert_eq!(lines_about(&mount, "flink.lzo"), [""; 0]);
    assert_errno(read_until_error(&mount.path("cut")).1, libc::EIO, "cut");

    let mut options = ArchiveOptions::default();
    options.allow_unterminated = true;
    let read = |name| {
        let archive = Archive::open_with(sources.path(name), &options)?;
        archive
            .read_at(&mut [0], archive.size())
            .map(|_| archive.size())
    };
    assert_eq!(read("flink.lzo").unwrap(), 30_000);
    assert!(read("cut.lzo").is_err());
}
