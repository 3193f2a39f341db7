//! Finding the ends of records, going only forward so that no block is decoded twice.

use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use crate::container::lzop::Damage;
use crate::read::{Decoded, Engine, Pace, ReadError, Source};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Start,
    Plain,
    Quoted,
    /// After a quote in a quoted field: its end, or the first of a doubled pair.
    AfterQuote,
}

/// RFC 4180 quoting, followed across blocks.
struct Quoting {
    quote: u8,
    delimiter: u8,
    field: Field,
    opened_at: u64,
}

impl Quoting {
    fn step(&mut self, byte: u8, position: u64) {
        self.field = match (self.field, byte == self.quote) {
            (Field::Start, true) => {
                self.opened_at = position;
                Field::Quoted
            }
            (Field::Quoted, true) => Field::AfterQuote,
            (Field::Quoted, false) | (Field::AfterQuote, true) => Field::Quoted,
            _ if byte == self.delimiter || b",;\t|".contains(&byte) => Field::Start,
            _ => Field::Plain,
        };
    }

    /// Of the bytes between two quotes, only the last one matters.
    fn skip(&mut self, bytes: &[u8], start: u64) {
        let mut unseen = 0;
        for at in memchr_iter(self.quote, bytes).chain([bytes.len()]) {
            if at > unseen {
                self.step(bytes[at - 1], start + at as u64 - 1);
            }
            if at < bytes.len() {
                self.step(self.quote, start + at as u64);
            }
            unseen = at + 1;
        }
    }

    /// Consumes `bytes` up to the first delimiter outside quotes, and returns its index.
    fn find_delimiter(&mut self, bytes: &[u8], start: u64) -> Option<usize> {
        let mut unseen = 0;
        for at in memchr_iter(self.delimiter, bytes) {
            self.skip(&bytes[unseen..=at], start + unseen as u64);
            unseen = at + 1;
            if self.field != Field::Quoted {
                return Some(at);
            }
        }
        self.skip(&bytes[unseen..], start + unseen as u64);
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    At(u64),
    /// Somewhere in or after the unreadable byte at this position.
    Lost(u64),
}

pub struct Records<'a> {
    engine: &'a Arc<Engine>,
    source: &'a Arc<Source>,
    pace: Pace,
    delimiter: u8,
    quoting: Option<Quoting>,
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
        source: &'a Arc<Source>,
        delimiter: u8,
        quote: Option<u8>,
    ) -> Self {
        Self {
            engine,
            source,
            pace: match quote {
                Some(_) => Pace::sequential(source.content.size()),
                None => Pace::random(),
            },
            delimiter,
            quoting: quote.map(|quote| Quoting {
                quote,
                delimiter,
                field: Field::Start,
                opened_at: 0,
            }),
            position: 0,
            block: None,
            lost_at: None,
            damage: None,
        }
    }

    /// The first bytes of the content, as far as its first block has them.
    pub fn head(&mut self) -> Result<&[u8], ReadError> {
        match self.load() {
            Ok(_) | Err(ReadError::Damaged(_)) => Ok(self.block.as_ref().map_or(&[], |b| &b.1)),
            Err(error) => Err(error),
        }
    }

    /// Just after the first delimiter at or after `from`, or the end of the content.
    pub fn boundary_from(&mut self, from: u64) -> Result<Boundary, ReadError> {
        if self.quoting.is_none() {
            self.position = self.position.max(from);
        }
        while self.lost_at != Some(self.position) {
            let start = match self.load() {
                Ok(Some(start)) => start,
                Ok(None) => return Ok(Boundary::At(self.position)),
                Err(ReadError::Damaged(damage)) => {
                    self.damage.get_or_insert(damage);
                    break;
                }
                Err(error) => return Err(error),
            };
            let block = self.block.as_ref().map_or(&[][..], |block| &block.1);
            let bytes = &block[(self.position - start) as usize..];
            let found = match &mut self.quoting {
                None => memchr(self.delimiter, bytes),
                Some(quoting) => {
                    // A quote right after a byte-order mark opens the first field.
                    let has_mark = self.position == 0 && bytes.starts_with(BYTE_ORDER_MARK);
                    let mark = if has_mark { BYTE_ORDER_MARK.len() } else { 0 };
                    let early = from.saturating_sub(self.position).min(bytes.len() as u64);
                    let early = mark.max(early as usize);
                    quoting.skip(&bytes[mark..early], self.position + mark as u64);
                    let found =
                        quoting.find_delimiter(&bytes[early..], self.position + early as u64);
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
    pub fn unclosed_quote(&mut self) -> Result<Option<u64>, ReadError> {
        if self.quoting.is_none() || matches!(self.boundary_from(u64::MAX)?, Boundary::Lost(_)) {
            return Ok(None);
        }
        let open = self.quoting.as_ref().filter(|q| q.field == Field::Quoted);
        Ok(open.map(|quoting| quoting.opened_at))
    }

    /// Holds the block with the current position and returns its start; `None` at a clean end.
    fn load(&mut self) -> Result<Option<u64>, ReadError> {
        let content = &self.source.content;
        let Some(index) = content.block_at(self.position)? else {
            return Ok(None);
        };
        // The old block goes first: no thread may hold one while it waits for memory.
        self.block.take_if(|block| block.0 != index);
        if self.block.is_none() {
            self.block = Some((index, self.engine.block(self.source, &self.pace, index)?));
        }
        Ok(Some(content.table.block(index).start))
    }
}
