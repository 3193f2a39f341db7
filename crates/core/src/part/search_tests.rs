//! Parts that are found by search, against those of a scan.

use std::num::NonZeroU64;

use fastrand::Rng;
use lzofs_format::cuts::{Cuts, SplitSize};

use super::{Access, Part, PartId, Portion};
use crate::split::{Quote, SplitRules};
use crate::testing::*;

fn uneven<'a>(rng: &mut Rng, mut bytes: &'a [u8], longest: usize) -> Vec<&'a [u8]> {
    let next = || bytes.split_off(..rng.usize(1..=longest).min(bytes.len()));
    std::iter::from_fn(next)
        .take_while(|block| !block.is_empty())
        .collect()
}

#[test]
fn parts_by_search_equal_parts_by_scan() {
    let mut rng = Rng::with_seed(4);
    let content = text(4, 9 * MIB);
    let mut noise = vec![0; 5 * MIB];
    rng.fill(&mut noise);
    let long_lines: Vec<u8> = (noise.iter().enumerate())
        .map(|(at, &byte)| {
            if at % (3 * MIB / 2) == 7 {
                b'\n'
            } else {
                byte | 16
            }
        })
        .collect();
    let nested = [
        member(content.chunks(9000)),
        member(noise[..MIB].chunks(3000)),
    ]
    .concat();
    let halves = content.split_at(4 * MIB);
    let files = [
        member(uneven(&mut rng, &content, 256 << 10)),
        member(nested.chunks(256 << 10)),
        member_with(0, uneven(&mut rng, &nested, 200_000)),
        member(long_lines.chunks(100_000)),
        content
            .chunks(700_000)
            .flat_map(|bytes| member(bytes.chunks(200_000)))
            .collect(),
        [
            member(halves.0.chunks(100_000)),
            member_with(CRC32, halves.1.chunks(100_000)),
        ]
        .concat(),
        [
            member_with(0, halves.0.chunks(100_000)),
            member(halves.1.chunks(100_000)),
        ]
        .concat(),
        deflate(uneven(&mut rng, &content, 245_693), 245_693),
        deflate(uneven(&mut rng, &content, 300_000), 245_693),
        deflate([&content[..]], 245_693),
    ];
    let mut searched = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let storage = stored(REMOTE, file);
        if number % 2 == 0 {
            storage.write(".a.crc", &crc_of(file));
        }
        searched.push(0);
        for (delimiter, header_lines) in [(Some(b'\n'), rng.u64(..2) * rng.u64(..40)), (None, 0)] {
            let size = SplitSize::Bytes(NonZeroU64::new(rng.u64(1 << 20..3 << 19)).unwrap());
            let rules = SplitRules {
                delimiter,
                header_lines,
                ..SplitRules::lines(size)
            };
            for range in 0..=Cuts::new(file.len() as u64, size).last_range {
                let (found, has_scanned) = part(&storage, rules, PartId::OfRange(range), false);
                let expected = part(&storage, rules, PartId::OfRange(range), true)
                    .0
                    .unwrap();
                assert!(
                    found.unwrap() == expected,
                    "file {number}, part {range}, {rules:?}"
                );
                searched[number] += usize::from(range > 0 && !has_scanned);
            }
        }
    }
    assert!(searched[..9].iter().all(|&count| count > 0), "{searched:?}");
}

/// Each part of `file`, which is the same by search and by scan, and how many took a scan.
fn parts_both_ways(file: &[u8], rules: SplitRules) -> (Vec<Vec<u8>>, usize) {
    let (storage, mut scans) = (stored(REMOTE, file), 0);
    let ranges = 0..=Cuts::new(file.len() as u64, rules.size).last_range;
    let parts = ranges.map(|range| {
        let (found, has_scanned) = part(&storage, rules, PartId::OfRange(range), false);
        let expected = part(&storage, rules, PartId::OfRange(range), true)
            .0
            .unwrap();
        assert!(found.unwrap() == expected, "part {range}");
        scans += usize::from(has_scanned);
        expected
    });
    (parts.collect(), scans)
}

#[test]
fn a_search_starts_no_part_inside_a_quoted_field_and_scans_only_ambiguous_text() {
    let mut rng = Rng::with_seed(13);
    let lines: Vec<u8> = text(13, MIB)
        .into_iter()
        .filter(|byte| !b"\"#".contains(byte))
        .collect();
    for (longest, header_lines) in [(300, 0), (250_000, 1), (0, 0)] {
        let header = &b"\"two\nlines\",b\n"[..];
        let mut content = header.to_vec();
        while content.len() < 8 * MIB {
            let mut lines = |longest| &lines[rng.usize(..MIB / 2)..][..rng.usize(..=longest)];
            let (field, plain) = (lines(longest), lines(40));
            let plain: Vec<u8> = plain.iter().map(|&byte| byte.max(b' ')).collect();
            content.extend([b"#", &plain[..], b",\"", field, b"\n\"\n"].concat());
        }
        let rules = SplitRules {
            quote: Quote::NearCuts,
            header_lines,
            ..in_parts(3)
        };
        let file = member(uneven(&mut rng, &content, 256 << 10));
        let (parts, scans) = parts_both_ways(&file, rules);
        assert_eq!((parts.len(), scans > 0), (3, longest == 0), "{longest}");
        let repeated = &header[..header.len() * header_lines as usize];
        let bodies = parts[1..]
            .iter()
            .map(|part| part.strip_prefix(repeated).unwrap());
        let bodies: Vec<&[u8]> = [&parts[0][..]].into_iter().chain(bodies).collect();
        assert!(bodies[1..].iter().all(|body| body[0] == b'#') && bodies.concat() == content);
    }
}

#[test]
fn remote_parts_of_utf16_are_whole_text() {
    let plain = String::from_utf8(text(14, 4 * MIB)).unwrap();
    let units = "\u{feff}".encode_utf16().chain(plain.encode_utf16());
    let content: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
    let file = member(content.chunks(100_001));
    assert!(file.len() > 2 * MIB);
    for header_lines in [0, 1] {
        let (parts, _) = parts_both_ways(
            &file,
            SplitRules {
                header_lines,
                ..in_parts(2)
            },
        );
        assert!(parts[0].ends_with(b"\n\0") && parts[1].starts_with(&content[..2]));
    }
}

#[test]
fn a_search_that_is_misled_fails_a_part_and_names_the_scan() {
    let mut noise = vec![0; 3 * MIB];
    Rng::with_seed(5).fill(&mut noise);
    let nested = member(noise.chunks(50_000));
    // The first block promises small ones, and the second holds a whole chain of false ones.
    let storage = stored(REMOTE, &member([&b"first\n"[..], &nested, b"last\n"]));
    let error = part(&storage, in_parts(2), PartId::Number(0), false)
        .0
        .unwrap_err();
    assert!(error.to_string().contains("--scan"), "{error}");
    for must_scan in [false, true] {
        let client = client();
        let open = || {
            let (id, rules) = (PartId::Number(0), in_parts(2));
            let portion = Portion::Named {
                id,
                rules,
                must_scan,
            };
            let part = Part::new(&client, &open_in(&client, &storage), portion);
            part.open(Access::Any).unwrap()
        };
        assert_eq!(open().size().is_ok(), must_scan);
        assert_eq!(open().slice_at(1).is_ok(), must_scan);
    }
    assert!(
        part(&storage, in_parts(2), PartId::Number(0), true)
            .0
            .is_ok()
    );
}
