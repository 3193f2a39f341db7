//! What a table's SerDe and properties say about its text.

use std::str::FromStr;

use super::tokens::Parsed;
use crate::error::quoted;
use crate::{Encoding, Escape, Format};

pub const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
pub const OPEN_CSV: &str = "org.apache.hadoop.hive.serde2.OpenCSVSerde";
/// Ours. Each file of CSV starts with a header, by which its columns are found.
pub const HAS_HEADER: &str = "lzofs.header";
pub const JSON: &str = "org.apache.hadoop.hive.serde2.JsonSerDe";

/// How the names start of the properties that a SerDe or an input format may heed. A table's other
/// properties are statistics and notes.
const MAY_CHANGE_ROWS: [&str; 11] = [
    "serialization.",
    "hive.serialization.",
    "hive.lazysimple.",
    "textinputformat.",
    "timestamp.formats",
    "line.delim",
    "mapping.",
    "dots.in.keys",
    "case.insensitive",
    "json.",
    "storage.location.template",
];

/// `None` leaves a thing to the format's default.
#[derive(Clone, Debug, Default)]
pub struct RowFormat {
    pub format: Option<Format>,
    pub delimiter: Option<u8>,
    pub item_separator: Option<u8>,
    pub key_separator: Option<u8>,
    pub quote: Option<u8>,
    pub escape: Option<Escape>,
    pub encoding: Option<Encoding>,
    pub null_value: Option<String>,
    pub has_header: bool,
    pub header_rows: u64,
    pub footer_rows: usize,
}

pub struct Property {
    pub name: String,
    pub value: String,
    /// Whether it was given to the SerDe, rather than to the table.
    pub is_for_serde: bool,
}

impl Property {
    fn invalid(&self) -> String {
        format!(
            "the property {}={} is not supported",
            quoted(&self.name),
            quoted(&self.value)
        )
    }

    fn parsed<T: FromStr>(&self) -> Parsed<T> {
        self.value.trim().parse().map_err(|_| self.invalid())
    }

    fn character(&self) -> Parsed<Option<u8>> {
        let mut characters = self.value.chars();
        match (characters.next().map(u8::try_from), characters.next()) {
            (None, _) => Ok(None),
            (Some(Ok(byte)), None) => Ok(Some(byte)),
            _ => Err(self.invalid()),
        }
    }

    /// `LazySimpleSerDe` takes a number for the byte of that value.
    fn byte(&self) -> Parsed<Option<u8>> {
        (self.value.parse::<i8>())
            .map_or_else(|_| self.character(), |number| Ok(Some(number as u8)))
    }
}

impl RowFormat {
    pub(super) fn new(serde: &str, properties: &[Property]) -> Parsed<Self> {
        let format = match serde {
            LAZY_SIMPLE => Format::Hive,
            OPEN_CSV => Format::Csv,
            JSON
            | "org.apache.hive.hcatalog.data.JsonSerDe"
            | "org.openx.data.jsonserde.JsonSerDe" => Format::Json,
            _ => return Err(format!("the SerDe {} is not supported", quoted(serde))),
        };
        let mut own = Self {
            format: Some(format),
            ..Self::default()
        };
        properties
            .iter()
            .try_for_each(|property| own.set(property, format))?;
        Ok(own)
    }

    fn set(&mut self, property: &Property, format: Format) -> Parsed<()> {
        let value = property.value.to_ascii_lowercase();
        match (property.name.as_str(), format) {
            ("skip.header.line.count", _) => self.header_rows = property.parsed()?,
            ("skip.footer.line.count", _) => self.footer_rows = property.parsed::<u8>()?.into(),
            ("serialization.encoding", _) => self.encoding = Some(property.parsed()?),
            ("serialization.null.format", _) => self.null_value = Some(property.value.clone()),
            ("field.delim", Format::Hive) => self.delimiter = property.byte()?,
            ("serialization.format", Format::Hive) => {
                self.delimiter = self.delimiter.or(property.byte()?)
            }
            // Hive 2 has the misspelled name.
            ("collection.delim" | "colelction.delim", Format::Hive) => {
                self.item_separator = property.byte()?
            }
            ("mapkey.delim", Format::Hive) => self.key_separator = property.byte()?,
            ("escape.delim", Format::Hive) => {
                self.escape = Some(Escape::Anywhere(property.byte()?.unwrap_or(b'\\')))
            }
            ("separatorChar", Format::Csv) => self.delimiter = property.character()?,
            (HAS_HEADER, Format::Csv) => self.has_header = property.parsed()?,
            ("quoteChar", Format::Csv) => self.quote = property.character()?,
            ("escapeChar", Format::Csv) => {
                self.escape = property.character()?.map(|byte| match byte {
                    b'\\' => Escape::QuotedBackslash,
                    _ => Escape::Anywhere(byte),
                });
            }
            // These say what is so anyway, or concern writers or another SerDe.
            ("line.delim", _) if value == "\n" || value == "10" => {}
            ("serialization.last.column.takes.rest" | "dots.in.keys", _) if value == "false" => {}
            ("case.insensitive" | "hive.serialization.decode.binary.as.base64", _)
                if value == "true" => {}
            (
                "serialization.format"
                | "serialization.escape.crlf"
                | "hive.serialization.extend.nesting.levels"
                | "hive.serialization.extend.additional.nesting.levels"
                | "field.delim"
                | "paths"
                | "path",
                _,
            ) => {}
            // A malformed line still fails the read, with a message that says how to go on.
            ("ignore.malformed.json", _) => {}
            (name, _)
                if property.is_for_serde
                    || MAY_CHANGE_ROWS.iter().any(|start| name.starts_with(start)) =>
            {
                return Err(property.invalid());
            }
            _ => {}
        }
        Ok(())
    }
}
