//! A part that is read as a stream from its first block, with no block map. Its records are those that
//! `PartList` gives it.

use std::io::Read;

use lzofs_format::error::{Result, Tolerance};
use lzofs_format::{Format, Surroundings, check_landing};
use memchr::memchr;

use super::records::Records;
use super::sights::{AroundCut, Top};
use super::text::{Encoding, Unseen};
use super::{Quote, SplitRules};
use crate::read::Slice;
use crate::read::stream::Blocks;

/// What a search finds at a cut.
#[derive(Clone, Copy)]
pub struct PartStart {
    /// Of the part's first block.
    pub offset: u64,
    pub format: Format,
    /// No delimiter in this many bytes, from that block's first, ends a record.
    lead: u64,
}

impl PartStart {
    /// `None` where the quotes near the cut leave it open.
    pub fn within(surroundings: Surroundings, format: Format, rules: SplitRules) -> Option<Self> {
        let offset = surroundings.found;
        let lead = match rules.delimiter.filter(|_| rules.quote == Quote::NearCuts) {
            None => 0,
            Some(delimiter) => {
                let (sight, start) = AroundCut::new(surroundings);
                let boundary = Records::of_bytes(sight, delimiter, rules).boundary_from(start);
                boundary.ok()? - start - 1
            }
        };
        Some(Self {
            offset,
            format,
            lead,
        })
    }

    /// Whether a search can cut content that starts with `head`. It does not learn whether a block
    /// starts at an odd position, so it cannot cut UTF-16.
    pub fn suits(head: &[u8]) -> bool {
        head.len() >= Encoding::LONGEST_MARK && Encoding::of(head) == Encoding::BYTES
    }
}

/// Where the reader of the next part will start. Checking that, part by part from the file's real
/// header on, proves every search right.
#[derive(Clone, Copy)]
pub struct NextPartStart {
    pub cut: u64,
    /// What the search finds at the cut. With `None`, the next reader scans.
    pub searched: Option<PartStart>,
}

impl NextPartStart {
    /// `next` is the block that truly starts the next part, if there is one.
    pub fn check(&self, next: Option<(u64, Format)>) -> Result<()> {
        let remedy = "read every part of this file with --scan";
        self.searched.map_or(Ok(()), |start| {
            check_landing(self.cut, Some((start.offset, start.format)), next, remedy)
        })
    }
}

/// The first records of a file. `None` unless they end before the block at or after `first_cut`,
/// in content that a search [suits](PartStart::suits).
pub fn read_header(
    blocks: Blocks<impl Read>,
    delimiter: u8,
    rules: SplitRules,
    first_cut: u64,
) -> Result<Option<Vec<Slice>>> {
    let read = || {
        let mut records = Records::from_the_top(Top::new(blocks, first_cut), delimiter, rules)?;
        if records.mark_len() > 0 {
            return Ok(None);
        }
        let end = records.header_end()?;
        Ok(Some(records.into_sight().into_slices(end)))
    };
    match read() {
        Err(Unseen::Failed(error)) => Err(error),
        header => Ok(header.ok().flatten()),
    }
}

pub struct SearchedPart<R> {
    header: std::vec::IntoIter<Slice>,
    pub blocks: Blocks<R>,
    delimiter: Option<u8>,
    /// Up to the first delimiter, the bytes belong to the part before.
    is_skipping: bool,
    /// What is left of the lead of this part's start and, past the cut, of the next part's.
    lead: u64,
    /// `None` for the last part, and once the cut has been passed.
    next_start: Option<NextPartStart>,
    is_past_cut: bool,
    has_ended: bool,
    tolerance: Tolerance,
}

impl<R: Read> SearchedPart<R> {
    /// A part other than the first has a `start`, and a header to repeat there.
    pub fn new(
        blocks: Blocks<R>,
        start: Option<(PartStart, Vec<Slice>)>,
        delimiter: Option<u8>,
        next_start: Option<NextPartStart>,
        tolerance: Tolerance,
    ) -> Self {
        Self {
            is_skipping: start.is_some() && delimiter.is_some(),
            lead: start.as_ref().map_or(0, |(start, _)| start.lead),
            header: start
                .map(|(_, header)| header)
                .unwrap_or_default()
                .into_iter(),
            blocks,
            delimiter,
            next_start,
            is_past_cut: false,
            has_ended: false,
            tolerance,
        }
    }

    /// Must not be called again after an error.
    pub fn next_slice(&mut self) -> Result<Option<Slice>> {
        if let Some(slice) = self.header.next() {
            return Ok(Some(slice));
        }
        while !self.has_ended {
            let Some(block) = self.blocks.next_block()? else {
                if let Some((damage, _)) = self.blocks.summary().ending.loss(self.tolerance) {
                    return Err(damage.clone().into());
                }
                self.next_start
                    .map_or(Ok(()), |next_start| next_start.check(None))?;
                break;
            };
            if let Some(next_start) = self
                .next_start
                .filter(|next_start| block.offset >= next_start.cut)
            {
                next_start.check(Some((block.offset, block.frame.format)))?;
                (self.next_start, self.is_past_cut) = (None, true);
                self.lead = next_start.searched.map_or(0, |start| start.lead);
                // One delimiter ends both the part before and this one.
                self.has_ended = self.is_skipping || self.delimiter.is_none();
                if self.has_ended {
                    break;
                }
            }
            let mut slice = Slice::whole(block.content);
            let early = self.lead.min(slice.block.len() as u64) as usize;
            self.lead -= early as u64;
            let record_end = || Some(early + memchr(self.delimiter?, &slice.block[early..])? + 1);
            if self.is_skipping {
                let start = record_end();
                self.is_skipping = start.is_none();
                slice.range.start = start.unwrap_or(slice.range.end);
            } else if self.is_past_cut
                && let Some(end) = record_end()
            {
                (slice.range.end, self.has_ended) = (end, true);
            }
            if !slice.is_empty() {
                return Ok(Some(slice));
            }
        }
        Ok(None)
    }
}
