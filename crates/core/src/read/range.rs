//! Reading a long range of content from start to end.

use std::ops::Range;
use std::sync::Arc;

use lzofs_format::error::Result;

use super::{Engine, IndexedFile, ReadPattern, Slice};

/// One slice for each block. Drop each before asking for the next, which may need its memory.
pub struct RangeSlices {
    engine: Arc<Engine>,
    file: Arc<IndexedFile>,
    pattern: ReadPattern,
    range: Range<u64>,
}

impl RangeSlices {
    pub fn new(engine: &Arc<Engine>, file: &Arc<IndexedFile>, range: Range<u64>) -> Self {
        Self {
            engine: Arc::clone(engine),
            file: Arc::clone(file),
            pattern: ReadPattern::sequential(range.end),
            range,
        }
    }

    /// Of the next block.
    pub fn offset_in_file(&self) -> u64 {
        let map = &self.file.layout.map;
        let next = map.block_at(self.range.start);
        next.map_or(map.file_size, |index| map.block(index).offset)
    }

    fn slice(&mut self) -> Result<Option<Slice>> {
        let layout = &self.file.layout;
        let Some(index) = layout.block_at(self.range.start)? else {
            return Ok(None);
        };
        let span = layout.map.block(index).content();
        let block = self.engine.block(&self.file, &self.pattern, index)?;
        let end = span.end.min(self.range.end);
        let start = std::mem::replace(&mut self.range.start, end);
        let range = (start - span.start) as usize..(end - span.start) as usize;
        Ok(Some(Slice { block, range }))
    }
}

/// After an error, the same block is tried again.
impl Iterator for RangeSlices {
    type Item = Result<Slice>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.range.is_empty()).then(|| self.slice().transpose())?
    }
}
