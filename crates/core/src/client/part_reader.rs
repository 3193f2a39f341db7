//! Reading a file or one of its parts by position, into the caller's memory.

use std::sync::Arc;

use lzofs_format::error::Result;

use super::Client;
use crate::read::{Engine, IndexedFile, ReadPattern, Slices};
use crate::split::Extent;

/// More than this would pin too much of the cache.
const MAX_READ: usize = 1 << 20;

/// Holds no block between reads, so any number of these can share a cache.
pub struct PartReader {
    pub file: Arc<IndexedFile>,
    pub part: Extent,
    engine: Arc<Engine>,
    pattern: ReadPattern,
}

impl PartReader {
    pub fn new(client: &Client, file: Arc<IndexedFile>, part: Extent) -> Self {
        Self {
            engine: Arc::clone(&client.engine),
            pattern: ReadPattern::new(part.body.end),
            file,
            part,
        }
    }

    /// May be short. The good bytes before a fault are a success, and the next read fails.
    pub fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        if offset >= self.part.size() && !into.is_empty() {
            // The size of a damaged file is only a lower bound, so nothing lies cleanly past it.
            self.file.layout.block_at(self.part.body.end)?;
        }
        let mut slices = Slices::default();
        let ranges = self.part.locate(offset, into.len().min(MAX_READ) as u64);
        let read = (ranges.into_iter()).try_for_each(|range| {
            (self.engine).read(&self.file, &self.pattern, range, &mut slices)
        });
        if slices.is_empty() {
            read?;
        }
        let mut filled = 0;
        for slice in slices.slices() {
            into[filled..][..slice.len()].copy_from_slice(&slice);
            filled += slice.len();
        }
        Ok(filled)
    }
}
