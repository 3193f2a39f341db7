//! A part that is read as a stream from its first block, with no block map. Its records are those that
//! `PartList` gives it.

use std::io::Read;

use lzofs_format::Format;
use lzofs_format::error::{Error, Result};
use memchr::{memchr, memchr_iter};

use super::SplitRules;
use crate::read::Slice;
use crate::read::stream::Blocks;

/// A longer header is not held in memory, and needs a scan.
const MAX_HEADER: usize = 4 << 20;

/// Where the reader of the next part will start. Checking that, part by part from the file's real
/// header on, proves every search right.
#[derive(Clone, Copy)]
pub struct NextPartStart {
    pub cut: u64,
    /// What the search finds at the cut. With `None`, the next reader scans.
    pub searched: Option<(u64, Format)>,
}

impl NextPartStart {
    /// `next` is the block that truly starts the next part, if there is one.
    pub fn check(&self, next: Option<(u64, Format)>) -> Result<()> {
        match self.searched {
            Some((offset, _)) if self.searched != next => Err(Error::failed(format_args!(
                "this part does not end at offset {offset}, where a search starts the next one; \
                 read every part of this file with --scan"
            ))),
            _ => Ok(()),
        }
    }
}

/// The first records of a file; `None` unless they end before the block at or after `first_cut`.
pub fn read_header(
    mut blocks: Blocks<impl Read>,
    rules: SplitRules,
    first_cut: u64,
) -> Result<Option<Vec<Slice>>> {
    let (mut header, mut len, mut lines) = (Vec::new(), 0, rules.header_lines);
    while let Some(delimiter) = rules.delimiter.filter(|_| lines > 0) {
        let mut slice = match blocks.next_block() {
            Ok(Some(block)) if block.offset < first_cut && len < MAX_HEADER => {
                Slice::whole(block.content)
            }
            Ok(_) | Err(Error::Damaged(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        for at in memchr_iter(delimiter, &slice.block) {
            lines -= 1;
            if lines == 0 {
                slice.range.end = at + 1;
                break;
            }
        }
        // A page each, at least.
        len += slice.block.len().max(4096);
        header.push(slice);
    }
    Ok(Some(header))
}

pub struct SearchedPart<R> {
    header: std::vec::IntoIter<Slice>,
    blocks: Blocks<R>,
    delimiter: Option<u8>,
    /// Up to the first delimiter, the bytes belong to the part before.
    is_skipping: bool,
    /// `None` for the last part, and once the cut has been passed.
    next_start: Option<NextPartStart>,
    is_past_cut: bool,
    has_ended: bool,
    failure: Option<Error>,
    allow_truncated: bool,
}

impl<R: Read> SearchedPart<R> {
    /// The first part has no `header` to repeat.
    pub fn new(
        blocks: Blocks<R>,
        header: Option<Vec<Slice>>,
        delimiter: Option<u8>,
        next_start: Option<NextPartStart>,
        allow_truncated: bool,
    ) -> Self {
        Self {
            is_skipping: header.is_some() && delimiter.is_some(),
            header: header.unwrap_or_default().into_iter(),
            blocks,
            delimiter,
            next_start,
            is_past_cut: false,
            has_ended: false,
            failure: None,
            allow_truncated,
        }
    }

    /// All of a file as one part.
    pub fn whole(blocks: Blocks<R>, allow_truncated: bool) -> Self {
        Self::new(blocks, None, None, None, allow_truncated)
    }

    pub fn blocks(&self) -> &Blocks<R> {
        &self.blocks
    }

    /// An error is repeated for every later call.
    pub fn next_slice(&mut self) -> Result<Option<Slice>> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => self
                .advance()
                .inspect_err(|error| self.failure = Some(error.clone())),
        }
    }

    fn advance(&mut self) -> Result<Option<Slice>> {
        if let Some(slice) = self.header.next() {
            return Ok(Some(slice));
        }
        while !self.has_ended {
            let Some(block) = self.blocks.next_block()? else {
                if let Some((damage, _)) = self.blocks.summary().ending.loss(self.allow_truncated) {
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
                // One delimiter ends both the part before and this one.
                self.has_ended = self.is_skipping || self.delimiter.is_none();
                if self.has_ended {
                    break;
                }
            }
            let mut slice = Slice::whole(block.content);
            let record_end = || Some(memchr(self.delimiter?, &slice.block)? + 1);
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
