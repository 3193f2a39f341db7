use fastrand::Rng;
use lzofs_codec::Codec;
use lzofs_samples::{deflate, hadoop, member, member_with, text};

use super::{BlockMap, Container, STANDARD_BLOCK, Unpack, Walker, unpack_batch};
use crate::error::{Outcome, Tolerance};
use crate::{decode_map, encode_map};

const CODECS: [Codec; 3] = [Codec::Lzo1x, Codec::Snappy, Codec::Lz4];

fn scan(file: &[u8]) -> BlockMap {
    scan_as(Codec::Lzo1x, file)
}

fn scan_as(codec: Codec, mut file: &[u8]) -> BlockMap {
    let (mut map, mut walker) = (BlockMap::empty(file.len() as u64), Walker::AtStart(codec));
    while !map.record(walker.step(&mut file).unwrap()).unwrap() {}
    map
}

/// Checks that a pipe and a scan agree, and returns the good bytes with the outcome.
fn read(file: &[u8]) -> (Vec<u8>, Outcome) {
    assert_eq!(BlockMap::of_pipe(file).unwrap().0, scan(file));
    read_as(Codec::Lzo1x, file)
}

fn read_as(codec: Codec, file: &[u8]) -> (Vec<u8>, Outcome) {
    let (map, mut content) = (scan_as(codec, file), Vec::new());
    for block in map.blocks() {
        let mut output = vec![0; block.frame.decoded_len];
        let unpack = Unpack {
            frame: block.frame,
            bytes: &file[block.offset as usize..][..block.frame.total_len()],
            output: &mut output,
        };
        if unpack_batch(&mut [unpack])[0].is_err() {
            return (content, Outcome::Corrupt);
        }
        content.append(&mut output);
    }
    let outcome = match map.ending.damage() {
        Some(damage) => damage.outcome,
        None if map.ending.warnings(map.member_count()).is_empty() => Outcome::Ok,
        None => Outcome::Warning,
    };
    (content, outcome)
}

fn cause(file: &[u8]) -> String {
    let damage = scan(file).ending.damage().cloned().unwrap();
    assert_eq!(damage.outcome, Outcome::Unreadable);
    damage.cause
}

#[test]
fn groups_of_any_shape_give_their_content_and_one_block_per_chunk() {
    let mut rng = Rng::with_seed(1);
    for (round, codec) in (0..60).flat_map(|round| CODECS.map(|codec| (round, codec))) {
        let mut content = text(round, rng.usize(1..30_000));
        if round % 3 == 0 {
            rng.fill(&mut content);
        }
        let (group_len, chunk_len) = (rng.usize(1..9000), rng.usize(1..6000));
        let mut file = hadoop(codec, content.chunks(group_len), chunk_len);
        file.extend(&[0; 4][..4 * (round as usize % 2)]);
        assert!(
            read_as(codec, &file) == (content.clone(), Outcome::Ok),
            "{round}"
        );
        let chunks = content
            .chunks(group_len)
            .flat_map(|group| group.chunks(chunk_len));
        let map = scan_as(codec, &file);
        assert!(
            map.blocks()
                .map(|b| b.frame.decoded_len)
                .eq(chunks.map(<[u8]>::len))
        );
        assert!(
            map.blocks()
                .zip(map.blocks().skip(1))
                .all(|(a, b)| a.bytes().end == b.offset)
        );
        assert_eq!(map.container(), Some(Container::Hadoop));
    }
}

#[test]
fn a_cut_is_a_truncation_unless_it_falls_between_groups() {
    CODECS.into_iter().for_each(cut_everywhere);
}

fn cut_everywhere(codec: Codec) {
    let content = text(2, 1500);
    let file = hadoop(codec, content.chunks(500), 300);
    let map = scan_as(codec, &file);
    for len in 8..file.len() {
        let (bytes, outcome) = read_as(codec, &file[..len]);
        let whole = map.blocks().filter(|block| block.bytes().end <= len as u64);
        assert!(bytes == content[..whole.last().map_or(0, |block| block.content().end as usize)]);
        let is_between = map
            .blocks()
            .any(|block| block.offset == len as u64 && !block.frame.continues_group);
        assert_eq!(
            outcome,
            if is_between {
                Outcome::Ok
            } else {
                Outcome::Truncated
            },
            "{len}"
        );
    }
}

#[test]
fn no_flipped_length_and_no_zeroed_sector_passes_for_a_whole_file() {
    let content = text(3, 20_000);
    for (codec, chunk_len) in CODECS
        .into_iter()
        .flat_map(|codec| [(codec, 700), (codec, 2000)])
    {
        let file = hadoop(codec, content.chunks(2000), chunk_len);
        for block in scan_as(codec, &file).blocks() {
            for bit in 0..8 * block.frame.header_len() {
                let mut damaged = file.clone();
                damaged[block.offset as usize + bit / 8] ^= 1 << (bit % 8);
                let (bytes, outcome) = read_as(codec, &damaged);
                assert!(
                    outcome > Outcome::Warning && content.starts_with(&bytes),
                    "{block:?} {bit}"
                );
            }
            for len in [4, 8, 512, file.len()] {
                let mut damaged = file.clone();
                let rest = &mut damaged[block.offset as usize..];
                let len = len.min(rest.len());
                rest[..len].fill(0);
                let (bytes, outcome) = read_as(codec, &damaged);
                assert!(
                    outcome > Outcome::Warning && content.starts_with(&bytes),
                    "{block:?} {len}"
                );
            }
        }
    }
}

#[test]
fn files_that_were_joined_lose_nothing_to_an_empty_group() {
    let (first, second) = (text(4, 900), text(5, 900));
    let parts = [&[][..], &first, &[], &[], &second, &[]];
    assert!(read(&deflate(parts, 400)) == ([first, second].concat(), Outcome::Warning));
    assert_eq!(read(&[0; 4]), (Vec::new(), Outcome::Ok));
}

#[test]
fn other_data_is_named_and_never_taken_for_an_empty_file() {
    for len in [1, 3, 5, 8, 12, 255, 256, 4096] {
        assert!(cause(&vec![0; len]).ends_with("looks like zeros"), "{len}");
    }
    assert!(cause(b"id,name\n1,x\n").ends_with("plain text"));
    assert!(cause(b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03abcdef").ends_with("gzip"));
    assert!(cause(b"\0\0\0\x05\0\0\0\x07\x05\x10hello").ends_with("Hadoop's Snappy codec"));
    assert!(cause(b"\0\0\0\x05\0\0\0\x06\x50hello").contains("LZ4"));
    assert!(!cause(&[&[0; 32][..], b"a disk image"].concat()).is_empty());

    let file = member(text(6, 9000).chunks(3000));
    let middle = scan(&file).block(1).offset as usize;
    assert!(cause(&file[middle..]).ends_with("a piece from the middle of an lzop file"));
}

/// The outcome of `file` and then `tail`, which must be the same from a stored block map.
fn outcome_with(file: &[u8], tail: &[u8]) -> Outcome {
    let file = [file, tail].concat();
    let (map, mut stored) = (scan(&file), Vec::new());
    encode_map(&map, &mut stored);
    assert_eq!(decode_map(&stored).as_ref(), Some(&map));
    assert_eq!(map.ending.loss(Tolerance::Truncated), None);
    let outcome = read(&file).1;
    let is_lossy = map.ending.loss(Tolerance::Unterminated).is_some();
    assert_eq!(is_lossy, outcome > Outcome::Warning);
    outcome
}

#[test]
fn zeros_where_more_blocks_were_due_are_a_truncation_unless_tar_may_have_added_them() {
    let content = text(7, STANDARD_BLOCK);
    let (full, short) = (member([&content[..]]), member([&content[..245_600]]));
    let from_hadoop = member_with(0, [&content[..245_600]]);
    for (file, fewest) in [(&full, 1), (&from_hadoop, 9), (&member([]), 4097)] {
        let to_512 = |len: usize| (file.len() + len).next_multiple_of(512) - file.len();
        for (len, expected) in [
            (0, Outcome::Ok),
            (fewest - 1, Outcome::Ok),
            (fewest, Outcome::Truncated),
            (to_512(9000) + 1, Outcome::Truncated),
            (to_512(10_240), Outcome::Truncated),
            (600_000, Outcome::Truncated),
            (to_512(fewest), Outcome::Warning),
            (to_512(10_240 - 512), Outcome::Warning),
        ] {
            assert_eq!(
                outcome_with(file, &vec![0; len]),
                expected,
                "{fewest} {len}"
            );
        }
    }
    assert_eq!(outcome_with(&short, &[0; 4096]), Outcome::Ok);
    assert_eq!(outcome_with(&short, &vec![0; 600_000]), Outcome::Warning);
}

#[test]
fn only_a_file_that_ends_exactly_after_a_block_is_unterminated() {
    let file = [member(text(1, 300).chunks(100)), member([&b"x"[..]])].concat();
    let ends = Vec::from_iter(scan(&file).blocks().map(|block| block.bytes().end));
    for len in 1..file.len() {
        let (map, mut stored) = (scan(&file[..len]), Vec::new());
        encode_map(&map, &mut stored);
        assert_eq!(decode_map(&stored).as_ref(), Some(&map), "{len}");
        let Some(damage) = map.ending.damage() else {
            continue;
        };
        let is_unterminated = ends.contains(&(len as u64));
        let is_accepted = map.ending.loss(Tolerance::Unterminated).is_none();
        assert_eq!(is_accepted, is_unterminated, "{len}");
        assert!(map.ending.loss(Tolerance::Strict).is_some());
        assert_eq!(map.ending.loss(Tolerance::Truncated), None);
        let cure = match is_unterminated {
            true => "--allow-unterminated",
            false => "--allow-truncated",
        };
        assert!(damage.to_string().contains(cure), "{damage}");
    }
}

#[test]
fn a_line_or_more_than_4_kib_of_other_bytes_at_the_end_are_a_truncation() {
    let (file, rows) = (member([&b"x"[..]]), text(8, 600_000));
    assert_eq!(outcome_with(&file, &[b'a'; 4096]), Outcome::Warning);
    assert_eq!(outcome_with(&file, &[b'a'; 4097]), Outcome::Truncated);
    for lines in [&b"\n"[..], b"1,a\r2,b", &rows[..4096]] {
        assert_eq!(outcome_with(&file, lines), Outcome::Truncated);
        let ending = scan(&[&file, lines].concat()).ending;
        assert_eq!(ending.clone().for_name(b"a.tar.csv.lzo"), ending);
        assert_eq!(ending.for_name(b"a.tar.lzo").damage(), None);
    }
    assert_eq!(outcome_with(&file, &rows), Outcome::Truncated);
    assert_eq!(
        outcome_with(&file, &[&[0; 5000], &rows[..9]].concat()),
        Outcome::Truncated
    );
}

#[test]
fn an_end_that_an_earlier_release_stored_as_harmless_is_judged_again() {
    let file = member([&text(9, STANDARD_BLOCK)[..]]);
    let [marker, after] = [file.len() - 4, file.len()].map(|at| (at as u64).to_le_bytes());
    for (tail, stored_end) in [
        (vec![0; 3], vec![0]),
        (vec![0; 20_000], [&[5, 1], &marker[..]].concat()),
        (text(9, 5000), [&[1], &after[..]].concat()),
    ] {
        let (longer, mut stored) = ([&file[..], &tail].concat(), Vec::new());
        encode_map(&scan(&file), &mut stored);
        stored[..8].copy_from_slice(&(longer.len() as u64).to_le_bytes());
        stored.splice(stored.len() - 1.., stored_end);
        let map = decode_map(&stored).unwrap();
        assert!(map == scan(&longer) && map.ending.loss(Tolerance::Strict).is_some());
    }
}

#[test]
fn the_content_must_be_of_the_codec_that_is_expected() {
    let content = text(7, 9000);
    for written in CODECS {
        let file = hadoop(written, content.chunks(3000), 3000);
        for expected in CODECS.into_iter().filter(|&codec| codec != written) {
            let (bytes, outcome) = read_as(expected, &file);
            assert!(
                bytes.is_empty() && outcome > Outcome::Truncated,
                "{written:?} as {expected:?}"
            );
        }
        let (map, mut stored) = (scan_as(written, &file), Vec::new());
        encode_map(&map, &mut stored);
        assert_eq!(decode_map(&stored), Some(map));
    }
}

#[test]
fn a_chunk_of_more_than_64_mib_is_refused_by_the_walk() {
    let snappy = b"\x81\x80\x80\x20\0a".to_vec();
    let lz4 = [
        &b"\x1fa\x01\0"[..],
        &vec![255; (64 << 20) / 255 + 1],
        b"\0\x10a",
    ]
    .concat();
    for (codec, chunk) in [(Codec::Snappy, snappy), (Codec::Lz4, lz4)] {
        assert!(codec.decoded_len(&chunk).unwrap() > 64 << 20);
        let lengths = [1 << 30, chunk.len() as u32].map(u32::to_be_bytes);
        let file = [
            &hadoop(codec, [&b"row"[..]], 9),
            lengths.as_flattened(),
            &chunk,
        ]
        .concat();
        assert_eq!(read_as(codec, &file), (b"row".to_vec(), Outcome::Corrupt));
        assert_eq!(scan_as(codec, &file).block_count(), 1);
    }
}
