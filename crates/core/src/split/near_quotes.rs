//! Whether a delimiter lies inside a quoted CSV field, decided from the text near it.
//!
//! Nobody has said that the file is well-formed, so a quote opens a field only if it stands at the
//! start of one, and the field closes properly within 256 KiB: at its first quote that is not doubled,
//! right before a separator or the end of a line. Any other quote is a stray, and is plain text.
//!
//! Quotes inside a field come in pairs. So going back from the delimiter, only the nearest run of an
//! odd number of quotes can have opened a field around it. In most files there is no such run, or it
//! plainly opens none, and that settles it.
//!
//! A run that seems to open one may really be the end of an earlier field, as in `"a,",`. So the
//! same question is asked about that run, and so on, until a run lies in no field. That one does open
//! its field, the next one closes it, and so on in turn. The answer is therefore the one that a pass
//! from the top would give, for any reader who can see far enough. Only text in which every quote
//! could both open and close, such as fields that hold one line feed, makes the chain long.
//!
//! Spark writes `\"` where RFC 4180 doubles the quote, and the text seldom says which it is: `"a\",`
//! is a whole field to one and an open one to the other. So there are two [`Reading`]s, and a
//! delimiter ends a record only where both say so.

use super::rules::{QUOTE, SplitRules};
use super::text::{Seen, Sight, Text, Unseen};

/// With its two quotes.
const MAX_FIELD: u64 = (256 << 10) + 2;
const USUAL_ESCAPE: u8 = b'\\';

#[derive(Clone, Copy)]
pub enum Reading {
    /// Quotes are doubled, unless a field closes properly only with the backslash as its escape.
    Doubled,
    Backslash,
}

pub struct NearQuotes<'a, S> {
    pub reading: Reading,
    pub text: &'a mut Text<S>,
    pub rules: SplitRules,
    /// The start of a record, or the end of a quoted field. Nothing before it is looked at.
    pub floor: u64,
}

impl<S: Sight> NearQuotes<'_, S> {
    /// Just after the closing quote of the field that holds the delimiter `at`, if one does.
    pub fn end_of_field_around(&mut self, at: u64) -> Seen<Option<u64>> {
        match self.follow_chain(at) {
            // What came before does not matter if no field closes ahead.
            Err(Unseen::Lost(..) | Unseen::OutOfSight) if self.close(at, None)?.is_none() => {
                Ok(None)
            }
            end => end,
        }
    }

    fn follow_chain(&mut self, at: u64) -> Seen<Option<u64>> {
        let Some(mut field) = self.seeming_field_around(at)? else {
            return Ok(None);
        };
        let (end, mut is_real) = (field.1, true);
        while let Some(earlier) = self.seeming_field_around(field.0)? {
            (field, is_real) = (earlier, !is_real);
        }
        Ok(is_real.then_some(end))
    }

    /// The start and end of what is a field around `at`, unless its first quote lies in another.
    fn seeming_field_around(&mut self, at: u64) -> Seen<Option<(u64, u64)>> {
        let Some(open) = self.odd_run_before(at)? else {
            return Ok(None);
        };
        let separator = match self.before(open)? {
            None => None,
            Some(_) if self.is_escaped(open - 1)? => return Ok(None),
            Some(byte) if self.ends_a_line(byte) => None,
            Some(byte) if self.rules.separates_fields(byte) => Some(byte),
            Some(_) => return Ok(None),
        };
        let end = self.close(open, separator)?;
        Ok(end.filter(|&end| end > at).map(|end| (open, end)))
    }

    /// The start of the nearest such run of quotes. One after an escape may lie inside a field.
    fn odd_run_before(&mut self, at: u64) -> Seen<Option<u64>> {
        let escape = self.rules.escape.unwrap_or(USUAL_ESCAPE);
        let mut unseen = self.floor.max(at.saturating_sub(MAX_FIELD))..at;
        while let Some(last) = self.text.rfind(QUOTE, unseen.clone())? {
            let mut first = last;
            while self.before(first)? == Some(QUOTE) {
                first -= 1;
            }
            if (last - first).is_multiple_of(2) && self.before(first)? != Some(escape) {
                return Ok(Some(first));
            }
            unseen.end = first;
        }
        Ok(None)
    }

    /// The end of a field that opens at `open`, after `separator` if that is known.
    fn close(&mut self, open: u64, separator: Option<u8>) -> Seen<Option<u64>> {
        let first = match self.reading {
            Reading::Doubled => self.rules.escape,
            Reading::Backslash => self.rules.escape.or(Some(USUAL_ESCAPE)),
        };
        match self.close_with(open, separator, first)? {
            None if first.is_none() => self.close_with(open, separator, Some(USUAL_ESCAPE)),
            end => Ok(end),
        }
    }

    fn close_with(
        &mut self,
        open: u64,
        separator: Option<u8>,
        escape: Option<u8>,
    ) -> Seen<Option<u64>> {
        let (special, mut unseen) = ([QUOTE, escape.unwrap_or(QUOTE)], open + 1..open + MAX_FIELD);
        while let Some((at, found)) = self.text.find(special, unseen.clone())? {
            let next = self.text.at(at + 1)?;
            if found == QUOTE && next != Some(QUOTE) {
                let ends_the_field = |next| match separator {
                    _ if self.ends_a_line(next) => true,
                    Some(separator) => next == separator,
                    None => self.rules.separates_fields(next),
                };
                return Ok(next.is_none_or(ends_the_field).then_some(at + 1));
            }
            unseen.start = at + 2;
        }
        Ok(None)
    }

    fn before(&mut self, at: u64) -> Seen<Option<u8>> {
        match at > self.floor {
            true => self.text.at(at - 1),
            false => Ok(None),
        }
    }

    fn is_escaped(&mut self, at: u64) -> Seen<bool> {
        let mut escapes = 0;
        while self.rules.escape.is_some() && self.before(at - escapes)? == self.rules.escape {
            escapes += 1;
        }
        Ok(escapes % 2 == 1)
    }

    fn ends_a_line(&self, byte: u8) -> bool {
        matches!(byte, b'\r' | b'\n') || Some(byte) == self.rules.delimiter
    }
}
