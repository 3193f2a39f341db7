//! RFC 4180 quoting and an escape character, followed across blocks.

use memchr::{memchr_iter, memchr2_iter};

use super::SplitRules;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Start,
    Plain,
    Quoted,
    /// After a quote in a quoted field: its end, or the first of a doubled pair.
    AfterQuote,
}

pub struct Dialect {
    rules: SplitRules,
    delimiter: u8,
    /// The quote and the escape, or one of them twice.
    special: [u8; 2],
    field: Field,
    is_escaped: bool,
    opened_at: u64,
}

impl Dialect {
    /// `None` if every delimiter ends a record.
    pub fn new(rules: SplitRules, delimiter: u8) -> Option<Self> {
        let quote = rules.quote.followed();
        Some(Self {
            rules,
            delimiter,
            special: [quote.or(rules.escape)?, rules.escape.or(quote)?],
            field: Field::Start,
            is_escaped: false,
            opened_at: 0,
        })
    }

    /// Where the quoted field opened that is still open.
    pub fn open_quote(&self) -> Option<u64> {
        (self.field == Field::Quoted).then_some(self.opened_at)
    }

    fn step(&mut self, byte: u8, position: u64) {
        let may_escape = self.field == Field::Quoted || !self.rules.escapes_only_in_quotes;
        let is_literal = self.is_escaped || may_escape && Some(byte) == self.rules.escape;
        self.is_escaped ^= is_literal;
        self.field = match (
            self.field,
            !is_literal && Some(byte) == self.rules.quote.followed(),
        ) {
            (Field::Start, true) => {
                self.opened_at = position;
                Field::Quoted
            }
            (Field::Quoted, true) => Field::AfterQuote,
            (Field::Quoted, false) | (Field::AfterQuote, true) => Field::Quoted,
            _ if !is_literal && self.ends_a_field(byte) => Field::Start,
            _ => Field::Plain,
        };
    }

    fn ends_a_field(&self, byte: u8) -> bool {
        byte == self.delimiter || self.rules.separates_fields(byte)
    }

    /// Of the bytes between two special ones, only the last one matters.
    pub fn skip(&mut self, bytes: &[u8], start: u64) {
        let mut unseen = 0;
        for at in memchr2_iter(self.special[0], self.special[1], bytes).chain([bytes.len()]) {
            if at > unseen {
                self.is_escaped &= at == unseen + 1;
                self.step(bytes[at - 1], start + at as u64 - 1);
            }
            if at < bytes.len() {
                self.step(bytes[at], start + at as u64);
            }
            unseen = at + 1;
        }
    }

    /// Consumes `bytes` up to the first delimiter that ends a record, and returns its index.
    pub fn find_delimiter(&mut self, bytes: &[u8], start: u64) -> Option<usize> {
        let mut unseen = 0;
        for at in memchr_iter(self.delimiter, bytes) {
            self.skip(&bytes[unseen..=at], start + unseen as u64);
            unseen = at + 1;
            if self.field == Field::Start {
                return Some(at);
            }
        }
        self.skip(&bytes[unseen..], start + unseen as u64);
        None
    }
}
