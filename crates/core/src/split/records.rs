//! Finding the ends of records, from the first to the last.

use memchr::memchr;

use super::dialect::Dialect;
use super::near_quotes::{NearQuotes, Reading};
use super::text::{Encoding, Seen, Sight, Text, Unseen};
use super::{Quote, SplitRules};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// Takes and gives positions in bytes. Its own count code units.
pub struct Records<S> {
    text: Text<S>,
    rules: SplitRules,
    delimiter: u8,
    dialect: Option<Dialect>,
    /// The first character not yet searched for a delimiter.
    position: u64,
    /// For each [`Reading`], the latest position that is known to lie in no quoted field.
    floors: [u64; 2],
}

impl<S: Sight> Records<S> {
    /// For a look into the middle of content that is known to be neither UTF-16 nor UTF-32.
    pub fn of_bytes(sight: S, delimiter: u8, rules: SplitRules) -> Self {
        Self {
            text: Text::new(sight, Encoding::BYTES, rules),
            rules,
            delimiter,
            dialect: Dialect::new(rules, delimiter),
            position: 0,
            floors: [0; 2],
        }
    }

    /// Goes by the content's byte-order mark.
    pub fn from_the_top(mut sight: S, delimiter: u8, rules: SplitRules) -> Seen<Self> {
        let head = match sight.bytes(0..Encoding::LONGEST_MARK as u64) {
            // The first part will fail over it, and the others may still be read.
            Err(Unseen::Lost(..)) => Vec::new(),
            head => head?,
        };
        let mut records = Self::of_bytes(sight, delimiter, rules);
        records.text.encoding = Encoding::of(&head);
        // A quote right after the mark opens the first field.
        if records.mark_len() > 0 {
            records.position = 1;
        } else if rules.quote != Quote::Ignored && head.starts_with(UTF8_MARK) {
            records.position = UTF8_MARK.len() as u64;
        }
        records.floors = [records.position; 2];
        Ok(records)
    }

    /// Of a byte-order mark without which a part could not be read.
    pub fn mark_len(&self) -> u64 {
        match self.text.encoding.width {
            1 => 0,
            width => width,
        }
    }

    pub fn into_sight(self) -> S {
        self.text.sight
    }

    /// The end of what every part repeats: that mark, and the header's lines.
    pub fn header_end(&mut self) -> Seen<u64> {
        let mut end = self.mark_len();
        for _ in 0..self.rules.header_lines {
            let start = end;
            // A header that ended later would repeat rows, so one reading has to decide.
            end = self.boundary_under(&[Reading::Doubled], start)?;
            if end == start {
                break;
            }
        }
        Ok(end)
    }

    /// Just after the first delimiter at or after `from` that ends a record, or else the end of the
    /// content, rounded up to a whole code unit.
    pub fn boundary_from(&mut self, from: u64) -> Seen<u64> {
        self.boundary_under(&[Reading::Doubled, Reading::Backslash], from)
    }

    fn boundary_under(&mut self, readings: &[Reading], from: u64) -> Seen<u64> {
        let mut from = from / self.text.encoding.width;
        while self.pass_delimiter(from)? && self.rules.quote == Quote::NearCuts {
            match self.end_of_field_around_delimiter(readings)? {
                Some(end) => from = end,
                None => break,
            }
        }
        Ok(self.position * self.text.encoding.width)
    }

    /// The end of the field that holds the delimiter just passed, if one does under any reading.
    fn end_of_field_around_delimiter(&mut self, readings: &[Reading]) -> Seen<Option<u64>> {
        for &reading in readings {
            let floor = &mut self.floors[reading as usize];
            let mut quotes = NearQuotes {
                reading,
                text: &mut self.text,
                rules: self.rules,
                floor: *floor,
            };
            let field_end = quotes.end_of_field_around(self.position - 1)?;
            *floor = field_end.unwrap_or(self.position);
            if field_end.is_some() {
                return Ok(field_end);
            }
        }
        Ok(None)
    }

    /// Moves past the first delimiter at or after `from` that the dialect lets count. Returns whether
    /// there was one.
    fn pass_delimiter(&mut self, from: u64) -> Seen<bool> {
        if self.dialect.is_none() {
            self.position = self.position.max(from);
        }
        while let Some((start, text)) = self.text.around(self.position)? {
            let text = &text[(self.position - start) as usize..];
            let found = match &mut self.dialect {
                None => memchr(self.delimiter, text),
                Some(dialect) => {
                    let early = from.saturating_sub(self.position).min(text.len() as u64);
                    let (skipped, rest) = text.split_at(early as usize);
                    dialect.skip(skipped, self.position);
                    let found = dialect.find_delimiter(rest, self.position + early);
                    found.map(|at| skipped.len() + at)
                }
            };
            self.position += found.map_or(text.len(), |at| at + 1) as u64;
            if found.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads to the end, and returns where a quoted field opened if it is still open there.
    pub fn unclosed_quote(&mut self) -> Seen<Option<u64>> {
        if self.dialect.is_some() {
            self.pass_delimiter(u64::MAX)?;
        }
        let opened_at = self.dialect.as_ref().and_then(Dialect::open_quote);
        Ok(opened_at.map(|at| at * self.text.encoding.width))
    }
}
