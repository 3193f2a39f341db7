//! Hadoop's `.crc` files through mounts and commands.

use std::fs::File;

use support::data::{crc, text};
use support::sources::{Sample, Sources, assert_errno, assert_one_line, read_range};
use support::{assert_same, fail, json, lzofs, names_in, read_until_error, succeed};

fn sample() -> Sample {
    Sample::of(text(1, 8 * 16_384), 16_384, false)
}

#[test]
fn a_flipped_bit_costs_its_block_unless_the_crc_is_ignored() {
    let (sources, sample) = (Sources::new(), sample());
    let path = sources.path("a.lzo");
    sources.write("a.lzo", &sample.file.bytes);
    sources.write(".a.lzo.crc", &crc(&sample.file.bytes));
    let report = json(&succeed(lzofs().args(["verify", "--json"]).arg(&path)));
    assert!(report[0]["outcome"] == "ok" && report[0]["has_checksums"] == true);

    // A literal, which still decodes.
    let word = memchr::memmem::find(&sample.file.bytes[sample.file.offsets[3] + 1000..], b"0,");
    sources.write(
        "a.lzo",
        &sample.patched(sample.file.offsets[3] + 1000 + word.unwrap(), b"1"),
    );
    let mount = sources.mount(&[]);
    let (read, end) = read_until_error(&mount.path("a"));
    assert_errno(end, libc::EIO, "a");
    assert_same(&read, sample.before(3), "a");
    let later = read_range(&File::open(mount.path("a")).unwrap(), sample.span(5));
    assert_eq!(later.unwrap(), sample.content[sample.span(5)]);
    assert_one_line(&mount, "a.lzo", &["corrupt", "--ignore-crc"]);
    for command in [&["cat"][..], &["index", "--verify"]] {
        assert!(fail(lzofs().args(command).arg(&path), 1).contains("--ignore-crc"));
    }
    let links = Sources::new();
    for name in ["a.lzo", ".a.lzo.crc"] {
        std::os::unix::fs::symlink(sources.path(name), links.path(name)).unwrap();
    }
    assert_errno(
        std::fs::read(links.mount(&[]).path("a")),
        libc::EIO,
        "links",
    );
    let unchecked = succeed(lzofs().args(["cat", "--ignore-crc"]).arg(&path));
    assert!(unchecked.len() == sample.content.len() && unchecked != sample.content);
    assert!(sources.mount(&["-o", "ignore_crc"]).read("a") == unchecked);
}

#[test]
fn another_files_crc_is_ignored_with_a_warning() {
    let (sources, sample) = (Sources::new(), sample());
    sources.write("a.lzo", &sample.file.bytes);
    sources.write(".a.lzo.crc", &crc(&sample.content));
    let mount = sources.mount(&[]);
    assert_same(&mount.read("a"), &sample.content, "a");
    assert_one_line(&mount, "a.lzo", &["belongs to another file"]);
    let report = json(&succeed(
        lzofs().args(["verify", "--json"]).arg(sources.root()),
    ));
    assert!(report[0]["outcome"] == "warning" && report[0]["has_checksums"] == false);
}

#[test]
fn a_crc_that_would_pair_with_a_view_is_hidden() {
    let (sources, sample) = (Sources::new(), sample());
    for name in ["a.lzo", "real", "real.lzo"] {
        sources.write(name, &sample.file.bytes);
    }
    for name in [".a.lzo.crc", ".a.crc", ".real.crc"] {
        sources.write(name, &crc(&sample.file.bytes));
    }
    let mount = sources.mount(&["--views=lzo,plain"]);
    assert_eq!(
        names_in(mount.root()),
        [".a.lzo.crc", ".real.crc", "a", "a.lzo", "real", "real.lzo"]
    );
    assert!(!mount.path(".a.crc").exists());
}
