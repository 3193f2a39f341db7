//! Damaged files through a mount: no wrong byte, and no clean end with data missing.

mod archive;
mod ends;
mod framing;
mod readers;

use std::fs::{self, File};

use readers::{Found, all_get, all_get_eio_after, mapped_byte};
use support::data::{header, text};
use support::sources::{
    Sample, Sources, assert_errno, assert_one_line, lines_about, read_range, size_of,
};
use support::{assert_same, limited, read_until_error, succeed};

/// No multiple of a page, so that damage starts in the middle of one.
const BLOCK_LEN: usize = 100_000;

fn sample() -> Sample {
    Sample::text(1, 8, BLOCK_LEN)
}

fn cut_in_block(sample: &Sample, block: usize) -> &[u8] {
    &sample.file.bytes[..sample.file.offsets[block] + 100]
}

fn with_bad_checksum(sample: &Sample, block: usize) -> Vec<u8> {
    sample.patched(sample.file.offsets[block] + 8, b"oops")
}

#[test]
fn oddities_that_lose_nothing_get_a_warning() {
    let (sources, first, second) = (Sources::new(), sample(), Sample::text(2, 2, 5000));
    let followed_by = |tail: &[u8]| [&first.file.bytes, tail].concat();
    sources.write("members.lzo", &followed_by(&second.file.bytes));
    sources.write("garbage.lzo", &followed_by(b"<!-- end of download -->"));
    sources.write("padded.lzo", &followed_by(&[0; 512]));
    sources.write("zeroed.lzo", &followed_by(&[0; 600_000]));
    sources.write("empty.lzo", b"");
    let mount = sources.mount(&[]);

    all_get(
        &mount.path("members"),
        &[&first.content[..], &second.content].concat(),
    );
    all_get(&mount.path("garbage"), &first.content);
    all_get(&mount.path("padded"), &first.content);
    all_get(&mount.path("zeroed"), &first.content);
    assert_one_line(&mount, "zeroed.lzo", &["WARN", "only zeros"]);
    all_get(&mount.path("empty"), b"");
    assert_eq!(mount.read("members.lzo.index"), first.file.index());
    assert_one_line(&mount, "members.lzo", &["WARN", "2 members", "hadoop-lzo"]);
    let offset = format!("offset {}", first.file.bytes.len());
    assert_one_line(&mount, "garbage.lzo", &["WARN", "garbage", &offset]);
    assert_one_line(&mount, "empty.lzo", &["WARN", "zero bytes"]);
    assert!(lines_about(&mount, "padded.lzo").is_empty());
    assert_eq!(mount.stat("errors"), 0);
}

#[test]
fn a_truncated_file_gives_its_whole_blocks_and_ends_cleanly_only_if_allowed() {
    let (sources, sample) = (Sources::new(), sample());
    let (offsets, len) = (&sample.file.offsets, sample.file.bytes.len());
    let two_members = sample.file.bytes.repeat(2);
    let cuts_and_whole_blocks = [
        (4, 0),
        (20, 0),
        (offsets[0], 0),
        (offsets[3], 3),
        (offsets[3] + 2, 3),
        (offsets[3] + 10, 3),
        (offsets[4] - 1, 3),
        (len - 4, 8),
        (len - 1, 8),
        (len + 9, 8),
        (len + 20, 8),
    ];
    let (strict, lenient) = (sources.mount(&[]), sources.mount(&["--allow-truncated"]));
    for (cut, blocks) in cuts_and_whole_blocks {
        let (name, source) = (format!("cut-{cut}"), format!("cut-{cut}.lzo"));
        sources.write(&source, &two_members[..cut]);
        let good = sample.before(blocks);
        assert!(size_of(&strict.path(&name)) > good.len(), "{name}");
        all_get_eio_after(&strict.path(&name), good, Found::ByTheScan);
        assert_eq!(size_of(&lenient.path(&name)), good.len());
        all_get(&lenient.path(&name), good);
        for mount in [&strict, &lenient] {
            assert_eq!(
                mount.read(format!("{source}.index")),
                sample.file.index()[..8 * blocks]
            );
            assert_one_line(mount, &source, &["truncated at offset"]);
        }
    }
}

#[test]
fn a_corrupt_block_costs_only_itself() {
    let (sources, checked) = (Sources::new(), sample());
    let unchecked = Sample::of(checked.content.clone(), BLOCK_LEN, false);
    let bad_stream = unchecked.patched(unchecked.file.offsets[3] + 8, &[0x7f; 64]);
    let cases = [
        ("checksum", &checked, with_bad_checksum(&checked, 3)),
        ("LZO1X", &unchecked, bad_stream),
    ];
    // Allowing truncation forgives no other damage.
    let mount = sources.mount(&["--allow-truncated"]);
    for (cause, sample, bytes) in cases {
        let (path, source) = (mount.path(cause), format!("{cause}.lzo"));
        sources.write(&source, &bytes);
        all_get_eio_after(&path, sample.before(3), Found::InDecoding);
        let file = File::open(&path).unwrap();
        assert_errno(read_range(&file, 350_000..350_001), libc::EIO, cause);
        let later = 7 << 16..sample.content.len();
        let read = read_range(&file, later.clone()).unwrap();
        assert_same(&read, &sample.content[later], cause);

        assert_eq!(mount.read(format!("{source}.index")), sample.file.index());
        let offset = format!("corrupt at offset {}: ", sample.file.offsets[3]);
        assert_one_line(&mount, &source, &["ERROR", &offset]);
        let line = &lines_about(&mount, &source)[0];
        assert!(
            line.split(&offset).last().unwrap().contains(cause),
            "{line}"
        );
    }
}

#[test]
fn a_mapping_gives_good_bytes_or_sigbus_and_never_zeros() {
    let (sources, sample) = (Sources::new(), sample());
    sources.write("corrupt.lzo", &with_bad_checksum(&sample, 3));
    sources.write("truncated.lzo", cut_in_block(&sample, 3));
    sources.write("unended.lzo", &sample.file.bytes[..sample.file.offsets[3]]);
    sources.write("unreadable.lzo", b"not lzop");
    let mount = sources.mount(&[]);
    let byte = |name: &str, position| mapped_byte(&mount.path(name), position);

    for name in ["corrupt", "truncated", "unended"] {
        assert_eq!(byte(name, 250_000), Ok(sample.content[250_000]), "{name}");
        assert_eq!(byte(name, 300_000), Err(libc::SIGBUS), "{name}");
    }
    assert_eq!(byte("corrupt", 399_999), Err(libc::SIGBUS));
    assert_eq!(byte("corrupt", 500_000), Ok(sample.content[500_000]));
    assert_eq!(byte("truncated", 399_999), Err(libc::SIGBUS));
    assert_eq!(byte("unreadable", 0), Err(libc::SIGBUS));
}

#[test]
fn an_unreadable_file_is_not_empty_and_the_log_says_what_it_is() {
    let sources = Sources::new();
    let snappy = b"\0\0\0\x05\0\0\0\x07\x05\x10hello".to_vec();
    let cases = [
        (
            b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03".to_vec(),
            "looks like gzip",
        ),
        (snappy, "looks like Hadoop's Snappy codec"),
        (text(1, 2000), "looks like plain text"),
        (vec![0; 5000], "not an lzop file"),
        (sample().patched(25, b"\xff"), "header's checksum is wrong"),
        (header(0x4000), "reserved header flags"),
        (header_with_method(128), "unknown compression method 128"),
    ];
    let mount = sources.mount(&["--allow-truncated"]);
    for (number, (bytes, cause)) in cases.into_iter().enumerate() {
        let source = format!("{number}.lzo");
        sources.write(&source, &bytes);
        let parts = mount.part_paths(&source);
        assert_eq!(parts.len(), 1);
        for path in [&mount.path(number.to_string()), &parts[0]] {
            assert!(size_of(path) > 0);
            all_get_eio_after(path, b"", Found::ByTheScan);
        }
        assert_eq!(mount.read(format!("{source}.index")), b"");
        assert_same(&mount.read(&source), &bytes, &source);
        assert_one_line(&mount, &source, &["unreadable at offset 0", cause]);
    }
}

fn header_with_method(method: u8) -> Vec<u8> {
    let mut header = header(0);
    header.truncate(header.len() - 4);
    header[15] = method;
    header.extend(simd_adler32::adler32(&&header[9..]).to_be_bytes());
    header
}

#[test]
fn no_part_ends_cleanly_with_a_record_cut_or_lost() {
    let (sources, sample) = (Sources::new(), sample());
    sources.write("sound.lzo", &sample.file.bytes);
    for split_size in ["1", "100K"] {
        let mount = sources.mount(&["--split-size", split_size]);
        let sound = mount.parts("sound.lzo");
        assert!(sound.len() > 2);
        for block in 0..8 {
            let source = format!("corrupt-{block}.lzo");
            sources.write(&source, &with_bad_checksum(&sample, block));
            let (bad, mut start) = (sample.span(block), 0);
            let paths = mount.part_paths(&source);
            assert_eq!(paths.len(), sound.len());
            for (path, expected) in paths.iter().zip(&sound) {
                let (bytes, result) = read_until_error(path);
                assert!(expected.starts_with(&bytes), "{path:?}");
                if start < bad.end && bad.start < start + expected.len() {
                    assert_errno(result, libc::EIO, path);
                } else {
                    result.unwrap();
                    assert_eq!(bytes.len(), expected.len(), "{path:?}");
                }
                start += expected.len();
            }
            assert_one_line(&mount, &source, &["checksum"]);
        }
    }
}

#[test]
fn only_the_last_part_of_a_truncated_file_fails() {
    let (sources, sample) = (Sources::new(), sample());
    sources.write("cut.lzo", cut_in_block(&sample, 5));
    let strict = sources.mount(&["--parts", "3"]);
    let lenient = sources.mount(&["--parts", "3", "--allow-truncated"]);
    let parts = lenient.parts("cut.lzo");
    assert_same(&parts.concat(), sample.before(5), "the parts");

    let paths = strict.part_paths("cut.lzo");
    assert_eq!((paths.len(), parts.len()), (3, 3));
    all_get(&paths[0], &parts[0]);
    all_get(&paths[1], &parts[1]);
    all_get_eio_after(&paths[2], &parts[2], Found::ByTheScan);
}

#[test]
fn bad_files_affect_no_listing_and_no_other_file() {
    let (sources, sample) = (Sources::new(), sample());
    let bad = [
        ("corrupt", with_bad_checksum(&sample, 0)),
        ("truncated", cut_in_block(&sample, 1).to_vec()),
        ("unreadable", b"nonsense".to_vec()),
    ];
    for (name, bytes) in &bad {
        sources.write(&format!("{name}.lzo"), bytes);
    }
    sources.write("sound.lzo", &sample.file.bytes);
    let mount = sources.mount(&["--parts", "4"]);
    succeed(limited("ls").arg("-lR").arg(mount.root()));
    assert_eq!(fs::read_dir(mount.root()).unwrap().count(), 4 * 4);
    for (name, bytes) in &bad {
        assert_errno(fs::read(mount.path(name)), libc::EIO, name);
        assert_same(&mount.read(format!("{name}.lzo")), bytes, name);
    }
    all_get(&mount.path("sound"), &sample.content);
    assert!(mount.stat("errors") >= 3);
}
