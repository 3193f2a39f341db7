//! Hadoop's splits of a file, and the record-aligned parts that belong to them.

mod dialect;
mod parts;
mod ranges;
mod records;
mod rules;
mod searched;
#[cfg(test)]
mod tests;

pub use parts::{Part, PartList};
pub use ranges::{Cuts, SplitSize, compressed_ranges};
pub use rules::{SplitPolicy, SplitRules, tails};
pub use searched::{Landing, SearchedPart, read_header};
