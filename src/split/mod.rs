//! Hadoop's splits of a file, and the record-aligned parts that belong to them.

mod plan;
mod ranges;
mod records;
#[cfg(test)]
mod tests;

use std::path::Path;

use globset::GlobMatcher;

pub use plan::{Part, Plan};
pub use ranges::{CompressedRange, SplitSize, compressed_ranges};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SplitRules {
    pub size: SplitSize,
    /// `None` cuts at blocks.
    pub delimiter: Option<u8>,
    pub header_lines: u64,
    pub quote: Option<u8>,
}

/// Rules, with the CSV ones limited to some files.
#[derive(Clone, Debug)]
pub struct SplitPolicy {
    pub rules: SplitRules,
    pub csv_glob: Option<GlobMatcher>,
}

impl SplitPolicy {
    /// The glob may match any tail of `path`, down to the name alone, with or without `.lzo`.
    pub fn rules_for(&self, path: &Path) -> SplitRules {
        let matches = |glob: &GlobMatcher| {
            let mut tails = path
                .ancestors()
                .filter_map(|head| path.strip_prefix(head).ok());
            glob.is_match(path)
                || tails.any(|tail| glob.is_match(tail) || glob.is_match(tail.with_extension("")))
        };
        match self.csv_glob.as_ref().is_none_or(matches) {
            true => self.rules,
            false => SplitRules {
                header_lines: 0,
                quote: None,
                ..self.rules
            },
        }
    }
}
