//! What all formats do with a field's text, and with one that does not fit.

use std::borrow::Cow;

use arrow_schema::{DataType, TimeUnit};

use super::INFER_ALL;
use crate::column::Column;
use crate::dialect::Dialect;
use crate::error::quoted;
use crate::text::Syntax;
use crate::text::encoding::NOT_TEXT;
use crate::values::{Scalar, Value};
use crate::{BadValues, Format, Problem};

pub type Outcome<T = ()> = Result<T, Box<Problem>>;

/// What `bad_values="null"` has let pass.
#[derive(Default)]
pub struct BadCount {
    pub count: u64,
    /// What was wrong with the first.
    pub example: Option<String>,
}

/// The reading of one chunk.
pub struct Reading<'a> {
    pub dialect: &'a Dialect,
    pub syntax: Syntax,
    /// If the whole chunk is, then so is each field.
    pub is_utf8: bool,
    /// For each byte, whether a field that starts with it is sure to be neither null nor in quotes.
    pub is_usual_start: [bool; 256],
    pub bad: BadCount,
}

pub fn not_utf8(text: &[u8]) -> Problem {
    // In a long text, the bad bytes would lie past what a message shows.
    let good = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let shown = &text[good.floor_char_boundary(good.len().saturating_sub(40))..];
    Problem::new(format!("{} is not UTF-8", quoted(shown)), NOT_TEXT)
}

impl<'a> Reading<'a> {
    pub fn new(dialect: &'a Dialect, syntax: Syntax, chunk: &[u8]) -> Self {
        let marks = dialect.separators[..2].iter().chain(&syntax.delimiter);
        let escape = syntax.escape.map(|escape| escape.byte());
        // Any other byte could be the middle of a character.
        let cuts_at_ascii = marks.chain(&syntax.quote).chain(&escape).all(u8::is_ascii);
        let mut is_usual_start = [true; 256];
        let of_nulls = dialect.null_values.iter().filter_map(|null| null.first());
        // An empty field starts where it ends.
        for &byte in of_nulls
            .chain(&syntax.quote)
            .chain(&syntax.delimiter)
            .chain(b"\r\n")
        {
            is_usual_start[usize::from(byte)] = false;
        }
        Self {
            is_usual_start,
            dialect,
            syntax,
            is_utf8: cuts_at_ascii && simdutf8::basic::from_utf8(chunk).is_ok(),
            bad: BadCount::default(),
        }
    }

    /// Fails over a bad value, or counts it.
    #[cold]
    pub fn reject(&mut self, problem: impl FnOnce() -> Problem) -> Outcome {
        match self.dialect.bad_values {
            BadValues::Error => return Err(problem().into()),
            BadValues::Null => self.bad.count += 1,
        }
        self.bad.example.get_or_insert_with(|| problem().what);
        Ok(())
    }

    /// Rejects `text` as a value of this type.
    pub fn misfit(&mut self, text: &[u8], data_type: &DataType) -> Outcome {
        let remedy = match data_type {
            _ if self.dialect.is_inferred() => INFER_ALL,
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                r#"Pass a schema with a string, or a zone or nanoseconds if it has them, or null_value if it stands for null, or bad_values="null""#
            }
            _ => {
                r#"Give the column another type, or pass null_value if it stands for null, or bad_values="null""#
            }
        };
        self.reject(|| Problem::new(format!("{} does not fit {data_type}", quoted(text)), remedy))
    }

    /// `text`, with U+FFFD for whatever is not UTF-8.
    #[inline]
    pub fn as_utf8<'t>(&mut self, text: Cow<'t, [u8]>) -> Outcome<Cow<'t, [u8]>> {
        if self.is_utf8 || simdutf8::basic::from_utf8(&text).is_ok() {
            return Ok(text);
        }
        self.reject(|| not_utf8(&text))?;
        Ok(String::from_utf8_lossy(&text)
            .into_owned()
            .into_bytes()
            .into())
    }

    /// The text of a delimited field, without quotes and escapes. `None` stands for null.
    #[inline]
    pub fn text_of<'t>(&self, field: &'t [u8], scalar: Scalar) -> Option<Cow<'t, [u8]>> {
        if self.dialect.is_null(field) {
            return None;
        }
        match self.dialect.format {
            Format::Hive if scalar.is_text() => Some(self.syntax.unescaped(field)),
            Format::Csv => {
                let (text, was_quoted) = self.syntax.unquoted(field);
                // Quotes keep a string from being taken for null.
                let is_null = was_quoted && !scalar.holds_bytes() && self.dialect.is_null(&text);
                (!is_null).then_some(text)
            }
            _ => Some(field.into()),
        }
    }

    /// The value of a text that has lost its quotes and escapes.
    #[inline]
    pub fn value_of<'t>(
        &mut self,
        text: Option<Cow<'t, [u8]>>,
        scalar: Scalar,
        column: &Column,
    ) -> Outcome<Value<'t>> {
        let Some(mut text) = text else {
            return Ok(Value::Null);
        };
        if scalar.is_text() {
            text = self.as_utf8(text)?;
        }
        match scalar.read(text, self.dialect.rules) {
            Ok(value) => Ok(value),
            Err(text) => self
                .misfit(&text, column.field.data_type())
                .map(|()| Value::Null),
        }
    }

    /// The value of a delimited field.
    #[inline]
    pub fn read<'t>(
        &mut self,
        field: &'t [u8],
        scalar: Scalar,
        column: &Column,
    ) -> Outcome<Value<'t>> {
        self.value_of(self.text_of(field, scalar), scalar, column)
    }
}
