//! The library's `Archive`, sound and damaged.

use std::io::{ErrorKind, Read, Seek, SeekFrom};

use lzofs::{Archive, ArchiveOptions, SplitOptions};
use support::assert_same;
use support::sources::Sources;

use super::{cut_in_block, sample, with_bad_checksum};

fn open(bytes: &[u8], options: &ArchiveOptions) -> (Sources, Archive) {
    let sources = Sources::new();
    sources.write("a.lzo", bytes);
    let archive = Archive::open_with(sources.path("a.lzo"), options).unwrap();
    (sources, archive)
}

#[test]
fn clones_read_by_position_on_any_thread() {
    let sample = sample();
    let (_sources, archive) = open(&sample.file.bytes, &ArchiveOptions::default());
    std::thread::scope(|scope| {
        for (at, expected) in sample.content.chunks(170_000).enumerate() {
            let (archive, mut bytes) = (archive.clone(), vec![0; expected.len()]);
            scope.spawn(move || {
                let offset = at as u64 * 170_000;
                archive.read_exact_at(&mut bytes, offset).unwrap();
                assert_same(&bytes, expected, "a range");
            });
        }
    });
    assert_eq!(archive.read_at(&mut [0], u64::MAX).unwrap(), 0);
    let past_the_end = archive.read_exact_at(&mut [0; 2], archive.size() - 1);
    assert_eq!(past_the_end.unwrap_err().kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn splits_read_as_a_mounts_parts() {
    let (sources, archive) = open(&sample().file.bytes, &ArchiveOptions::default());
    let mount = sources.mount(&["--parts=3", "--header-lines=2", "--quote=double"]);
    let mut options = SplitOptions::default();
    (options.parts, options.header_lines, options.quote) = (Some(3), 2, Some(b'"'));
    let splits = archive.splits(&options).unwrap();
    assert_eq!(splits.len(), 3);
    for (number, split) in splits.iter().enumerate() {
        let part = std::fs::read(mount.path(format!("a.lzo.splits/part-0000{number}"))).unwrap();
        let (mut reader, mut bytes) = (archive.read_split(split), Vec::new());
        reader.read_to_end(&mut bytes).unwrap();
        assert_same(&bytes, &part, "a split");
        assert_eq!(reader.seek(SeekFrom::End(0)).unwrap(), part.len() as u64);
    }
    options.record_delimiter = None;
    let refusal = archive.splits(&options).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_split_gives_its_good_bytes_and_then_an_error() {
    let sample = sample();
    let (sound, mut lenient) = (ArchiveOptions::default(), ArchiveOptions::default());
    lenient.allow_truncated = true;
    let (cut, corrupt) = (cut_in_block(&sample, 3), with_bad_checksum(&sample, 3));
    for (bytes, options, expected) in [
        (cut, &sound, Some(ErrorKind::UnexpectedEof)),
        (cut, &lenient, None),
        (&corrupt[..], &lenient, Some(ErrorKind::InvalidData)),
    ] {
        let (_sources, archive) = open(bytes, options);
        let splits = archive.splits(&SplitOptions::default()).unwrap();
        let mut good = Vec::new();
        let outcome = archive.read_split(&splits[0]).read_to_end(&mut good);
        assert_eq!(outcome.err().map(|error| error.kind()), expected);
        let before = &sample.content[..sample.span(3).start];
        assert_same(&good, before, "the good bytes");
    }
}
