use std::num::NonZeroU64;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::{Plan, SplitPolicy, SplitRules, SplitSize, compressed_ranges};
use crate::read::Engine;
use crate::testing::{member, open};

const EVERY_BLOCK: SplitRules = SplitRules {
    size: SplitSize::Bytes(NonZeroU64::MIN),
    delimiter: Some(b'\n'),
    header_lines: 0,
    quote: None,
};

#[test]
fn finding_boundaries_decodes_no_block_twice_even_with_no_cache() {
    let (no_delimiter, short_lines) = (vec![b'x'; 10_000], b"a,b\n".repeat(2500));
    for content in [no_delimiter, short_lines] {
        for (header_lines, quote) in [(0, None), (40, None), (40, Some(b'"'))] {
            let (source, _file) = open(&member(content.chunks(100)));
            let rules = SplitRules {
                header_lines,
                quote,
                ..EVERY_BLOCK
            };
            let engine = Engine::new(0, 2);
            let ranges = compressed_ranges(&source.content.table, rules.size).unwrap();
            let plan = Plan::build(&engine, &source, ranges, rules).unwrap();
            assert_eq!(plan.parts.len(), 101);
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
