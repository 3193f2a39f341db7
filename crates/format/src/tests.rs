use fastrand::Rng;
use lzofs_samples::{deflate, member, text};

use super::{BlockMap, Container, Ending, STANDARD_BLOCK, Unpack, Walker, unpack_batch};
use crate::error::Outcome;

fn scan(mut file: &[u8]) -> BlockMap {
    let (mut map, mut walker) = (BlockMap::empty(file.len() as u64), Walker::default());
    while !map.record(walker.step(&mut file).unwrap()).unwrap() {}
    map
}

/// Checks that a pipe and a scan agree, and returns the good bytes with the outcome.
fn read(file: &[u8]) -> (Vec<u8>, Outcome) {
    let (map, mut content) = (scan(file), Vec::new());
    assert_eq!(BlockMap::of_pipe(file).unwrap().0, map);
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
    for round in 0..60 {
        let mut content = text(round, rng.usize(1..30_000));
        if round % 3 == 0 {
            rng.fill(&mut content);
        }
        let (group_len, chunk_len) = (rng.usize(1..9000), rng.usize(1..6000));
        let mut file = deflate(content.chunks(group_len), chunk_len);
        file.extend(&[0; 4][..4 * (round as usize % 2)]);
        assert!(read(&file) == (content.clone(), Outcome::Ok), "{round}");
        let chunks = content
            .chunks(group_len)
            .flat_map(|group| group.chunks(chunk_len));
        let map = scan(&file);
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
    let content = text(2, 1500);
    let file = deflate(content.chunks(500), 300);
    let map = scan(&file);
    for len in 8..file.len() {
        let (bytes, outcome) = read(&file[..len]);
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
    for chunk_len in [700, 2000] {
        let file = deflate(content.chunks(2000), chunk_len);
        for block in scan(&file).blocks() {
            for bit in 0..8 * block.frame.header_len() {
                let mut damaged = file.clone();
                damaged[block.offset as usize + bit / 8] ^= 1 << (bit % 8);
                let (bytes, outcome) = read(&damaged);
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
                let (bytes, outcome) = read(&damaged);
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

#[test]
fn zeros_in_place_of_the_last_blocks_are_a_warning() {
    let warnings = |file: &[u8]| scan(file).ending.warnings(1).concat();
    for (block_len, sign) in [(STANDARD_BLOCK, true), (100_000, false)] {
        let mut file = member(text(7, 2 * block_len).chunks(block_len));
        let second = scan(&file).block(1).offset as usize;
        file[second..].fill(0);
        assert_eq!(read(&file).1, Outcome::Warning);
        assert_eq!(warnings(&file).contains("full size"), sign);
    }
    let padded = [member([&b"x"[..]]), vec![0; 4096]].concat();
    assert_eq!(scan(&padded).ending, Ending::Clean);
}
