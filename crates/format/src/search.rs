//! Finding the first block at or after an offset, with no block map.
//!
//! A chain of headers is followed from at least a block before the offset to two blocks past it.
//! A false chain, which belongs to a file nested in a stored block, breaks or joins the true one by
//! the end of that block. That is evidence and not proof, so whoever reads up to an answer checks it.

use std::collections::HashSet;
use std::ops::Range;

use crate::error::{Error, Result};
use crate::{
    AlignedBytes, Format, Frame, Input, STANDARD_BLOCK, Step, Unpack, Walker, unpack_batch,
};

pub(crate) const MAX_BLOCK_LEN: usize = 4 << 20;
const MAX_CHAINS: usize = 256;

/// What the start of a file says about the rest.
#[derive(Clone, Copy)]
pub struct Search {
    pub format: Format,
    block_len: usize,
}

/// The bytes that a search has read, and the whole blocks among them.
pub struct Surroundings {
    /// The offset of the first block at or after the cut.
    pub found: u64,
    /// Each with its offset.
    pub blocks: Vec<(u64, Frame)>,
    /// Whether the file ends soundly after the last of them.
    pub ends_the_file: bool,
    start: u64,
    bytes: AlignedBytes,
}

impl Surroundings {
    /// The content of one of the blocks; `None` if it is damaged.
    pub fn decode(&self, index: usize) -> Option<Vec<u8>> {
        let (offset, frame) = self.blocks[index];
        decode(
            frame,
            &self.bytes[(offset - self.start) as usize..][..frame.total_len()],
        )
    }
}

impl Search {
    /// `None` for a file that only a scan can split.
    pub fn prepare(input: &mut impl Input) -> Result<Option<Self>> {
        let first = first_frame(input)?.filter(|(_, frame)| frame.decoded_len <= MAX_BLOCK_LEN);
        Ok(first.map(|(_, frame)| Self {
            format: frame.format,
            block_len: frame.decoded_len.max(STANDARD_BLOCK),
        }))
    }

    /// The content of the first block of a file that can be searched; `None` if it is damaged.
    pub fn first_block(input: &mut impl Input) -> Result<Option<Vec<u8>>> {
        Ok(match first_frame(input)? {
            Some((offset, frame)) => decode(frame, input.peek(offset, frame.total_len())?),
            None => None,
        })
    }

    /// The most that one block is expected to take in the file.
    fn stride(self) -> u64 {
        (self.block_len + self.block_len / 16 + 1024) as u64
    }

    /// Splits must hold a few blocks. One in which no block starts would shift the numbers of all
    /// later parts, which only a scan can know.
    pub fn suits(self, split_size: u64) -> bool {
        split_size >= self.lead()
    }

    /// How far before its cut a search starts to read.
    pub fn lead(self) -> u64 {
        2 * self.stride()
    }

    /// The first block at or after `cut` and those near it, in a file of `size` bytes; `None` where the
    /// search is not sure. The split size must be one that it [`suits`](Self::suits). `read` is called
    /// once, for the bytes around the cut.
    pub fn surroundings(
        self,
        size: u64,
        cut: u64,
        read: impl FnOnce(u64, &mut [u8]) -> Result<()>,
    ) -> Result<Option<Surroundings>> {
        let stride = self.stride();
        let start = cut - 2 * stride;
        let mut bytes = AlignedBytes::zeroed(((cut + 3 * stride).min(size) - start) as usize);
        read(start, &mut bytes)?;
        let mut window = Window {
            start,
            is_last: start + bytes.len() as u64 == size,
            bytes: &bytes,
        };
        let mut in_broken_chains = HashSet::new();
        let plausible = memchr::memchr_iter(0, &bytes[..stride as usize]).filter(|&at| {
            let frame = Frame::parse(self.format, &bytes[at..]);
            frame.is_ok_and(|frame| {
                frame.decoded_len <= self.block_len && is_whole(frame, &bytes[at..])
            })
        });
        let mut chains = 0..MAX_CHAINS;
        for offset in plausible.map(|at| start + at as u64) {
            if in_broken_chains.contains(&offset) {
                continue;
            }
            if chains.next().is_none() {
                break;
            }
            let visit = |offset| in_broken_chains.insert(offset);
            let Some((found, frame)) = self.follow(&mut window, offset, cut, visit)? else {
                continue;
            };
            if frame.continues_group
                || decode(frame, window.peek(found, frame.total_len())?).is_none()
            {
                break;
            }
            let (mut walker, mut blocks) = (Walker::at_block(offset, self.format), Vec::new());
            let ends_the_file = loop {
                match walker.step(&mut window)? {
                    Step::Member(..) => {}
                    Step::Block { offset, frame, .. } => blocks.push((offset, frame)),
                    Step::End(ending) => break window.is_last && ending.damage().is_none(),
                }
            };
            return Ok(Some(Surroundings {
                found,
                blocks,
                ends_the_file,
                start,
                bytes,
            }));
        }
        Ok(None)
    }

    /// [`walker_before`](Self::walker_before) reads nothing outside these offsets.
    pub(crate) fn reach(self, cut: u64) -> Range<u64> {
        cut.saturating_sub(3 * self.stride())..cut.saturating_add(3 * self.stride())
    }

    /// A walk from a block no later than the first at or after `cut`, in an input whose size is
    /// not known. `None` where the search is not sure, and so near the top that a walk costs less.
    pub(crate) fn walker_before(self, input: &mut impl Input, cut: u64) -> Result<Option<Walker>> {
        let stride = self.stride();
        if cut < 3 * stride {
            return Ok(None);
        }
        let (start, len) = (cut - 2 * stride, 5 * stride);
        input.release_before(start);
        let size = match input.peek(start, len as usize)?.len() as u64 {
            found if found < 2 * stride - 1 => return Ok(None),
            found if found < len => start + found,
            _ => u64::MAX,
        };
        // No block may start after a cut in the last one, and the search needs one to find.
        let cut = cut.min(size - stride).max(2 * stride);
        let around = self.surroundings(size, cut, |start, bytes| {
            let whole = input.peek(start, bytes.len())?.get(..bytes.len());
            bytes.copy_from_slice(whole.ok_or(Error::Changed)?);
            Ok(())
        })?;
        Ok(around.map(|around| Walker::at_block(around.found, self.format)))
    }

    /// The first block at or after `cut` in the chain from `start`, unless that breaks or comes to
    /// an offset that `visit` has had before.
    fn follow(
        self,
        window: &mut Window<'_>,
        start: u64,
        cut: u64,
        mut visit: impl FnMut(u64) -> bool,
    ) -> Result<Option<(u64, Frame)>> {
        let mut walker = Walker::at_block(start, self.format);
        let mut answer = None;
        loop {
            match walker.step(window)? {
                Step::Member(format, _) if format == self.format => {}
                Step::Block { offset, frame, .. }
                    if visit(offset)
                        && is_whole(frame, window.peek(offset, frame.total_len())?) =>
                {
                    if answer.is_some() {
                        return Ok(answer);
                    }
                    answer = (offset >= cut).then_some((offset, frame));
                }
                Step::End(ending) if window.is_last && ending.damage().is_none() => {
                    return Ok(answer);
                }
                _ => return Ok(None),
            }
        }
    }
}

/// With its offset; `None` unless the file starts with a member that has a block.
fn first_frame(input: &mut impl Input) -> Result<Option<(u64, Frame)>> {
    let mut walker = Walker::default();
    if let Step::Member(..) = walker.step(input)?
        && let Step::Block { offset, frame, .. } = walker.step(input)?
    {
        return Ok(Some((offset, frame)));
    }
    Ok(None)
}

/// The proof of a search at `cut`, by the reader of the split before it: `searched` must be the
/// block that truly comes `next`. Each has its offset and format, and is `None` at the end of the
/// file. `remedy` tells the user how to scan.
pub fn check_landing(
    cut: u64,
    searched: Option<(u64, Format)>,
    next: Option<(u64, Format)>,
    remedy: &str,
) -> Result<()> {
    match searched == next {
        true => Ok(()),
        false => Err(Error::failed(format_args!(
            "a search at offset {cut} is misled, so this split does not end where the next one \
             starts; {remedy}"
        ))),
    }
}

pub(crate) fn is_whole(frame: Frame, bytes: &[u8]) -> bool {
    let bytes = bytes.get(..frame.total_len());
    bytes.is_some_and(|bytes| frame.is_stored() || frame.format.codec().can_end(bytes))
}

/// `None` for a damaged block, or one of a member with other checksums or another filter.
pub(crate) fn decode(frame: Frame, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut content = vec![0; frame.decoded_len];
    let block = Unpack {
        frame,
        bytes,
        output: &mut content,
    };
    let is_sound = unpack_batch(&mut [block])[0].is_ok();
    is_sound.then_some(content)
}

/// Its end looks like the file's to a walk.
struct Window<'a> {
    start: u64,
    bytes: &'a [u8],
    is_last: bool,
}

impl Input for Window<'_> {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        self.bytes.peek(offset - self.start, len)
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        Ok(end <= self.start + self.bytes.len() as u64)
    }
}
