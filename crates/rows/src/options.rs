//! All that a caller can say about a table's rows.

use std::str::FromStr;

use arrow_schema::SchemaRef;
use lzofs_core::split::Quote;

use crate::{Ddl, Encoding};

/// Where a field is `None`, the DDL decides, or else the format.
#[derive(Clone, Debug)]
pub struct RowOptions {
    /// CSV by default.
    pub format: Option<Format>,
    /// Beside a DDL, it replaces the types of the columns that it names.
    pub schema: Option<SchemaRef>,
    pub ddl: Option<Ddl>,
    /// Of the fields in order. With them, CSV has no header.
    pub column_names: Option<Vec<String>>,
    pub delimiter: Option<u8>,
    pub quote: Option<Quote>,
    pub escape: Option<Escape>,
    pub encoding: Option<Encoding>,
    pub null_value: Option<String>,
    pub skip_rows: Option<u64>,
    /// The most bytes that a row may have.
    pub block_size: usize,
    pub bad_values: BadValues,
    pub extra_fields: ExtraFields,
    pub infer: Infer,
    /// Whether `k=v` folders are columns.
    pub partitions: bool,
}

impl Default for RowOptions {
    fn default() -> Self {
        Self {
            format: None,
            schema: None,
            ddl: None,
            column_names: None,
            delimiter: None,
            quote: None,
            escape: None,
            encoding: None,
            null_value: None,
            skip_rows: None,
            block_size: 1 << 20,
            bad_values: BadValues::Error,
            extra_fields: ExtraFields::Dropped,
            infer: Infer::Sample,
            partitions: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Hive,
    Json,
    Lines,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    /// Takes its meaning from the next byte, in quotes or not, as in Hive, MySQL and Redshift.
    Anywhere(u8),
    /// A backslash does so only in quotes, as Spark writes CSV.
    QuotedBackslash,
}

impl Escape {
    pub(crate) fn byte(self) -> u8 {
        match self {
            Self::Anywhere(byte) => byte,
            Self::QuotedBackslash => b'\\',
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadValues {
    Error,
    /// Null for a value that does not fit, and U+FFFD for bytes that are not text.
    Null,
}

/// What becomes of the fields of Hive's text that follow the declared columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExtraFields {
    Dropped,
    /// Bad values, unless they are empty or null.
    Bad,
}

/// Which text the types come from, where none are declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infer {
    /// The starts of the first and last files.
    Sample,
    All,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "csv" => Ok(Self::Csv),
            "hive" => Ok(Self::Hive),
            "json" => Ok(Self::Json),
            "lines" => Ok(Self::Lines),
            _ => Err("expected csv, hive, json or lines"),
        }
    }
}

impl FromStr for Escape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let escape = lzofs_core::options::escape(text)?;
        let anywhere = escape.byte.filter(|_| !escape.is_only_in_quotes);
        Ok(anywhere.map_or(Self::QuotedBackslash, Self::Anywhere))
    }
}

impl FromStr for BadValues {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "error" => Ok(Self::Error),
            "null" => Ok(Self::Null),
            _ => Err("expected error or null"),
        }
    }
}

impl FromStr for Infer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "sample" => Ok(Self::Sample),
            "all" => Ok(Self::All),
            _ => Err("expected sample or all"),
        }
    }
}
