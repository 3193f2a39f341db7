//! Counting the blocks in a stretch of an lzop file that gave no content.
//!
//! lzop fills every block but the last, so the count gives the length of what was lost. A header
//! that has survived leads to the next. Where one is lost, the next is found by its lengths, or by the
//! end of the stream before it. What lies between is one block for certain if the damage was a run of
//! zeros too short to hide a second header.

use std::ops::Range;

use super::MAX_HEADER;
use super::resume::Sizes;
use crate::{Format, Frame, be_u32};

/// A longer stretch is not kept in memory, and its blocks are estimated.
pub const MAX_COUNTED: u64 = 8 << 20;
/// This many zeros are taken for a zeroed sector, whose first bytes may have been zeros before.
const ZEROED: usize = 500;
/// Two of the largest sectors. Such damage hits one header far more often than several.
const LITTLE_DAMAGE: usize = 8 << 10;
/// The two length fields of a block.
const LENGTHS: usize = 8;
/// A byte of LZO1X stands for no more than this many.
const MAX_RATIO: usize = 255;

pub struct Count {
    pub blocks: u64,
    pub is_certain: bool,
}

impl Count {
    fn one(is_certain: bool) -> Self {
        Self {
            blocks: 1,
            is_certain,
        }
    }
}

pub struct Remains<'a> {
    /// From where a block was due, to where the file goes on.
    pub bytes: &'a [u8],
    pub format: Format,
    /// Decompressed.
    pub block_len: usize,
    /// Whether the bytes start with the file's own header.
    pub is_at_top: bool,
    /// What the sound blocks on both sides take in the file.
    pub neighbours: [Option<usize>; 2],
    pub sizes: &'a Sizes,
}

impl Remains<'_> {
    pub fn count(&self) -> Count {
        let zeroed = zeroed_runs(self.bytes);
        let (mut at, mut blocks, mut is_certain) = (0, 0, true);
        while at < self.bytes.len() {
            let (count, next) = self.step(at, &zeroed);
            (at, blocks) = (next, blocks + count.blocks);
            is_certain &= count.is_certain;
        }
        Count { blocks, is_certain }
    }

    /// The blocks from the header at `at` to the next that can be placed, and that place.
    fn step(&self, at: usize, zeroed: &[Range<usize>]) -> (Count, usize) {
        let is_zeroed = |header: usize| !within(zeroed, header + 1..header + LENGTHS).is_empty();
        let claimed = self.full_frame(at).filter(|_| !is_zeroed(at));
        let claimed = claimed.map(|frame| at + frame.total_len());
        if let Some(end) = claimed.filter(|&end| self.is_edge(end) || is_zeroed(end))
            && end <= self.bytes.len()
        {
            return (Count::one(true), end);
        }
        // A stored block may hold another file's headers, so its length is tried before any search.
        let after_stored = at + self.frame(self.block_len).total_len();
        let is_stored = claimed.is_none() && self.is_edge(after_stored);
        let next = if is_stored {
            after_stored
        } else {
            // So may the literals of a compressed one, but their chain ends with the block.
            let leads_on = |mut place: usize| {
                while let Some(frame) = self.full_frame(place).filter(|_| place < after_stored) {
                    place += frame.total_len();
                }
                self.is_edge(place) || is_zeroed(place)
            };
            let is_next = |&place: &usize| {
                let is_full = be_u32(self.bytes, place) == Some(self.block_len as u32);
                is_full && (self.is_edge(place) || self.ends_a_stream(place)) && leads_on(place)
            };
            let mut places = at + self.least_in_file()..self.bytes.len();
            places.find(is_next).unwrap_or(self.bytes.len())
        };
        let payload = self.bytes.get(at + self.frame(1).header_len()..next);
        if payload.is_some_and(|all| self.format.codec().decoded_len(all) == Ok(self.block_len)) {
            return (Count::one(true), next);
        }
        match claimed {
            // The next header is there, but has been overwritten with something else than zeros.
            Some(end) if end + self.least_in_file() <= next => (Count::one(false), end),
            _ => (self.without_header(at..next, zeroed, is_zeroed(at)), next),
        }
    }

    /// The blocks in a `span` whose first header is lost, and in which no other can be seen.
    fn without_header(
        &self,
        span: Range<usize>,
        zeroed: &[Range<usize>],
        is_zeroed: bool,
    ) -> Count {
        let file_header = MAX_HEADER as usize * usize::from(self.is_at_top && span.start == 0);
        let most_in_file = self.frame(self.block_len).total_len();
        let fewest = (span.len().saturating_sub(file_header)).div_ceil(most_in_file);
        // The zeros of the next header's sector may start in this block's last bytes.
        let runs = within(zeroed, span.start + 1..span.end.saturating_sub(LENGTHS));
        let len_of = |run: &Range<usize>| run.end.min(span.end) - run.start.max(span.start);
        let longest = runs.iter().map(len_of).max();
        let all: usize = runs.iter().map(len_of).sum();
        if is_zeroed && fewest <= 1 && runs.len() == 1 && all < self.least_in_file() {
            return Count::one(true);
        }
        // Empty stretches of a disk give blocks that are all alike, and several fit into a sector.
        let mut lens = self.neighbours.into_iter().flatten();
        let repeated =
            lens.find(|&len| span.len().is_multiple_of(len) && span.len() - all < 2 * len);
        let blocks = match repeated {
            Some(len) => (span.len() / len) as u64,
            None if fewest <= 1 && longest <= Some(LITTLE_DAMAGE) => 1,
            None => self.sizes.guess_content(span.len() as u64) / self.block_len as u64,
        };
        Count {
            blocks: blocks.max(fewest.max(1) as u64),
            is_certain: false,
        }
    }

    fn frame(&self, payload_len: usize) -> Frame {
        Frame {
            format: self.format,
            decoded_len: self.block_len,
            payload_len,
            continues_group: false,
        }
    }

    fn least_in_file(&self) -> usize {
        self.frame(self.block_len / MAX_RATIO).total_len()
    }

    fn full_frame(&self, at: usize) -> Option<Frame> {
        let is_full = be_u32(self.bytes, at)? as usize == self.block_len;
        let frame = is_full.then(|| Frame::parse(self.format, &self.bytes[at..]))?;
        frame.ok()
    }

    /// Whether a block can be seen to start at `at`.
    fn is_edge(&self, at: usize) -> bool {
        at == self.bytes.len() || self.full_frame(at).is_some()
    }

    fn ends_a_stream(&self, at: usize) -> bool {
        self.bytes[..at].ends_with(self.format.codec().end_marker())
    }
}

fn zeroed_runs(bytes: &[u8]) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in bytes.split(|&byte| byte != 0) {
        if run.len() >= ZEROED {
            runs.push(start..start + run.len());
        }
        start += run.len() + 1;
    }
    runs
}

/// Those of the sorted `runs` that overlap `range`.
fn within(runs: &[Range<usize>], range: Range<usize>) -> &[Range<usize>] {
    let runs = &runs[runs.partition_point(|run| run.end <= range.start)..];
    &runs[..runs.partition_point(|run| run.start < range.end)]
}
