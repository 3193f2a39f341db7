//! Where each piece lands in the new file, and the offsets and lengths that follow from that.

use std::collections::BTreeMap;

use super::pieces::{Kind, Piece, pages_of};
use super::{LZO, MAGIC, ZSTD, chunk, column, corrupt, file, malformed_footer, row_group};
use crate::error::Result;
use crate::thrift::Struct;

/// In an offset index, and in each of its pages.
const PAGES: i16 = 1;
const PAGE_OFFSET: i16 = 1;
const PAGE_LEN: i16 = 2;

struct Landing {
    offset: i64,
    len: i64,
    header_growth: i64,
}

#[derive(Default)]
pub struct Moves {
    /// By a piece's offset in the old file.
    landings: BTreeMap<u64, Landing>,
    end: i64,
}

/// Of some columns in the new file.
#[derive(Default)]
struct Extent {
    start: Option<i64>,
    len: i64,
    header_growth: i64,
}

impl Moves {
    /// Takes the pieces in order, and returns the bytes to write for each.
    pub fn place(&mut self, piece: Piece) -> Result<Vec<u8>> {
        let malformed = || corrupt(piece.place.start, "an offset index is malformed");
        let bytes = match piece.kind {
            Kind::OffsetIndex => self.offset_index(&piece.bytes).ok_or_else(malformed)?,
            _ => piece.bytes,
        };
        let landing = Landing {
            offset: self.end,
            len: bytes.len() as i64,
            header_growth: piece.header_growth,
        };
        self.end += landing.len;
        self.landings.insert(piece.place.start, landing);
        Ok(bytes)
    }

    /// Corrects the offset in a field, and the length in another, where they are given.
    fn follow(&self, holder: &mut Struct<'_>, offset: i16, len: Option<i16>) -> Option<()> {
        if let Some(old) = holder.offset(offset).filter(|&old| old > 0) {
            let landing = self.landings.get(&old)?;
            holder.set_integer(offset, landing.offset);
            len.into_iter()
                .for_each(|len| holder.set_integer(len, landing.len));
        }
        Some(())
    }

    fn offset_index(&self, mut bytes: &[u8]) -> Option<Vec<u8>> {
        let mut index = Struct::parse(&mut bytes)?;
        index.edit_children(PAGES, |page| self.follow(page, PAGE_OFFSET, Some(PAGE_LEN)))?;
        Some(index.to_bytes())
    }

    /// All that follows the last piece, and the file's rows.
    pub fn ending(&self, footer: &[u8]) -> Result<(Vec<u8>, u64)> {
        let (mut ending, rows) = self.footer(footer).ok_or_else(malformed_footer)?;
        ending.extend((ending.len() as u32).to_le_bytes());
        ending.extend(MAGIC);
        Ok((ending, rows))
    }

    fn footer(&self, mut footer: &[u8]) -> Option<(Vec<u8>, u64)> {
        let mut footer = Struct::parse(&mut footer)?;
        footer.edit_children(file::ROW_GROUPS, |group| {
            let mut all = Extent::default();
            group.edit_children(row_group::CHUNKS, |chunk| {
                let one = self.chunk(chunk)?;
                all.start = all.start.into_iter().chain(one.start).min();
                all.len += one.len;
                all.header_growth += one.header_growth;
                Some(())
            })?;
            group.set_integer(row_group::OFFSET, all.start.unwrap_or(0));
            group.set_integer(row_group::STORED_LEN, all.len);
            grow(group, row_group::DECODED_LEN, all.header_growth)
        })?;
        Some((footer.to_bytes(), footer.offset(file::ROWS)?))
    }

    fn chunk(&self, chunk: &mut Struct<'_>) -> Option<Extent> {
        let mut extent = Extent::default();
        chunk.edit_child(chunk::COLUMN, |column| {
            for (_, page) in self.landings.range(pages_of(column)?) {
                extent.start.get_or_insert(page.offset);
                extent.len += page.len;
                extent.header_growth += page.header_growth;
            }
            if column.integer(column::CODEC)? == LZO {
                column.set_integer(column::CODEC, ZSTD);
            }
            column.set_integer(column::STORED_LEN, extent.len);
            let pages = [
                column::DATA_PAGE,
                column::INDEX_PAGE,
                column::DICTIONARY_PAGE,
            ];
            for field in pages.into_iter().filter(|_| extent.len > 0) {
                self.follow(column, field, None)?;
            }
            self.follow(column, column::BLOOM_FILTER, None)?;
            // The decoded length counts the pages' headers too.
            grow(column, column::DECODED_LEN, extent.header_growth)
        })?;
        // Writers disagree on what this points to, and readers ignore it.
        if self.follow(chunk, chunk::OFFSET, None).is_none() {
            chunk.set_integer(chunk::OFFSET, 0);
        }
        self.follow(chunk, chunk::OFFSET_INDEX, Some(chunk::OFFSET_INDEX_LEN))?;
        self.follow(chunk, chunk::COLUMN_INDEX, None)?;
        Some(extent)
    }
}

fn grow(holder: &mut Struct<'_>, field: i16, by: i64) -> Option<()> {
    let grown = holder.integer(field)?.checked_add(by)?;
    holder.set_integer(field, grown);
    Some(())
}
