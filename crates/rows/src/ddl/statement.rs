//! Writing down how a table is read: as a `CREATE TABLE` that [`Ddl`] takes back, and as settings
//! that can be stored and compared.

use arrow_schema::{DataType, Field, FieldRef, TimeUnit};

use super::row_format::{HAS_HEADER, JSON, LAZY_SIMPLE, OPEN_CSV};
use crate::dialect::Dialect;
use crate::values::HIVE_TYPE;
use crate::{BadValues, Ddl, Encoding, Escape, Format, Result, RowOptions, TableSchema};

fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn string(text: &str) -> String {
    let spelled = text.chars().map(|character| match character {
        '\'' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    });
    format!("'{}'", String::from_iter(spelled))
}

fn character(byte: u8) -> String {
    char::from(byte).into()
}

/// As Hive spells it or, where Hive has no such type, as Arrow does.
pub fn type_of(field: &Field) -> String {
    let member = |field: &Field| format!("{}:{}", name(field.name()), type_of(field));
    let simple = match field.data_type() {
        DataType::Null => "void",
        DataType::Boolean => "boolean",
        DataType::Int8 => "tinyint",
        DataType::Int16 => "smallint",
        DataType::Int32 => "int",
        DataType::Int64 => "bigint",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Binary => "binary",
        DataType::Date32 => "date",
        DataType::Utf8 => field
            .metadata()
            .get(HIVE_TYPE)
            .map_or("string", |limited| limited),
        DataType::Timestamp(TimeUnit::Microsecond, None) => "timestamp",
        DataType::Timestamp(TimeUnit::Microsecond, Some(zone)) if &**zone == "UTC" => {
            "timestamp with local time zone"
        }
        DataType::Decimal128(precision, scale) => &format!("decimal({precision},{scale})"),
        DataType::List(item) => &format!("array<{}>", type_of(item)),
        DataType::Map(entries, _) => match entries.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                &format!("map<{},{}>", type_of(&pair[0]), type_of(&pair[1]))
            }
            other => &other.to_string(),
        },
        DataType::Struct(members) => {
            let members = Vec::from_iter(members.iter().map(|field| member(field)));
            &format!("struct<{}>", members.join(","))
        }
        other => &other.to_string(),
    };
    simple.to_owned()
}

/// Takes back what [`type_of`] gives for a type that Hive has.
pub fn field_of(column: &str, type_name: &str) -> Result<Field> {
    let mut ddl: Ddl = format!("CREATE TABLE t ({} {type_name})", name(column)).parse()?;
    Ok(ddl.columns.swap_remove(0))
}

fn encoding_name(encoding: Encoding) -> &'static str {
    match encoding {
        Encoding::Standard(standard) => standard.name(),
        Encoding::Latin1 => "ISO-8859-1",
    }
}

impl RowOptions {
    pub fn infers_types(&self) -> bool {
        Dialect::new(self).is_ok_and(|dialect| dialect.is_inferred())
    }

    /// All but the columns that decides which values a text gives, however it was said. A default is
    /// left out, so that a later release can add a setting. Users store these, so their spelling stays.
    pub fn settings(&self) -> Result<Vec<(String, String)>> {
        let dialect = Dialect::new(self)?;
        let format = match dialect.format {
            Format::Csv => "csv",
            Format::Hive => "hive",
            Format::Json => "json",
            Format::Lines => "lines",
        };
        let (syntax, nulls) = (dialect.syntax, dialect.null_values.iter());
        let escape = syntax.escape.map(|escape| match escape {
            Escape::Anywhere(byte) => character(byte),
            Escape::QuotedBackslash => "quoted-backslash".to_owned(),
        });
        let nulls = Vec::from_iter(nulls.map(|text| string(&String::from_utf8_lossy(text))));
        let separators = dialect.separators[..2].iter().map(|&byte| character(byte));
        let count = |rows: u64| (rows > 0).then(|| rows.to_string());
        let word = |is_set: bool, word: &str| is_set.then(|| word.to_owned());
        let settings = [
            ("format", Some(format.to_owned())),
            ("types", word(dialect.is_inferred(), "inferred")),
            ("header", word(dialect.has_header(), "true")),
            (
                "delimiter",
                syntax
                    .delimiter
                    .filter(|_| !dialect.finds_delimiter)
                    .map(character),
            ),
            (
                "separators",
                (dialect.format == Format::Hive).then(|| separators.collect()),
            ),
            ("quote", syntax.quote.map(character)),
            ("escape", escape),
            (
                "encoding",
                word(
                    dialect.encoding != Encoding::default(),
                    encoding_name(dialect.encoding),
                ),
            ),
            ("null_value", word(!nulls.is_empty(), &nulls.join(","))),
            ("skip_rows", count(dialect.skip_rows)),
            ("footer_rows", count(dialect.footer_rows as u64)),
            (
                "bad_values",
                word(dialect.bad_values == BadValues::Null, "null"),
            ),
            ("partitions", word(!self.partitions, "false")),
        ];
        let given = |(name, value): (&str, Option<String>)| Some((name.to_owned(), value?));
        Ok(settings.into_iter().filter_map(given).collect())
    }

    /// Declares the columns of `schema`, for text that is read as these options read it. `None` where
    /// no SerDe of Hive's reads so: whole lines, CSV with no quotes, and MySQL's escapes.
    pub fn create_table(&self, table: &str, schema: &TableSchema) -> Result<Option<String>> {
        let dialect = Dialect::new(self)?;
        let is_odd_csv = dialect.syntax.quote.is_none()
            || dialect.syntax.escape == Some(Escape::Anywhere(b'\\'));
        if dialect.format == Format::Lines || dialect.format == Format::Csv && is_odd_csv {
            return Ok(None);
        }
        // Fields that are found by position keep theirs, even one that a folder names too.
        let stored = schema.stored_names(&dialect);
        let fields = schema.columns.fields().iter();
        let is_column = |field: &&FieldRef| {
            !schema.partitions.contains(field.name()) || stored.contains(field.name())
        };
        let (columns, partitions): (Vec<_>, Vec<_>) = fields.partition(is_column);
        let list = |items: Vec<String>| format!("(\n  {}\n)", items.join(",\n  "));
        let declared = |fields: Vec<&FieldRef>| {
            list(
                fields
                    .iter()
                    .map(|field| format!("{} {}", name(field.name()), type_of(field)))
                    .collect(),
            )
        };
        let mut statement = format!(
            "CREATE EXTERNAL TABLE {} {}",
            name(table),
            declared(columns)
        );
        if !partitions.is_empty() {
            statement += &format!("\nPARTITIONED BY {}", declared(partitions));
        }
        let (serde, properties) = row_format(&dialect);
        statement += &format!("\nROW FORMAT SERDE {}", string(serde));
        let pairs = properties
            .iter()
            .map(|(name, value)| format!("{} = {}", string(name), string(value)));
        if !properties.is_empty() {
            statement += &format!("\nWITH SERDEPROPERTIES {}", list(pairs.collect()));
        }
        Ok(Some(statement + ";"))
    }
}

fn row_format(dialect: &Dialect) -> (&'static str, Vec<(&'static str, String)>) {
    let syntax = dialect.syntax;
    // `LazySimpleSerDe` would take a digit for the byte of that value.
    let number = |byte: u8| (byte as i8).to_string();
    let escape = syntax.escape.map(Escape::byte);
    let (serde, own) = match dialect.format {
        Format::Json => (JSON, vec![]),
        Format::Csv => (
            OPEN_CSV,
            vec![
                (
                    "separatorChar",
                    syntax
                        .delimiter
                        .filter(|_| !dialect.finds_delimiter)
                        .map(character),
                ),
                ("quoteChar", syntax.quote.map(character)),
                ("escapeChar", escape.map(character)),
                (HAS_HEADER, dialect.has_header().then(|| "true".to_owned())),
            ],
        ),
        Format::Hive | Format::Lines => (
            LAZY_SIMPLE,
            vec![
                ("field.delim", syntax.delimiter.map(number)),
                ("collection.delim", Some(number(dialect.separators[0]))),
                ("mapkey.delim", Some(number(dialect.separators[1]))),
                ("escape.delim", escape.map(number)),
            ],
        ),
    };
    let null = dialect
        .null_values
        .first()
        .map(|text| String::from_utf8_lossy(text).into_owned());
    let count = |rows: u64| (rows > 0).then(|| rows.to_string());
    let encoding = Some(dialect.encoding).filter(|encoding| *encoding != Encoding::default());
    let shared = [
        ("serialization.null.format", null),
        (
            "serialization.encoding",
            encoding.map(|encoding| encoding_name(encoding).to_owned()),
        ),
        ("skip.header.line.count", count(dialect.skip_rows)),
        ("skip.footer.line.count", count(dialect.footer_rows as u64)),
    ];
    let given = own
        .into_iter()
        .chain(shared)
        .filter_map(|(name, value)| Some((name, value?)));
    (serde, given.collect())
}
