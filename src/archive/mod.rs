//! Opened files, and what they share: tables, the store, the scan schedule and the block cache. The
//! mount, the commands and the libraries all get their bytes from here.

mod backlog;
mod catalog;
mod library;
mod part_reader;
mod reading;
#[cfg(test)]
mod tests;

pub use backlog::Backlog;
pub use catalog::Entry;
pub use library::{Library, Opened, Settings};
pub use part_reader::PartReader;
pub use reading::{PartId, Reading};
