//! Decoded content. The mount, the commands and the libraries all read through here: by position
//! with a block map, or as a stream without one.

mod batch;
mod cache;
mod engine;
mod file;
mod latency;
mod layout;
mod memory;
mod paged;
mod pattern;
mod prefetch;
mod prefetcher;
mod ranges;

mod reader_count;
mod slices;
pub mod stream;
#[cfg(test)]
mod tests;

pub use cache::{CacheId, Decoded};
pub use engine::Engine;
pub use file::IndexedFile;
pub use layout::Layout;
pub use paged::{PagedFile, Reading};
pub use pattern::ReadPattern;

pub use slices::{Slice, Slices};
