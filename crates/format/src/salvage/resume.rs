//! Finding where a damaged file goes on.
//!
//! A checksum does not show that a block is the file's own: a backup may hold other `.lzo` files,
//! whose blocks lie unchanged inside its stored ones. As in the search for a part, a place is trusted
//! only if the chain of headers from it outlasts any block that could enclose it, or ends with the
//! file. That search needs sound bytes before its cut and a known format. Here there are neither.

use std::collections::HashSet;

use lzofs_codec::Codec;

use super::gap;
use crate::error::Result;
use crate::lzop::{END_MARKER, Header, MAGIC};
use crate::search::{MAX_BLOCK_LEN, decode, is_whole};
use crate::{Container, Format, Frame, Input, STANDARD_BLOCK, be_u32};

const CHUNK: usize = 256 << 10;
/// Room for the longest extra field. Only a place that has the magic is read so far.
const MAX_HEADER: usize = 2 << 20;
/// Where the magic has its zero byte. Every frame that is looked for starts with one.
const ZERO_IN_MAGIC: usize = 4;
/// The flags of the checksums that lzop writes: Adler-32 or CRC-32, and each with `-CC`.
const CHECKSUM_FLAGS: [u32; 4] = [0x1, 0x100, 0x3, 0x300];
const FILTERS: std::ops::RangeInclusive<u32> = 0..=16;
/// A tape or `dd` pads a file with zeros to a multiple of this.
const SECTOR: u64 = 512;
/// Keeps a hole in a file of mostly zeros from being guessed at hundreds of times its size.
const MAX_GUESSED_RATIO: f64 = 16.0;

/// The sizes of the blocks so far.
#[derive(Clone, Default)]
pub struct Sizes {
    /// Decompressed, of the member's latest block.
    pub latest: Option<usize>,
    largest: usize,
    /// What the latest block takes in the file.
    pub latest_in_file: Option<usize>,
    /// Whether a member has had a longer block after a shorter one, which lzop never writes.
    are_uneven: bool,
    in_file: u64,
    content: u64,
}

impl Sizes {
    pub fn note(&mut self, frame: Frame) {
        let len = frame.decoded_len;
        self.are_uneven |= self.latest.is_some_and(|latest| latest < len);
        (self.latest, self.largest) = (Some(len), self.largest.max(len));
        self.latest_in_file = Some(frame.total_len());
        self.in_file += frame.total_len() as u64;
        self.content += len as u64;
    }

    pub fn usual(&self) -> usize {
        match self.largest {
            0 => STANDARD_BLOCK,
            largest => largest,
        }
    }

    /// Whether a block that is not its member's last is unlikely to have this length.
    pub fn rules_out(&self, len: usize) -> bool {
        !self.are_uneven && self.latest.is_some_and(|latest| latest != len)
    }

    /// The length of every block but a member's last, as far as the blocks so far suggest one.
    pub fn even_len(&self) -> Option<usize> {
        (!self.are_uneven && !self.rules_out(self.usual())).then(|| self.usual())
    }

    /// What `skipped` bytes of the file may have held, in whole blocks.
    pub fn guess_content(&self, skipped: u64) -> u64 {
        if self.content == 0 {
            return 0;
        }
        let ratio = (self.content as f64 / self.in_file as f64).min(MAX_GUESSED_RATIO);
        let blocks = (skipped as f64 * ratio / self.usual() as f64).round() as u64;
        blocks.max(1) * self.usual() as u64
    }
}

/// What lies where a block is due.
pub enum Link {
    /// All of its bytes are there.
    Block(Frame),
    /// With the offset of its first block.
    Member(Format, u64),
    End,
    Broken,
}

/// `format` is `None` at the top of a file.
pub fn link_at(input: &mut impl Input, offset: u64, format: Option<Format>) -> Result<Link> {
    let head = input.peek(offset, 8)?;
    let Some(format) = format else {
        return match head.is_empty() {
            true => Ok(Link::End),
            false => member_at(input, offset),
        };
    };
    if head == END_MARKER || head.is_empty() && format.container() == Container::Hadoop {
        return Ok(Link::End);
    }
    if head.starts_with(&END_MARKER) {
        return member_at(input, offset + END_MARKER.len() as u64);
    }
    Ok(match Frame::parse(format, head) {
        Ok(frame) if input.reaches(offset + frame.total_len() as u64)? => Link::Block(frame),
        _ => Link::Broken,
    })
}

fn member_at(input: &mut impl Input, offset: u64) -> Result<Link> {
    if input.peek(offset, MAGIC.len())? != MAGIC {
        return Ok(Link::Broken);
    }
    Ok(match Header::parse(input.peek(offset, MAX_HEADER)?) {
        Ok(header) => Link::Member(header.format, offset + header.len as u64),
        _ => Link::Broken,
    })
}

/// Whether the chain of headers from `start` is the file's own.
pub fn leads_on(input: &mut impl Input, start: u64, format: Format, sizes: &Sizes) -> Result<bool> {
    follow(input, start, format, sizes, |_| true)
}

/// The same, unless it comes to an offset that `visit` has had before.
fn follow(
    input: &mut impl Input,
    start: u64,
    mut format: Format,
    sizes: &Sizes,
    mut visit: impl FnMut(u64) -> bool,
) -> Result<bool> {
    let past_any_block = start + sizes.largest.max(STANDARD_BLOCK) as u64;
    let (mut offset, mut latest) = (start, usize::MAX);
    while visit(offset) {
        match link_at(input, offset, Some(format))? {
            Link::End => return Ok(true),
            Link::Broken => return is_padded_end(input, offset),
            Link::Member(next, first_block) => {
                (format, offset, latest) = (next, first_block, usize::MAX);
            }
            Link::Block(frame) => {
                // Small nested blocks that end just where the block around them does.
                let has_joined =
                    frame.decoded_len > latest && format.has_checksums() && !sizes.are_uneven;
                if has_joined || !is_whole(frame, input.peek(offset, frame.total_len())?) {
                    return Ok(false);
                }
                if offset >= past_any_block {
                    return Ok(true);
                }
                (offset, latest) = (offset + frame.total_len() as u64, frame.decoded_len);
            }
        }
    }
    Ok(false)
}

fn is_padded_end(input: &mut impl Input, offset: u64) -> Result<bool> {
    if input.peek(offset, END_MARKER.len())? != END_MARKER {
        return Ok(false);
    }
    let rest = input.peek(offset, CHUNK)?;
    let is_padded = rest.len() < CHUNK && (offset + rest.len() as u64).is_multiple_of(SECTOR);
    Ok(is_padded && rest.iter().all(|&byte| byte == 0))
}

/// Where a search stopped.
pub struct Found {
    /// Of a header, a block or the end of the file.
    pub offset: u64,
    pub first_block: u64,
    /// `None` at the end of the file.
    pub format: Option<Format>,
    pub frame: Option<Frame>,
    /// Whether all that was passed over is zeros.
    pub only_zeros: bool,
}

/// The first place at or after `start` that can be trusted. `known` is the format before it.
/// The input keeps what was passed over, if that is little enough to count its blocks.
pub fn find(
    input: &mut impl Input,
    start: u64,
    known: Option<Format>,
    sizes: &Sizes,
) -> Result<Found> {
    let (mut at, mut only_zeros) = (start, true);
    let formats = formats_to_try(known);
    let max_len = sizes.largest.max(MAX_BLOCK_LEN);
    loop {
        if at - start > gap::MAX_COUNTED {
            input.release_before(at);
        }
        let bytes = input.peek(at, CHUNK + MAGIC.len())?;
        let len = bytes.len().min(CHUNK);
        let has_data = bytes.iter().fold(0, |any, byte| any | byte) != 0;
        only_zeros &= !has_data;
        let found = |offset, first_block, format, frame| Found {
            offset,
            first_block,
            format,
            frame,
            only_zeros,
        };
        if len == 0 {
            return Ok(found(at, at, None, None));
        }
        let mut places = match has_data {
            true => plausible_places(bytes, max_len),
            false => Vec::new(),
        };
        places.retain(|&place| place < len);
        let mut in_broken_chains = HashSet::new();
        for offset in places.into_iter().map(|place| at + place as u64) {
            if let Link::Member(format, first_block) = member_at(input, offset)? {
                if leads_on(input, first_block, format, sizes)? {
                    return Ok(found(offset, first_block, Some(format), None));
                }
                continue;
            }
            for (kind, &format) in formats.iter().enumerate() {
                let mut chain = Vec::new();
                let visit = |offset| {
                    chain.push((kind, offset));
                    !in_broken_chains.contains(&(kind, offset))
                };
                if !follow(input, offset, format, sizes, visit)? {
                    // A chain that was refused for its start may be sound from its last links on.
                    chain.truncate(chain.len().saturating_sub(2));
                    in_broken_chains.extend(chain);
                } else if let Some(frame) = sound_block(input, offset, format, known.is_none())? {
                    return Ok(found(offset, offset, Some(frame.format), Some(frame)));
                }
            }
        }
        at += len as u64;
    }
}

/// Where `bytes` have lzop's magic, or two numbers that could be the lengths of a block, in order.
fn plausible_places(bytes: &[u8], max_len: usize) -> Vec<usize> {
    let place_of = |zero: usize| {
        let magic = zero.checked_sub(ZERO_IN_MAGIC);
        if let Some(magic) = magic.filter(|&at| bytes[at..].starts_with(&MAGIC)) {
            return Some(magic);
        }
        let decoded = be_u32(bytes, zero)? as usize;
        let payload = be_u32(bytes, zero + 4)? as usize;
        let is_plausible = (1..=max_len).contains(&decoded)
            && (1..=*Codec::Lzo1x.stream_lens(decoded).end()).contains(&payload);
        is_plausible.then_some(zero)
    };
    memchr::memchr_iter(0, bytes).filter_map(place_of).collect()
}

/// The header that said which checksums there are may be among what was lost.
fn formats_to_try(known: Option<Format>) -> Vec<Format> {
    let checked = CHECKSUM_FLAGS.map(|flags| Format::new(flags, 0));
    // A block with a wrong checksum must not get in as a block that has none.
    let unchecked = [Format::new(0, 0), Some(Format::hadoop(Codec::Lzo1x))];
    let unchecked = unchecked.into_iter().filter(|_| known.is_none());
    let others = checked.into_iter().chain(unchecked);
    let others = others.filter(|format| *format != known);
    known.into_iter().chain(others.flatten()).collect()
}

/// With `tries_filters`, the checksum also has to reveal the member's filter.
fn sound_block(
    input: &mut impl Input,
    offset: u64,
    format: Format,
    tries_filters: bool,
) -> Result<Option<Frame>> {
    let Link::Block(frame) = link_at(input, offset, Some(format))? else {
        return Ok(None);
    };
    let bytes = input.peek(offset, frame.total_len())?;
    let filters = (FILTERS.skip(1)).filter(|_| tries_filters && format.has_checksums());
    let filtered = filters.filter_map(|filter| Format::new(format.flags(), filter));
    let mut frames =
        (std::iter::once(format).chain(filtered)).map(|format| Frame { format, ..frame });
    Ok(frames.find(|&frame| decode(frame, bytes).is_some()))
}
