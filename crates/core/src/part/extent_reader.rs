//! Reading a file or one of its parts by position, through its block map.

use std::ops::Range;
use std::sync::Arc;

use lzofs_format::error::Result;

use crate::client::Client;
use crate::read::{Engine, IndexedFile, ReadPattern, Slice, Slices};
use crate::split::Extent;

/// More than this would pin too much of the cache.
const MAX_READ: usize = 1 << 20;

/// Holds no block between reads, so any number of these can share a cache.
pub struct ExtentReader {
    pub file: Arc<IndexedFile>,
    pub extent: Extent,
    engine: Arc<Engine>,
    pattern: ReadPattern,
}

impl ExtentReader {
    pub fn new(client: &Client, file: Arc<IndexedFile>, extent: Extent) -> Self {
        Self {
            engine: Arc::clone(&client.engine),
            pattern: ReadPattern::new(extent.body.end),
            file,
            extent,
        }
    }

    /// Says that exactly this range will be read, in order.
    pub(super) fn expecting(mut self, range: &Range<u64>) -> Self {
        let [_, body] = self.extent.locate(range.start, range.end - range.start);
        self.pattern = ReadPattern::sequential(body.end).without_grace();
        self
    }

    /// The bytes from `offset` to the end of their block; `None` at the end. Drop each before asking
    /// for the next, which may need its memory.
    pub(super) fn slice_at(&self, offset: u64) -> Result<Option<Slice>> {
        let layout = &self.file.layout;
        let (range, pattern) = match self.extent.locate(offset, u64::MAX) {
            [header, _] if !header.is_empty() => (header, &ReadPattern::random()),
            [_, body] if !body.is_empty() => (body, &self.pattern),
            _ => return self.check_end().map(|()| None),
        };
        let Some(index) = layout.block_at(range.start)? else {
            return Ok(None);
        };
        let span = layout.map.block(index).content();
        Ok(Some(Slice {
            block: self.engine.block(&self.file, pattern, index)?,
            range: (range.start - span.start) as usize
                ..(range.end.min(span.end) - span.start) as usize,
        }))
    }

    /// The size of a damaged file is only a lower bound, so nothing lies cleanly past it.
    fn check_end(&self) -> Result<()> {
        let last_byte = self.extent.body.end.saturating_sub(1);
        Ok(self.file.layout.block_at(last_byte).map(drop)?)
    }

    /// Fills all of `into`, or fails.
    pub fn read_exact_at(&self, mut offset: u64, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let len = self.read_at(offset, into)?;
            if len == 0 {
                return Err(std::io::ErrorKind::UnexpectedEof.into());
            }
            (into, offset) = (&mut into[len..], offset + len as u64);
        }
        Ok(())
    }

    /// May be short. The good bytes before a fault are a success, and the next read fails.
    pub fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        if offset >= self.extent.size() && !into.is_empty() {
            self.check_end()?;
        }
        let mut slices = Slices::default();
        let ranges = self.extent.locate(offset, into.len().min(MAX_READ) as u64);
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
