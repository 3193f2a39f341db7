//! Getting every sound block out of a damaged file.
//!
//! Blocks are taken one after another for as long as they decode and pass their checksums. One that
//! does not becomes a gap. If its lengths still lead to the next block, the gap has its true length.
//! Otherwise `resume.rs` looks for the next place that can be trusted, and `gap.rs` counts the blocks
//! before it. Where that is a guess, it is still in whole blocks, so that a tar stays aligned.
//!
//! The input is read once and only a few blocks of it are kept, so it may be a pipe.

mod gap;
mod resume;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use self::gap::Remains;
use self::resume::{Found, Link, Sizes, link_at};
use crate::error::{Error, Result};
use crate::lzop::{END_MARKER, Header, trailer};
use crate::search::{decode, is_whole};
use crate::{Container, Format, Frame, Input, STANDARD_BLOCK, length_is_wrong};

/// The longest header that lzop writes, with the end marker before it.
const MAX_HEADER: u64 = 310;
/// No block fits in this many bytes.
const LESS_THAN_A_BLOCK: u64 = 8;
/// What follows an end marker is judged as every reader judges it, if it is shorter than this.
const SHORT_TRAILER: usize = 64 << 10;

/// Bytes of the file that gave no content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub in_file: Range<u64>,
    /// The zeros that stand for what was lost.
    pub in_output: Range<u64>,
    /// Whether what follows is at its true offset: the length of this gap is known, and so were
    /// those of all before it.
    pub is_exact: bool,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            in_file, in_output, ..
        } = self;
        write!(
            f,
            "lost {} bytes at offset {} of the file, for which the output has {} zeros at offset {}; \
             later offsets {}",
            in_file.end - in_file.start,
            in_file.start,
            in_output.end - in_output.start,
            in_output.start,
            if self.is_exact {
                "are exact"
            } else {
                "may be shifted"
            },
        )
    }
}

pub enum Saved<'a> {
    Content(&'a [u8]),
    Gap(Gap),
}

/// How far a file has been saved.
#[derive(Default)]
pub struct Salvage {
    offset: u64,
    /// Of the latest member; `None` until a header or a block has shown it.
    format: Option<Format>,
    sizes: Sizes,
    output_len: u64,
    is_shifted: bool,
    /// Whether a block was taken that has no checksum, and so may be wrong.
    pub has_unchecked_blocks: bool,
}

impl Salvage {
    /// Takes note of the next header, which a quicker reader has found sound.
    pub fn pass_header(&mut self, header: &Header) {
        let marker_len = self.format.map_or(0, |_| END_MARKER.len());
        self.enter_member(
            header.format,
            self.offset + (marker_len + header.len) as u64,
        );
    }

    /// The same for the next block.
    pub fn pass_block(&mut self, frame: Frame) {
        self.offset += frame.total_len() as u64;
        self.output_len += frame.decoded_len as u64;
        self.format = Some(frame.format);
        self.has_unchecked_blocks |= !frame.has_checksum();
        self.sizes.note(frame);
    }

    /// Where [`finish`](Self::finish) starts to read, after that reader has met damage at `damaged`.
    pub fn take_over(&mut self, damaged: u64) -> u64 {
        // The empty groups of Hadoop's container were not passed.
        if self.format.map(Format::container) == Some(Container::Hadoop) {
            self.offset = damaged;
        }
        self.offset
    }

    /// Gives the rest of the file to `sink`.
    pub fn finish<E: From<Error>>(
        &mut self,
        input: &mut impl Input,
        mut sink: impl FnMut(Saved<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        loop {
            input.release_before(self.offset);
            match link_at(input, self.offset, self.format)? {
                Link::End => return Ok(()),
                Link::Member(format, first_block) => {
                    self.enter_member(format, first_block);
                    continue;
                }
                Link::Block(frame) => {
                    if let Some(content) =
                        decode(frame, input.peek(self.offset, frame.total_len())?)
                    {
                        self.pass_block(frame);
                        sink(Saved::Content(&content))?;
                        continue;
                    }
                    if let Some(gap) = self.step_over(input, frame)? {
                        sink(Saved::Gap(gap))?;
                        continue;
                    }
                }
                Link::Broken => {}
            }
            let (gap, goes_on) = self.search(input)?;
            gap.map_or(Ok(()), |gap| sink(Saved::Gap(gap)))?;
            if !goes_on {
                return Ok(());
            }
        }
    }

    pub fn has_read_anything(&self) -> bool {
        self.offset > 0
    }

    fn enter_member(&mut self, format: Format, first_block: u64) {
        (self.format, self.offset) = (Some(format), first_block);
        self.sizes.latest = None;
    }

    /// The gap for a corrupt block, if the next one is where its lengths say.
    fn step_over(&mut self, input: &mut impl Input, frame: Frame) -> Result<Option<Gap>> {
        let end = self.offset + frame.total_len() as u64;
        let next = link_at(input, end, self.format)?;
        let has_its_end = is_whole(frame, input.peek(self.offset, frame.total_len())?);
        // A stored block has no mark at its end to show that no bytes were added or removed.
        if !has_its_end
            || matches!(next, Link::Broken)
            || frame.is_stored() && !resume::leads_on(input, end, frame.format, &self.sizes)?
        {
            return Ok(None);
        }
        let bytes = input.peek(self.offset, frame.total_len())?;
        let is_unusual = matches!(next, Link::Block(_)) && self.sizes.rules_out(frame.decoded_len);
        let true_len = match length_is_wrong(frame, bytes) {
            Some(true) if !frame.is_stored() => {
                let payload = &bytes[frame.header_len()..];
                frame.format.codec().decoded_len(payload).ok()
            }
            _ if is_unusual => None,
            None if self.sizes.usual() != frame.decoded_len => None,
            _ => Some(frame.decoded_len),
        };
        let len = true_len.unwrap_or(self.sizes.usual());
        Ok(Some(self.skip_to(end, len as u64, true_len.is_some())))
    }

    /// Moves to the next place that can be trusted, and says whether there is one.
    fn search(&mut self, input: &mut impl Input) -> Result<(Option<Gap>, bool)> {
        let (start, last_len) = (self.offset, self.sizes.latest);
        let after_marker = start + END_MARKER.len() as u64;
        let head = input.peek(start, SHORT_TRAILER)?;
        let ended_member = self.format.filter(|_| head.starts_with(&END_MARKER));
        if let Some(format) = ended_member
            && head.len() < SHORT_TRAILER
            && (trailer::judge(input, after_marker, format, last_len)?.damage()).is_none()
        {
            return Ok((None, false));
        }
        let found = resume::find(input, start, self.format, &self.sizes)?;
        if let Some(format) = ended_member.filter(|_| found.format.is_none() && found.only_zeros)
            && (trailer::of_zeros(after_marker..found.offset, format, last_len).damage()).is_none()
        {
            return Ok((None, false));
        }
        let skipped = found.offset - start;
        let may_be_header = start == 0 || ended_member.is_some();
        let holds_no_block = skipped <= LESS_THAN_A_BLOCK || may_be_header && skipped <= MAX_HEADER;
        let (len, is_known) = match holds_no_block {
            true => (0, false),
            false => self.content_before(input, &found)?,
        };
        // Nothing is skipped where only the kind of checksum had been mistaken.
        let is_gap = skipped > 0 || found.format.is_none();
        let gap = is_gap.then(|| self.skip_to(found.offset, len, is_known));
        if let Some(format) = found.format {
            self.enter_member(format, found.first_block);
        }
        Ok((gap, found.format.is_some()))
    }

    /// How much content the bytes that a search has passed over held, and whether that is certain.
    fn content_before(&self, input: &mut impl Input, found: &Found) -> Result<(u64, bool)> {
        let (skipped, mut sizes) = (found.offset - self.offset, self.sizes.clone());
        found.frame.inspect(|&frame| sizes.note(frame));
        let format = self.format.or(found.format);
        let format = format.filter(|format| format.container() == Container::Lzop);
        let (Some(format), Some(block_len), ..=gap::MAX_COUNTED) =
            (format, self.sizes.even_len(), skipped)
        else {
            return Ok((sizes.guess_content(skipped), false));
        };
        let next_len = found.frame.map(|frame| frame.decoded_len);
        // With no block before the gap, one after it says how long they are, unless it is the last.
        let block_len = match (self.output_len, found.frame) {
            (0, Some(next)) => {
                let end = found.offset + next.total_len() as u64;
                match link_at(input, end, found.format)? {
                    Link::Block(_) => next.decoded_len,
                    _ => block_len,
                }
            }
            _ => block_len,
        };
        let remains = Remains {
            bytes: input.peek(self.offset, skipped as usize)?,
            format,
            block_len,
            is_at_top: self.offset == 0,
            neighbours: [self.sizes.latest_in_file, found.frame.map(Frame::total_len)],
            sizes: &sizes,
        };
        let count = remains.count();
        // Before a header or the end of the file, the last block may have been a short one.
        let are_all_full = found.format == Some(format)
            && next_len.is_some_and(|len| len == block_len || block_len == STANDARD_BLOCK);
        Ok((
            count.blocks * block_len as u64,
            count.is_certain && are_all_full,
        ))
    }

    fn skip_to(&mut self, offset: u64, lost_len: u64, is_known: bool) -> Gap {
        self.is_shifted |= !is_known;
        let gap = Gap {
            in_file: self.offset..offset,
            in_output: self.output_len..self.output_len + lost_len,
            is_exact: !self.is_shifted,
        };
        (self.offset, self.output_len) = (offset, gap.in_output.end);
        gap
    }
}
