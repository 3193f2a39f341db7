//! Content as a row of characters of one byte each, whatever its blocks and its encoding.
//!
//! Only delimiters, quotes, separators and escapes matter to a boundary, and each is one byte. So
//! UTF-16 and UTF-32 are narrowed to a byte for each code unit, and one set of rules serves them all.

use std::ops::Range;

use lzofs_format::error::{Damage, Error};
use memchr::{memchr2, memrchr};

use super::SplitRules;

/// How many code units are narrowed at a time.
const NARROWED: u64 = 16 << 10;

/// Why a byte of content cannot be had.
pub enum Unseen {
    /// The byte at this position is damaged.
    Lost(u64, Damage),
    /// It lies outside the bytes that a search has read.
    OutOfSight,
    Failed(Error),
}

pub type Seen<T> = Result<T, Unseen>;

/// The decoded blocks that can be looked at.
pub trait Sight {
    /// The block that holds `position`, with the position of its first byte; `None` past the end.
    fn block_at(&mut self, position: u64) -> Seen<Option<(u64, &[u8])>>;

    /// Fewer than `range` only at the end.
    fn bytes(&mut self, range: Range<u64>) -> Seen<Vec<u8>> {
        let mut bytes = Vec::new();
        for position in range {
            let block = self.block_at(position)?;
            bytes.extend(block.map(|(start, block)| block[(position - start) as usize]));
        }
        Ok(bytes)
    }
}

/// The size and byte order of a code unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    pub width: u64,
    is_big_endian: bool,
}

impl Encoding {
    pub const BYTES: Self = Self {
        width: 1,
        is_big_endian: false,
    };
    pub const LONGEST_MARK: usize = 4;

    /// By the byte-order mark that content starts with.
    pub fn of(head: &[u8]) -> Self {
        let (width, is_big_endian) = match head {
            [0xff, 0xfe, 0, 0, ..] => (4, false),
            [0, 0, 0xfe, 0xff, ..] => (4, true),
            [0xff, 0xfe, ..] => (2, false),
            [0xfe, 0xff, ..] => (2, true),
            _ => return Self::BYTES,
        };
        Self {
            width,
            is_big_endian,
        }
    }

    /// `None` for a unit that is above 255, or not whole.
    fn narrow(self, unit: &[u8]) -> Option<u8> {
        let (low, high) = match self.is_big_endian {
            true => unit.split_last()?,
            false => unit.split_first()?,
        };
        (unit.len() as u64 == self.width && high.iter().all(|&byte| byte == 0)).then_some(*low)
    }
}

/// Positions count code units.
pub struct Text<S> {
    pub sight: S,
    pub encoding: Encoding,
    /// Stands for every unit above 255, and means nothing under the rules.
    filler: u8,
    narrowed: (u64, Vec<u8>),
}

impl<S: Sight> Text<S> {
    pub fn new(sight: S, encoding: Encoding, rules: SplitRules) -> Self {
        Self {
            sight,
            encoding,
            filler: (b'a'..=b'z')
                .find(|&byte| !rules.names(byte))
                .unwrap_or(b'z'),
            narrowed: Default::default(),
        }
    }

    /// Some characters that include the one `at`, with the position of the first; `None` past the end.
    pub fn around(&mut self, at: u64) -> Seen<Option<(u64, &[u8])>> {
        let (encoding, filler, width) = (self.encoding, self.filler, self.encoding.width);
        if width == 1 {
            return self.sight.block_at(at);
        }
        if !(self.narrowed.0..self.narrowed.0 + self.narrowed.1.len() as u64).contains(&at) {
            let narrow = |unit: &[u8]| encoding.narrow(unit).unwrap_or(filler);
            let Some((start, block)) = self.sight.block_at(at * width)? else {
                return Ok(None);
            };
            let page = at - at % NARROWED;
            let first = start.div_ceil(width).max(page);
            let end = ((start + block.len() as u64) / width).min(page + NARROWED);
            self.narrowed = if at < end {
                let units =
                    &block[(first * width - start) as usize..(end * width - start) as usize];
                (first, units.chunks(width as usize).map(narrow).collect())
            } else {
                // The block ends inside this unit.
                (
                    at,
                    vec![narrow(&self.sight.bytes(at * width..(at + 1) * width)?)],
                )
            };
        }
        Ok(Some((self.narrowed.0, &self.narrowed.1)))
    }

    pub fn at(&mut self, at: u64) -> Seen<Option<u8>> {
        Ok(self
            .around(at)?
            .map(|(start, text)| text[(at - start) as usize]))
    }

    /// The first of either character in `range`, and where it is.
    pub fn find(&mut self, either: [u8; 2], mut range: Range<u64>) -> Seen<Option<(u64, u8)>> {
        while !range.is_empty()
            && let Some((start, text)) = self.around(range.start)?
        {
            let end = range.end.min(start + text.len() as u64);
            let text = &text[(range.start - start) as usize..(end - start) as usize];
            if let Some(at) = memchr2(either[0], either[1], text) {
                return Ok(Some((range.start + at as u64, text[at])));
            }
            range.start = end;
        }
        Ok(None)
    }

    /// Where the last `character` in `range` is. The range must not pass the end.
    pub fn rfind(&mut self, character: u8, mut range: Range<u64>) -> Seen<Option<u64>> {
        while !range.is_empty()
            && let Some((start, text)) = self.around(range.end - 1)?
        {
            let first = range.start.max(start);
            let text = &text[(first - start) as usize..(range.end - start) as usize];
            if let Some(at) = memrchr(character, text) {
                return Ok(Some(first + at as u64));
            }
            range.end = first;
        }
        Ok(None)
    }
}
