//! The options, the DDL and the format's defaults, settled into one description of the text.

use lzofs_core::split::Quote;

use crate::ddl::RowFormat;
use crate::names::first_repeated;
use crate::text::Syntax;
use crate::values::Rules;
use crate::{BadValues, Encoding, Error, Escape, ExtraFields, Format, Result, RowOptions};

/// Arrow's offsets have 31 bits, and replacing bytes that are not text may triple a row.
const MAX_BLOCK_SIZE: usize = 512 << 20;

pub struct Dialect {
    pub format: Format,
    /// For CSV with a header and no given delimiter, each file's header decides that.
    pub syntax: Syntax,
    pub finds_delimiter: bool,
    /// What separates the items of Hive's nested values, from the outermost level inward.
    pub separators: Vec<u8>,
    /// Of the fields in order, where the options or the DDL give them.
    pub column_names: Option<Vec<String>>,
    pub encoding: Encoding,
    pub null_values: Vec<Vec<u8>>,
    pub skip_rows: u64,
    pub footer_rows: usize,
    pub block_size: usize,
    pub rules: Rules,
    pub bad_values: BadValues,
    pub extra_fields: ExtraFields,
    /// Whether a row may lack its last fields, or have too many, as under Hive's SerDes.
    pub may_be_ragged: bool,
}

impl Dialect {
    pub fn new(options: &RowOptions) -> Result<Self> {
        let no_ddl = RowFormat::default();
        let ddl = options.ddl.as_ref().map_or(&no_ddl, |ddl| &ddl.row_format);
        let format = ddl.format.or(options.format).unwrap_or(Format::Csv);
        check_against_format(options, format)?;
        let has_fields = matches!(format, Format::Csv | Format::Hive);
        let by_position = options.ddl.as_ref().filter(|_| !ddl.has_header);
        let ddl_names = by_position.map(|ddl| ddl.column_names());
        let column_names = match format {
            Format::Csv | Format::Hive => options.column_names.clone().or(ddl_names),
            Format::Json => None,
            Format::Lines => Some(vec!["value".to_owned()]),
        };
        let usual_delimiter = if format == Format::Hive { 1 } else { b',' };
        let delimiter = options.delimiter.or(ddl.delimiter);
        let quote = match options.quote {
            _ if format != Format::Csv => None,
            Some(Quote::Ignored) => None,
            given => given.and_then(Quote::followed).or(ddl.quote).or(Some(b'"')),
        };
        // Naming the quote is Spark's way to say that quotes are doubled.
        let escape = options.escape.or(ddl.escape);
        let escape = escape.filter(|escape| Some(escape.byte()) != quote);
        let null_values = match (
            options.null_value.as_ref().or(ddl.null_value.as_ref()),
            format,
        ) {
            (Some(given), _) => vec![given.as_str()],
            (None, Format::Hive) => vec![r"\N"],
            // OpenCSVSerde knows no null.
            (None, Format::Csv) if options.ddl.is_some() => vec![],
            (None, Format::Csv) if escape == Some(Escape::Anywhere(b'\\')) => vec!["", r"\N"],
            (None, Format::Csv) => vec![""],
            (None, Format::Json | Format::Lines) => vec![],
        };
        let is_declared = options.schema.is_some() || options.ddl.is_some();
        let dialect = Self {
            format,
            syntax: Syntax {
                delimiter: has_fields.then(|| delimiter.unwrap_or(usual_delimiter)),
                quote,
                escape,
                escapes_line_ends: format == Format::Csv,
            },
            finds_delimiter: format == Format::Csv && delimiter.is_none() && column_names.is_none(),
            separators: hive_separators(ddl),
            column_names,
            encoding: options.encoding.or(ddl.encoding).unwrap_or_default(),
            null_values: null_values.into_iter().map(Vec::from).collect(),
            skip_rows: options.skip_rows.unwrap_or(ddl.header_rows),
            footer_rows: ddl.footer_rows,
            block_size: options.block_size.min(MAX_BLOCK_SIZE),
            rules: match format {
                Format::Lines => Rules::Plain,
                _ if !is_declared => Rules::Lossless,
                Format::Hive => Rules::Hive,
                Format::Csv | Format::Json => Rules::Plain,
            },
            bad_values: options.bad_values,
            extra_fields: options.extra_fields,
            may_be_ragged: format == Format::Hive || by_position.is_some(),
        };
        dialect.check().map(|()| dialect)
    }

    fn check(&self) -> Result<()> {
        let Syntax {
            delimiter, quote, ..
        } = self.syntax;
        let escape = self.syntax.escape.map(Escape::byte);
        let marks: Vec<u8> = [delimiter, quote, escape].into_iter().flatten().collect();
        let mut all_marks = marks.iter().chain(&self.separators[..2]);
        let names = self.column_names.as_deref();
        let cause = if self.block_size == 0 {
            "block_size must be above zero".to_owned()
        } else if names.is_some_and(<[String]>::is_empty) {
            "column_names is empty".to_owned()
        } else if let Some(name) = names.and_then(first_repeated) {
            format!("two columns are named {name:?}")
        } else if marks.iter().any(|byte| b"\r\n".contains(byte)) {
            "a line end cannot be the delimiter, the quote or the escape".to_owned()
        } else if delimiter.is_some() && [quote, escape].contains(&delimiter) {
            "the delimiter cannot be the quote or the escape too".to_owned()
        } else if self.encoding != Encoding::default() && all_marks.any(|byte| !byte.is_ascii()) {
            "under an encoding, delimiters, the quote and the escape must be ASCII".to_owned()
        } else if self.syntax.escape == Some(Escape::QuotedBackslash) && quote.is_none() {
            r#"escape="quoted-backslash" is for CSV with quotes"#.to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Options(cause))
    }

    pub fn has_header(&self) -> bool {
        self.format == Format::Csv && self.column_names.is_none()
    }

    pub fn is_inferred(&self) -> bool {
        self.rules == Rules::Lossless
    }

    #[inline]
    pub fn is_null(&self, text: &[u8]) -> bool {
        self.null_values.iter().any(|null| null == text)
    }
}

fn check_against_format(options: &RowOptions, format: Format) -> Result<()> {
    let has_no_fields = matches!(format, Format::Json | Format::Lines);
    let has_quote = options.quote.and_then(Quote::followed).is_some();
    let cause = if options.format.is_some_and(|given| given != format) {
        "format differs from the DDL's"
    } else if has_no_fields && (options.column_names.is_some() || options.delimiter.is_some()) {
        "the formats json and lines take no column_names and no delimiter"
    } else if has_no_fields && options.escape.is_some() {
        "the formats json and lines take no escape"
    } else if has_quote && format != Format::Csv {
        "only the format csv takes a quote"
    } else {
        return Ok(());
    };
    Err(Error::Options(cause.to_owned()))
}

/// Hive counts up from 2, past the bytes that are common in text, and then on from 128.
fn hive_separators(ddl: &RowFormat) -> Vec<u8> {
    let given = [
        ddl.item_separator.unwrap_or(2),
        ddl.key_separator.unwrap_or(3),
    ];
    let deeper = (4..=8).chain([11]).chain(14..=26).chain(28..=31);
    given.into_iter().chain(deeper).chain(128..=255).collect()
}
