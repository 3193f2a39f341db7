//! Finding the ends of records, going only forward so that no block is decoded twice.

use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Result};
use memchr::memchr;

use super::SplitRules;
use super::dialect::Dialect;
use crate::read::{Decoded, Engine, IndexedFile, ReadPattern};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    At(u64),
    /// Somewhere in or after the unreadable byte at this position.
    Lost(u64),
}

pub struct Records<'a> {
    engine: &'a Arc<Engine>,
    file: &'a Arc<IndexedFile>,
    pattern: ReadPattern,
    delimiter: u8,
    dialect: Option<Dialect>,
    /// The first byte not yet looked at.
    position: u64,
    block: Option<(usize, Decoded)>,
    lost_at: Option<u64>,
    /// The first damage met.
    pub damage: Option<Damage>,
}

impl<'a> Records<'a> {
    pub fn new(
        engine: &'a Arc<Engine>,
        file: &'a Arc<IndexedFile>,
        delimiter: u8,
        rules: SplitRules,
    ) -> Self {
        let dialect = Dialect::new(rules, delimiter);
        Self {
            engine,
            file,
            pattern: match dialect {
                Some(_) => ReadPattern::sequential(file.layout.size()),
                None => ReadPattern::random(),
            },
            delimiter,
            dialect,
            position: 0,
            block: None,
            lost_at: None,
            damage: None,
        }
    }

    /// The first bytes of the content, as far as its first block has them.
    pub fn head(&mut self) -> Result<&[u8]> {
        match self.load() {
            Ok(_) | Err(Error::Damaged(_)) => Ok(self.block.as_ref().map_or(&[], |b| &b.1)),
            Err(error) => Err(error),
        }
    }

    /// Just after the first delimiter at or after `from`, or the end of the content.
    pub fn boundary_from(&mut self, from: u64) -> Result<Boundary> {
        if self.dialect.is_none() {
            self.position = self.position.max(from);
        }
        while self.lost_at != Some(self.position) {
            let start = match self.load() {
                Ok(Some(start)) => start,
                Ok(None) => return Ok(Boundary::At(self.position)),
                Err(Error::Damaged(damage)) => {
                    self.damage.get_or_insert(damage);
                    break;
                }
                Err(error) => return Err(error),
            };
            let block = self.block.as_ref().map_or(&[][..], |block| &block.1);
            let bytes = &block[(self.position - start) as usize..];
            let found = match &mut self.dialect {
                None => memchr(self.delimiter, bytes),
                Some(dialect) => {
                    // A quote right after a byte-order mark opens the first field.
                    let has_mark = self.position == 0 && bytes.starts_with(BYTE_ORDER_MARK);
                    let mark = if has_mark { BYTE_ORDER_MARK.len() } else { 0 };
                    let early = from.saturating_sub(self.position).min(bytes.len() as u64);
                    let early = mark.max(early as usize);
                    dialect.skip(&bytes[mark..early], self.position + mark as u64);
                    let found =
                        dialect.find_delimiter(&bytes[early..], self.position + early as u64);
                    found.map(|at| early + at)
                }
            };
            self.position += found.map_or(bytes.len(), |at| at + 1) as u64;
            if found.is_some() {
                return Ok(Boundary::At(self.position));
            }
        }
        self.lost_at = Some(self.position);
        Ok(Boundary::Lost(self.position))
    }

    /// Reads to the end, and returns where a quoted field opened if it is still open there.
    pub fn unclosed_quote(&mut self) -> Result<Option<u64>> {
        if self.dialect.is_none() || matches!(self.boundary_from(u64::MAX)?, Boundary::Lost(_)) {
            return Ok(None);
        }
        Ok(self.dialect.as_ref().and_then(Dialect::open_quote))
    }

    /// Holds the block with the current position and returns its start; `None` at a clean end.
    fn load(&mut self) -> Result<Option<u64>> {
        let layout = &self.file.layout;
        let Some(index) = layout.block_at(self.position)? else {
            return Ok(None);
        };
        // The old block goes first: no thread may hold one while it waits for memory.
        self.block.take_if(|block| block.0 != index);
        if self.block.is_none() {
            self.block = Some((index, self.engine.block(self.file, &self.pattern, index)?));
        }
        Ok(Some(layout.map.block(index).start))
    }
}
