//! Opened files, and what they share: block maps, the store, the scan schedule and the block cache. The
//! mount, the commands and the libraries all get their bytes from here.

mod backlog;
mod catalog;
mod client;
mod part_reader;
mod reading;
#[cfg(test)]
mod tests;

pub use backlog::Backlog;
pub use catalog::Known;
pub use client::{Client, Settings, Source};
pub use part_reader::PartReader;
pub use reading::{PartId, Reading};
