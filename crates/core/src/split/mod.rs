//! Hadoop's splits of a file, and the record-aligned parts that belong to them.

mod dialect;
mod near_quotes;
mod parts;
mod records;
mod rules;
mod searched;
mod sights;
mod start;
#[cfg(test)]
mod tests;
mod text;

pub use parts::{Extent, PartList};
pub use rules::{Escape, Quote, SplitPolicy, SplitRules, tails};
pub use searched::{NextPartStart, PartStart, SearchedPart, read_header};
pub use start::read_start;
