use std::num::NonZeroU64;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::cuts::{SplitSize, compressed_ranges};

use super::{PartList, SplitPolicy, SplitRules};
use crate::read::Engine;
use crate::testing::{member, open, random_bytes};

const EVERY_BLOCK: SplitRules = SplitRules::lines(SplitSize::Bytes(NonZeroU64::MIN));

#[test]
fn finding_boundaries_decodes_no_block_twice_even_with_no_cache() {
    let (no_delimiter, short_lines) = (vec![b'x'; 10_000], b"a,b\n".repeat(2500));
    for content in [no_delimiter, short_lines] {
        for (header_lines, quote) in [(0, None), (40, None), (40, Some(b'"'))] {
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
        quote: Some(b'"'),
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
            quote,
            escape: Some(b'\\'),
            field_separator: Some(b','),
            ..EVERY_BLOCK
        };
        let block_len = rng.usize(1..9);
        let after = |block: usize| starts.iter().copied().find(|&start| start > block as u64);
        let mut expected = vec![0];
        expected.extend((0..content.len()).step_by(block_len).filter_map(after));
        expected.dedup();
        assert_eq!(
            record_starts(&content, block_len, rules),
            expected,
            "{round}"
        );
    }
}
