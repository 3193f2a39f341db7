//! Hadoop's splits of a file, and the record-aligned parts that belong to them.

mod dialect;
mod parts;

mod records;
mod rules;
mod searched;
#[cfg(test)]
mod tests;

pub use parts::{Extent, PartList};

pub use rules::{SplitPolicy, SplitRules, tails};
pub use searched::{NextPartStart, SearchedPart, read_header};
