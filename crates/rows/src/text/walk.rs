//! The one pass that follows quotes and escapes, both to cut chunks and to cut fields.
//!
//! It is strict where `csv-core` guesses: text after a closing quote is an error, since that is
//! how a file with another escape shows itself.

use super::marks::Marks;
use super::{SPARKS_ESCAPE, Syntax, after_line_end, is_line_end};
use crate::error::quoted;
use crate::{Escape, Problem};

pub trait Visitor {
    /// Whether `field_ended` is of any use.
    const WANTS_FIELDS: bool;

    fn field_ended(&mut self, _at: usize) {}

    /// The row's last field ends `at`, and the next row starts at `next`. Returns whether to go on.
    fn row_ended(&mut self, at: usize, next: usize) -> bool;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The visitor had enough, or the text ended outside quotes.
    Sound,
    /// The text ended in the quoted field that opens here.
    Unclosed(usize),
    /// More text follows the closing quote of the field that opens here.
    Overrun(usize),
}

impl Syntax {
    /// Walks the rows from the one that starts at `from`.
    pub(super) fn walk<V: Visitor>(&self, text: &[u8], from: usize, visitor: &mut V) -> Ending {
        let delimiter = self.delimiter.unwrap_or(b'\n');
        let escape = self.escape.map(Escape::byte);
        let escapes_outside = matches!(self.escape, Some(Escape::Anywhere(_)));
        let ends_a_field = |byte| byte == delimiter || is_line_end(byte);
        let wanted = [
            b'\n',
            b'\r',
            if V::WANTS_FIELDS { delimiter } else { b'\n' },
            self.quote.unwrap_or(b'\n'),
            escape.unwrap_or(b'\n'),
        ];
        let (mut opened, mut unread, mut after_escape) = (None, from, None);
        for at in Marks::new(text, from, wanted) {
            if at < unread {
                continue;
            }
            let (byte, next) = (text[at], || text.get(at + 1).copied());
            if let Some(start) = opened {
                if Some(byte) == escape {
                    unread = at + 2;
                } else if Some(byte) == self.quote {
                    match next() {
                        Some(next) if next == byte => unread = at + 2,
                        Some(next) if !ends_a_field(next) => return Ending::Overrun(start),
                        _ => opened = None,
                    }
                }
            } else if is_line_end(byte) {
                unread = after_line_end(text, at);
                if !visitor.row_ended(at, unread) {
                    return Ending::Sound;
                }
            } else if byte == delimiter {
                visitor.field_ended(at);
            } else if Some(byte) == self.quote {
                let starts_field = at == from || ends_a_field(text[at - 1]);
                opened = (starts_field && after_escape != Some(at)).then_some(at);
            } else if escapes_outside
                && (self.escapes_line_ends || !next().is_some_and(is_line_end))
            {
                unread = at + 2;
                after_escape = Some(unread);
            }
        }
        opened.map_or(Ending::Sound, Ending::Unclosed)
    }

    /// What is wrong with the quoted field that opens at `start`, on which a walk has failed.
    pub(super) fn bad_quotes(&self, text: &[u8], start: usize) -> Problem {
        let line = text[start..].split(|&byte| is_line_end(byte)).next();
        let what = format!(
            "the quoted field at {} does not end at a closing quote",
            quoted(line.unwrap_or_default())
        );
        let remedy = match self.closes_under_a_backslash(text, start) {
            true => SPARKS_ESCAPE,
            false => r#"If quotes mean nothing in this file, pass quote="none""#,
        };
        Problem::new(what, remedy)
    }

    pub(super) fn closes_under_a_backslash(&self, text: &[u8], start: usize) -> bool {
        struct OneRow(bool);
        impl Visitor for OneRow {
            const WANTS_FIELDS: bool = false;

            fn row_ended(&mut self, _: usize, _: usize) -> bool {
                self.0 = true;
                false
            }
        }
        let (escape, mut has_ended) = (Some(Escape::QuotedBackslash), OneRow(false));
        Self { escape, ..*self }.walk(text, start, &mut has_ended);
        self.escape.is_none() && has_ended.0
    }
}
