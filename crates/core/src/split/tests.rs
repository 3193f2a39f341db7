use std::num::NonZeroU64;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::cuts::{SplitSize, compressed_ranges};

use super::{PartList, Quote, SplitPolicy, SplitRules};
use crate::read::Engine;
use crate::testing::{member, open, random_bytes};

const EVERY_BLOCK: SplitRules = SplitRules::lines(SplitSize::Bytes(NonZeroU64::MIN));
const DOUBLE: Quote = Quote::Followed(b'"');
const AS_CSV: SplitRules = SplitRules {
    quote: Quote::NearCuts,
    ..EVERY_BLOCK
};

#[test]
fn finding_boundaries_decodes_no_block_twice_even_with_no_cache() {
    let (no_delimiter, short_lines) = (vec![b'x'; 10_000], b"a,b\n".repeat(2500));
    for content in [no_delimiter, short_lines] {
        for (header_lines, quote) in [(0, Quote::Ignored), (40, Quote::Ignored), (40, DOUBLE)] {
            let file = open(&member(content.chunks(100)));
            let rules = SplitRules {
                header_lines,
                quote,
                ..EVERY_BLOCK
            };
            let engine = Engine::new(0, 2);
            let ranges = compressed_ranges(&file.layout.map, rules.size).unwrap();
            let list = PartList::build(&engine, &file, ranges, rules).unwrap();
            assert_eq!(list.parts.len(), 101);
            assert!(engine.counters.blocks_decoded.load(Relaxed) <= 100);
        }
    }
}

#[test]
fn a_glob_matches_any_tail_of_the_path() {
    for (glob, matches) in [
        ("*.csv.lzo", true),
        ("*.csv", true),
        ("sales/*", true),
        ("/data/**/*.lzo", true),
        ("*.{tsv,csv}.lzo", true),
        ("*.tsv.lzo", false),
        ("data/*", false),
    ] {
        let glob = globset::GlobBuilder::new(glob)
            .literal_separator(true)
            .build()
            .unwrap();
        let policy = SplitPolicy {
            rules: SplitRules {
                header_lines: 1,
                ..EVERY_BLOCK
            },
            csv_glob: Some(glob.compile_matcher()),
        };
        let rules = policy.rules_for(Path::new("/data/sales/2016.csv.lzo"));
        assert_eq!(rules.header_lines, u64::from(matches), "{glob}");
    }
}

/// Where the records of `content` start, each as a part of its own sees it.
fn record_starts(content: &[u8], block_len: usize, rules: SplitRules) -> Vec<u64> {
    let file = open(&member(content.chunks(block_len)));
    let ranges = compressed_ranges(&file.layout.map, rules.size).unwrap();
    let list = PartList::build(&Engine::new(0, 1), &file, ranges, rules).unwrap();
    let mut starts: Vec<u64> = list.parts.iter().map(|part| part.body.start).collect();
    starts.dedup();
    starts
}

#[test]
fn only_the_declared_separator_lets_a_quote_open_a_field() {
    let content = b"1,12|\"x,\"line one\nline two\"\n2,y\n";
    let quoted = SplitRules {
        quote: DOUBLE,
        ..EVERY_BLOCK
    };
    let with_commas = SplitRules {
        field_separator: Some(b','),
        ..quoted
    };
    assert_eq!(record_starts(content, 1, quoted), [0, 18, 28, 32]);
    assert_eq!(record_starts(content, 1, with_commas), [0, 28, 32]);
}

#[test]
fn an_escaped_byte_is_never_a_quote_or_the_end_of_a_record() {
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..300 {
        let quote = (round % 2 == 0).then_some(b'"');
        let (mut content, mut starts) = (Vec::new(), vec![0]);
        for _ in 0..8 {
            for field in 0..rng.usize(1..4) {
                let is_quoted = quote.is_some() && rng.bool();
                content.extend((field > 0).then_some(b','));
                content.extend(is_quoted.then_some(b'"'));
                let len = rng.usize(..6);
                for byte in random_bytes(&mut rng, b"ab,\n\"\\", len) {
                    let is_special =
                        b"\"\\".contains(&byte) || !is_quoted && b",\n".contains(&byte);
                    content.extend(is_special.then_some(b'\\').into_iter().chain([byte]));
                }
                content.extend(is_quoted.then_some(b'"'));
            }
            content.push(b'\n');
            starts.push(content.len() as u64);
        }
        let rules = SplitRules {
            quote: quote.map_or(Quote::Ignored, Quote::Followed),
            escape: Some(b'\\'),
            field_separator: Some(b','),
            ..EVERY_BLOCK
        };
        let block_len = rng.usize(1..9);
        for quote in [rules.quote, Quote::NearCuts] {
            let found = record_starts(&content, block_len, SplitRules { quote, ..rules });
            assert_eq!(found, first_after_each_block(&starts, block_len), "{round}");
        }
    }
}

/// `starts` is where the records start, and then where the content ends.
fn first_after_each_block(starts: &[u64], block_len: usize) -> Vec<u64> {
    let after = |block| starts.iter().copied().find(|&start| start > block);
    let blocks = (0..starts[starts.len() - 1]).step_by(block_len);
    let mut firsts: Vec<u64> = [0].into_iter().chain(blocks.filter_map(after)).collect();
    firsts.dedup();
    firsts
}

/// Well-formed, but for quotes in the middle or at the end of plain fields.
fn random_csv(rng: &mut fastrand::Rng) -> (Vec<u8>, Vec<u64>) {
    let separator = rng.choice(*b",;\t|").unwrap();
    let line_end = rng.choice([&b"\n"[..], b"\r\n"]).unwrap();
    let alphabet = &[b'\n', separator, b'"', b'a', b'\\', b'b'][..rng.usize(1..=6)];
    let (mut content, mut starts) = (Vec::new(), vec![0]);
    for _ in 0..30 {
        for field in 0..rng.usize(1..4) {
            content.extend((field > 0).then_some(separator));
            if rng.bool() {
                content.extend(
                    rng.choice(["", "x", "5\"", "5\" disk", "a\"\"b"])
                        .unwrap()
                        .bytes(),
                );
                continue;
            }
            let len = rng.usize(..6);
            content.push(b'"');
            for byte in random_bytes(rng, alphabet, len) {
                content.extend((byte == b'"').then_some(byte).into_iter().chain([byte]));
            }
            content.push(b'"');
        }
        content.extend(line_end);
        starts.push(content.len() as u64);
    }
    (content, starts)
}

#[test]
fn a_look_near_each_cut_finds_the_first_true_record_after_it() {
    let mut rng = fastrand::Rng::with_seed(2);
    for round in 0..600 {
        let (content, starts) = random_csv(&mut rng);
        let block_len = rng.usize(1..150);
        assert_cut_at_records(&content, &starts, block_len, round);
    }
}

/// Where Spark's reading and RFC 4180's can disagree, a boundary may be at a later record.
fn assert_cut_at_records(content: &[u8], starts: &[u64], block_len: usize, round: usize) {
    let found = record_starts(content, block_len, AS_CSV);
    match has_two_readings(content) {
        true => assert!(found.iter().all(|start| starts.contains(start)), "{round}"),
        false => assert_eq!(found, first_after_each_block(starts, block_len), "{round}"),
    }
}

fn has_two_readings(content: &[u8]) -> bool {
    content.windows(2).any(|pair| pair == b"\\\"")
}

#[test]
fn what_spark_writes_is_cut_only_at_its_records() {
    let mut rng = fastrand::Rng::with_seed(4);
    for round in 0..600 {
        let (mut content, mut starts) = (Vec::new(), vec![0]);
        for _ in 0..30 {
            content.extend(rng.choice(["1,", "C:\\Names\\,", ""]).unwrap().bytes());
            content.push(b'"');
            let len = rng.usize(..8);
            for byte in random_bytes(&mut rng, b"a,\n\"\\", len) {
                content.extend(
                    b"\"\\"
                        .contains(&byte)
                        .then_some(b'\\')
                        .into_iter()
                        .chain([byte]),
                );
            }
            content.extend(rng.choice(["\"\n", "\",end\\\n"]).unwrap().bytes());
            starts.push(content.len() as u64);
        }
        let block_len = rng.usize(1..150);
        assert_cut_at_records(&content, &starts, block_len, round);
        let as_spark = SplitRules {
            escape: Some(b'\\'),
            escapes_only_in_quotes: true,
            ..AS_CSV
        };
        let found = record_starts(&content, block_len, as_spark.checked().unwrap());
        assert_eq!(found, first_after_each_block(&starts, block_len), "{round}");
    }
}

#[test]
fn a_boundary_moves_only_as_far_as_the_readings_disagree() {
    for record in [
        "1,\"TV 55\\\", black\nand flat\",9\n",
        "1,\"C:\\dir\\\",\"x\"\n",
    ] {
        let ends = Vec::from_iter((0..=20).map(|count| count * record.len() as u64));
        assert_eq!(record_starts(record.repeat(20).as_bytes(), 1, AS_CSV), ends);
    }
}

#[test]
fn a_stray_quote_moves_no_boundary_and_hides_no_field() {
    for records in [
        &["1,\"open\n", "2,x\n", "3,y\n"][..],
        &["\"open\n", "2,x\n", "3,\"two\nlines\"\n", "4,5\"\n"],
        &["1,\"a\" b\n", "2,5\"\n", "3,\"\"x\n", "4,6\",z\n"],
        &["1,a;\"b\n", "2,c\",d\n"],
        &[
            "\u{feff}\"a\nb\",c\n",
            "1,\"{\\\"k\\\":\n\\\"v\\\"}\"\n",
            "2,\"no end\nof line\"",
        ],
    ] {
        let ends = (0..=records.len()).map(|count| records[..count].concat().len() as u64);
        let found = record_starts(records.concat().as_bytes(), 1, AS_CSV);
        assert_eq!(found, ends.collect::<Vec<_>>(), "{records:?}");
    }
}

#[test]
fn a_quoted_field_may_hold_256_kib() {
    for (len, is_kept_whole) in [(256 << 10, true), ((256 << 10) + 1, false)] {
        let content = format!("1,\"{}\"\n2,x\n", "\n".repeat(len));
        for block_len in [10_000, (256 << 10) + 2] {
            let second = record_starts(content.as_bytes(), block_len, AS_CSV)[1];
            assert_eq!(second == len as u64 + 5, is_kept_whole, "{len} {block_len}");
        }
    }
}

#[test]
fn quotes_count_by_default_only_in_files_named_csv_or_tsv() {
    for name in ["a.csv.lzo", "/b/A.TSV.LZO", "a.Csv.lzo_deflate", "a.csv"] {
        assert_eq!(AS_CSV.for_name(Path::new(name)), AS_CSV);
    }
    for name in ["a.lzo", "a.csv/b.lzo", "a.csv.log.lzo", "acsv.lzo"] {
        assert_eq!(AS_CSV.for_name(Path::new(name)), EVERY_BLOCK);
    }
}

#[test]
fn damage_before_a_cut_hides_its_boundary_only_if_a_field_may_close_after_it() {
    for (last, is_hidden) in [(&b"b\nc\"\n4,x\n"[..], true), (b"b\n3,\"c\"\n", false)] {
        let mut bytes = member([&b"1,x\n"[..], b"2,\"a", last]);
        let second = open(&bytes).layout.map.block(1).bytes().end;
        bytes[second as usize - 1] ^= 1;
        let file = open(&bytes);
        let ranges = compressed_ranges(&file.layout.map, AS_CSV.size).unwrap();
        let list = PartList::build(&Engine::new(0, 1), &file, ranges, AS_CSV).unwrap();
        let start = list.parts.last().unwrap().body.start;
        assert_eq!(start, if is_hidden { 7 } else { 10 });
    }
}

#[test]
fn utf16_and_utf32_are_cut_at_whole_characters_and_repeat_their_mark() {
    let mut rng = fastrand::Rng::with_seed(3);
    for round in 0..240 {
        let (csv, starts) = random_csv(&mut rng);
        let (width, is_big_endian) = (2 << (round % 2), rng.bool());
        // Characters with the bytes of a line feed or a quote in them.
        let units = csv.iter().map(|&byte| match byte {
            b'a' => 0x0a00,
            b'x' => 0x220a,
            b'5' => 0x0a22,
            _ => u32::from(byte),
        });
        let encode = |unit: u32| match is_big_endian {
            true => unit.to_be_bytes()[4 - width..].to_vec(),
            false => unit.to_le_bytes()[..width].to_vec(),
        };
        let content: Vec<u8> = [0xfeff].into_iter().chain(units).flat_map(encode).collect();
        let quote = rng
            .choice([Quote::Ignored, Quote::NearCuts, DOUBLE])
            .unwrap();
        let lines = memchr::memchr_iter(b'\n', &csv).map(|at| at as u64 + 1);
        let ends = match quote {
            Quote::Ignored => lines.collect(),
            _ => starts[1..].to_vec(),
        };
        let ends: Vec<u64> = ends.iter().map(|end| (end + 1) * width as u64).collect();
        let rules = SplitRules {
            quote,
            header_lines: rng.u64(..2),
            ..EVERY_BLOCK
        };
        let header_len = [width as u64, ends[0]][rules.header_lines as usize];

        let block_len = rng.usize(width..150);
        let file = open(&member(content.chunks(block_len)));
        let ranges = compressed_ranges(&file.layout.map, rules.size).unwrap();
        let parts = PartList::build(&Engine::new(0, 1), &file, ranges, rules)
            .unwrap()
            .parts;
        assert!(
            parts[1..].iter().all(|part| part.header_len == header_len),
            "{round}"
        );
        let mut found: Vec<u64> = parts.iter().map(|part| part.body.start).collect();
        found.dedup();
        // The first block starts a part too, whose boundary would lie in the mark.
        let mut expected = first_after_each_block(&ends, block_len);
        expected.retain(|&start| start != ends[0] || found.contains(&start));
        found.retain(|&start| start != width as u64);
        match quote == Quote::NearCuts && has_two_readings(&csv) {
            true => assert!(found[1..].iter().all(|at| ends.contains(at)), "{round}"),
            false => assert_eq!(found, expected, "{round}"),
        }
    }
}
