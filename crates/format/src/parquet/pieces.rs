//! A file as the pieces that its footer points to, in the order in which they lie.

use std::io::{self, Read};
use std::ops::Range;

use super::page::{self, Compress};
use super::{LZO, MAGIC, chunk, column, corrupt, file, malformed_footer, row_group};
use crate::error::{Error, Result};
use crate::thrift::Struct;

/// Of a page, stored or decoded, and of an index or a filter.
const MAX_PIECE: u64 = 256 << 20;
/// A page's header holds two of its values, as statistics.
const HEADER_LENS: [u64; 5] = [256, 4 << 10, 64 << 10, 1 << 20, 16 << 20];
/// In a Bloom filter's header.
const BITSET_LEN: i16 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    LzoPage,
    OtherPage,
    OffsetIndex,
    BloomFilter,
    /// It holds no offsets.
    Plain,
}

pub struct Piece {
    pub(super) kind: Kind,
    /// In the old file.
    pub(super) place: Range<u64>,
    pub(super) bytes: Vec<u8>,
    decoded_len: usize,
    /// How much longer its header has become.
    pub(super) header_growth: i64,
    header_len: usize,
}

impl Piece {
    pub fn decoded_len(&self) -> usize {
        self.decoded_len.max(self.bytes.len())
    }

    /// `compress` must give a frame of zstd. Only a page of LZO changes.
    pub fn with_zstd(mut self, compress: Compress) -> Result<Self> {
        if self.kind == Kind::LzoPage
            && let Some((bytes, header_len)) =
                page::recompressed(&self.bytes, self.place.start, self.decoded_len, compress)?
        {
            (self.bytes, self.header_growth) = (bytes, header_len as i64 - self.header_len as i64);
        }
        Ok(self)
    }
}

/// Where a column's pages lie.
pub(super) fn pages_of(column: &Struct<'_>) -> Option<Range<u64>> {
    let first_pages =
        [column::DICTIONARY_PAGE, column::DATA_PAGE].map(|field| column.offset(field));
    // Some writers give 0 for a page that is not there.
    let start = first_pages.into_iter().flatten().filter(|&at| at > 0).min();
    let len = column.offset(column::STORED_LEN)?;
    let start = start.or((len == 0).then_some(0))?;
    Some(start..start.checked_add(len)?)
}

/// What the footer points to. A Bloom filter's end is known only from its header.
fn regions(footer: &Struct<'_>) -> Option<Vec<(Range<u64>, Kind)>> {
    let mut regions = vec![(0..MAGIC.len() as u64, Kind::Plain)];
    for group in footer.children(file::ROW_GROUPS)? {
        for chunk in group?.children(row_group::CHUNKS)? {
            let chunk = chunk.filter(|chunk| !chunk.has(chunk::OTHER_FILE))?;
            let column = chunk.child(chunk::COLUMN)?;
            let is_lzo = column.integer(column::CODEC)? == LZO;
            let kind = if is_lzo {
                Kind::LzoPage
            } else {
                Kind::OtherPage
            };
            regions.push((pages_of(&column)?, kind));
            for (start, len, kind) in [
                (
                    chunk::OFFSET_INDEX,
                    chunk::OFFSET_INDEX_LEN,
                    Kind::OffsetIndex,
                ),
                (chunk::COLUMN_INDEX, chunk::COLUMN_INDEX_LEN, Kind::Plain),
            ] {
                if let Some(start) = chunk.offset(start) {
                    regions.push((start..start + u64::from(chunk.length(len)?), kind));
                }
            }
            let filter = column.offset(column::BLOOM_FILTER);
            regions.extend(filter.map(|start| (start..start + 1, Kind::BloomFilter)));
        }
    }
    regions.retain(|(range, _)| !range.is_empty());
    regions.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    Some(regions)
}

pub struct Pieces<R> {
    file: R,
    /// Those that are left, the next one last.
    regions: Vec<(Range<u64>, Kind)>,
    /// Bytes that have been read. All but the `passed` first ones are still to come.
    ahead: Vec<u8>,
    passed: usize,
    /// In the file, of the next byte to come.
    position: u64,
    footer_start: u64,
}

impl<R: Read> Pieces<R> {
    /// `footer` is without its length and magic, and `file` gives all `size` bytes from the start.
    pub fn new(mut footer: &[u8], size: u64, file: R) -> Result<Self> {
        let footer_start = size.saturating_sub(footer.len() as u64 + 8);
        let footer = Struct::parse(&mut footer).ok_or_else(malformed_footer)?;
        if footer.has(file::ENCRYPTION) {
            return Err(Error::failed("it is encrypted"));
        }
        Ok(Self {
            file,
            regions: regions(&footer).ok_or_else(malformed_footer)?,
            ahead: Vec::new(),
            passed: 0,
            position: 0,
            footer_start,
        })
    }

    /// The next `len` bytes, or fewer at the end of the file.
    fn peek(&mut self, len: u64) -> Result<&[u8]> {
        if self.ahead.len() - self.passed < len as usize {
            self.ahead.drain(..std::mem::take(&mut self.passed));
            let mut lacking = (&mut self.file).take(len - self.ahead.len() as u64);
            lacking.read_to_end(&mut self.ahead)?;
        }
        let held = &self.ahead[self.passed..];
        Ok(&held[..held.len().min(len as usize)])
    }

    fn skip_to(&mut self, offset: u64) -> Result<()> {
        let overlap = || corrupt(offset, "two parts of the Parquet file overlap");
        let gap = offset.checked_sub(self.position).ok_or_else(overlap)?;
        let held = (self.ahead.len() - self.passed).min(gap as usize);
        self.passed += held;
        io::copy(
            &mut (&mut self.file).take(gap - held as u64),
            &mut io::sink(),
        )?;
        self.position = offset;
        Ok(())
    }

    /// The length of the header that comes next, and the two lengths that it gives in `fields`.
    fn header(&mut self, fields: [i16; 2]) -> Result<[u64; 3]> {
        for most in HEADER_LENS {
            let bytes = self.peek(most)?;
            let mut rest = bytes;
            if let Some(header) = Struct::parse(&mut rest)
                && let [Some(stored), Some(decoded)] = fields.map(|field| header.length(field))
            {
                return Ok([
                    (bytes.len() - rest.len()) as u64,
                    stored.into(),
                    decoded.into(),
                ]);
            }
        }
        Err(corrupt(self.position, "a page's header is malformed"))
    }

    pub fn read(&mut self) -> Result<Option<Piece>> {
        let Some((region, kind)) = self.regions.pop() else {
            return Ok(None);
        };
        self.skip_to(region.start)?;
        let [header_len, body_len, decoded_len] = match kind {
            Kind::LzoPage | Kind::OtherPage => {
                self.header([page::STORED_LEN, page::DECODED_LEN])?
            }
            Kind::BloomFilter => self.header([BITSET_LEN; 2])?,
            Kind::OffsetIndex | Kind::Plain => [0, region.end - region.start, 0],
        };
        let (start, len) = (region.start, header_len + body_len);
        let end = start + len;
        if end > self.footer_start || end > region.end && kind != Kind::BloomFilter {
            return Err(corrupt(
                start,
                "a page or an index passes the end that the footer gives it",
            ));
        } else if len.max(decoded_len) > MAX_PIECE {
            return Err(Error::failed(
                "a page or an index is past the limit of 256 MiB",
            ));
        }
        let bytes = self.peek(len)?.to_vec();
        if (bytes.len() as u64) < len {
            return Err(Error::Changed);
        }
        self.skip_to(end)?;
        self.regions
            .extend((end < region.end).then_some((end..region.end, kind)));
        Ok(Some(Piece {
            kind,
            place: start..end,
            bytes,
            decoded_len: decoded_len as usize,
            header_growth: 0,
            header_len: header_len as usize,
        }))
    }
}
