//! From a file's bytes to its rows and fields, with no thought of types.

pub mod chunks;
pub mod encoding;
pub mod fields;
pub mod header;
mod marks;
mod walk;

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};

use crate::Escape;

pub const SPARKS_ESCAPE: &str =
    r#"If a backslash escapes its quotes, as in Spark, pass escape="quoted-backslash""#;

/// The bytes that give a text its structure. A line ends in LF, CR LF or CR, as in Hadoop.
#[derive(Clone, Copy, Debug)]
pub struct Syntax {
    /// Without one, a line is one field.
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    pub escape: Option<Escape>,
    /// Hive cuts lines before it looks at escapes.
    pub escapes_line_ends: bool,
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

pub fn count_lines(text: &[u8]) -> u64 {
    let is_alone = |&at: &usize| text.get(at + 1) != Some(&b'\n');
    (memchr_iter(b'\n', text).count() + memchr_iter(b'\r', text).filter(is_alone).count()) as u64
}

/// Where the next line starts, given the line end at `at`.
fn after_line_end(text: &[u8], at: usize) -> usize {
    at + 1 + usize::from(text[at..].starts_with(b"\r\n"))
}

pub fn is_blank(text: &[u8]) -> bool {
    text.iter().all(|byte| b" \t".contains(byte))
}

impl Syntax {
    /// The byte that keeps a line end outside quotes from ending its row.
    pub fn escape_of_line_ends(&self) -> Option<u8> {
        match self.escape {
            Some(Escape::Anywhere(byte)) if self.escapes_line_ends => Some(byte),
            _ => None,
        }
    }

    /// The text that a field of CSV stands for, and whether it was in quotes.
    pub fn unquoted<'a>(&self, field: &'a [u8]) -> (Cow<'a, [u8]>, bool) {
        let (inner, quote) = match field {
            [first, inner @ .., _] if Some(*first) == self.quote => (inner, self.quote),
            _ => (field, None),
        };
        let escape = match self.escape {
            Some(Escape::QuotedBackslash) if quote.is_none() => None,
            escape => escape.map(Escape::byte),
        };
        let is_special = |byte: &u8| [quote, escape].contains(&Some(*byte));
        if quote.or(escape).is_none() || !inner.iter().any(is_special) {
            return (inner.into(), quote.is_some());
        }
        let (mut text, mut rest) = (Vec::with_capacity(inner.len()), inner);
        while let [byte, after @ ..] = rest {
            let meant = match (after.first(), self.escape) {
                _ if !is_special(byte) => None,
                (None, _) => None,
                (Some(next), _) if is_special(next) => Some(*next),
                (_, Some(Escape::QuotedBackslash)) => None,
                // MySQL's spellings. Redshift puts no backslash before a letter or a digit.
                (Some(b'0'), Some(Escape::Anywhere(b'\\'))) => Some(0),
                (Some(b'n'), Some(Escape::Anywhere(b'\\'))) => Some(b'\n'),
                (Some(b'r'), Some(Escape::Anywhere(b'\\'))) => Some(b'\r'),
                (Some(b't'), Some(Escape::Anywhere(b'\\'))) => Some(b'\t'),
                (Some(next), _) => Some(*next),
            };
            text.push(meant.unwrap_or(*byte));
            rest = &after[usize::from(meant.is_some())..];
        }
        (text.into(), quote.is_some())
    }

    /// The text that a string of Hive's stands for.
    pub fn unescaped<'a>(&self, field: &'a [u8]) -> Cow<'a, [u8]> {
        let escape = self.escape.map(Escape::byte);
        let Some(escape) = escape.filter(|&escape| memchr(escape, field).is_some()) else {
            return field.into();
        };
        let (mut text, mut bytes) = (Vec::with_capacity(field.len()), field.iter().copied());
        while let Some(byte) = bytes.next() {
            text.push(match (byte == escape).then(|| bytes.next()).flatten() {
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                next => next.unwrap_or(byte),
            });
        }
        text.into()
    }
}
