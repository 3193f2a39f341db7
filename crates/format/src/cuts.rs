//! The compressed ranges that hadoop-lzo hands to its mappers.

use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::ops::Range;

use crate::BlockMap;
use crate::error::{Error, Result};

const MAX_PARTS: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitSize {
    Bytes(NonZeroU64),
    AtMostParts(NonZeroU64),
}

/// The size of a block of HDFS.
impl Default for SplitSize {
    fn default() -> Self {
        Self::Bytes(const { NonZeroU64::new(128 << 20).unwrap() })
    }
}

/// Where Hadoop cuts a file, before it looks at the blocks. The ranges count from 0.
#[derive(Clone, Copy, Debug)]
pub struct Cuts {
    pub size: u64,
    pub last_range: u64,
}

impl Cuts {
    pub fn new(file_size: u64, size: SplitSize) -> Self {
        let size = match size {
            SplitSize::Bytes(bytes) => bytes.get(),
            SplitSize::AtMostParts(parts) => file_size.div_ceil(parts.get()).max(1),
        };
        Self {
            size,
            last_range: full_ranges(file_size, size),
        }
    }

    /// `None` past the last range.
    pub fn start_of(self, range: u64) -> Option<u64> {
        (range <= self.last_range).then(|| range * self.size)
    }

    pub fn range_at(self, offset: u64) -> u64 {
        (offset / self.size).min(self.last_range)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompressedRange {
    pub bytes: Range<u64>,
    /// Position in the content of the first block's first byte.
    pub content_start: u64,
}

/// There is always at least one. The cost does not depend on how small the size is.
pub fn compressed_ranges(map: &BlockMap, size: SplitSize) -> Result<Vec<CompressedRange>> {
    let cuts = Cuts::new(map.file_size, size);
    let later_starts = || {
        let mut current = 0;
        map.blocks().filter(move |block| {
            let range = cuts.range_at(block.offset);
            std::mem::replace(&mut current, range) != range
        })
    };
    // Counted first, so that a refusal takes no memory.
    if later_starts().nth(MAX_PARTS - 1).is_some() {
        let cause =
            format!("the file would have more than {MAX_PARTS} parts; use a larger split size");
        return Err(Error::new(ErrorKind::FileTooLarge, cause));
    }
    let mut ranges = Vec::new();
    let mut current = CompressedRange {
        bytes: 0..map.file_size,
        content_start: 0,
    };
    for block in later_starts() {
        current.bytes.end = block.offset;
        let next = CompressedRange {
            bytes: block.offset..map.file_size,
            content_start: block.start,
        };
        ranges.push(std::mem::replace(&mut current, next));
    }
    ranges.push(current);
    Ok(ranges)
}

/// How many ranges Hadoop cuts off before the last, which may be a tenth larger.
fn full_ranges(file_size: u64, size: u64) -> u64 {
    let mut count = (file_size / size).saturating_sub(1);
    // In floating point, as in Hadoop, so that a borderline size goes the same way.
    while (file_size - count * size) as f64 / size as f64 > 1.1 {
        count += 1;
    }
    count
}
