//! Hive's `CREATE TABLE`, as typed or as `SHOW CREATE TABLE` prints it.
//!
//! `sqlparser` has no dialect for it: one refuses `struct<a:int>`, and the other a table's
//! `COMMENT` before `PARTITIONED BY`.

mod row_format;
mod statement;
mod tokens;
mod types;

use std::str::FromStr;

use arrow_schema::Field;

pub(crate) use self::row_format::RowFormat;
use self::row_format::{JSON, LAZY_SIMPLE, Property};
pub use self::statement::{field_of, type_of};
use self::tokens::{Parsed, Tokens};
use crate::Error;
use crate::error::quoted;

/// The clauses of `ROW FORMAT DELIMITED`, and the properties that they set.
const DELIMITED: [(&str, &str); 6] = [
    ("FIELDS TERMINATED BY", "field.delim"),
    ("ESCAPED BY", "escape.delim"),
    ("COLLECTION ITEMS TERMINATED BY", "collection.delim"),
    ("MAP KEYS TERMINATED BY", "mapkey.delim"),
    ("LINES TERMINATED BY", "line.delim"),
    ("NULL DEFINED AS", "serialization.null.format"),
];
const LINE_INPUT_FORMATS: [&str; 3] = [
    "TextInputFormat",
    "DeprecatedLzoTextInputFormat",
    "LzoTextInputFormat",
];

#[derive(Clone, Debug)]
pub struct Ddl {
    pub location: Option<String>,
    pub(crate) columns: Vec<Field>,
    pub(crate) partitions: Vec<Field>,
    pub(crate) row_format: RowFormat,
}

impl Ddl {
    pub(crate) fn column_names(&self) -> Vec<String> {
        self.columns
            .iter()
            .map(|field| field.name().clone())
            .collect()
    }
}

impl FromStr for Ddl {
    type Err = Error;

    fn from_str(statement: &str) -> Result<Self, Error> {
        let parsed = Tokens::new(statement).and_then(|mut tokens| create_table(&mut tokens));
        parsed.map_err(|cause| Error::Options(format!("in the DDL, {cause}")))
    }
}

fn create_table(tokens: &mut Tokens) -> Parsed<Ddl> {
    tokens.expect("CREATE")?;
    while ["TEMPORARY", "EXTERNAL", "MANAGED", "TRANSACTIONAL"]
        .iter()
        .any(|kind| tokens.take(kind))
    {}
    tokens.expect("TABLE")?;
    tokens.take("IF NOT EXISTS");
    while tokens.name().map(|_| tokens.take("."))? {}
    let columns = tokens.columns()?;
    let mut clauses = Clauses::default();
    while !tokens.is_empty() && !tokens.take(";") {
        clauses.read_one(tokens)?;
    }
    if !tokens.is_empty() {
        return Err(tokens.expected("only one statement"));
    }
    let serde = clauses.serde.as_deref().unwrap_or(LAZY_SIMPLE);
    Ok(Ddl {
        row_format: RowFormat::new(serde, &clauses.properties)?,
        location: clauses.location,
        columns,
        partitions: clauses.partitions,
    })
}

/// What follows the columns.
#[derive(Default)]
struct Clauses {
    partitions: Vec<Field>,
    serde: Option<String>,
    properties: Vec<Property>,
    location: Option<String>,
}

impl Clauses {
    fn read_one(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        if let Some((_, name)) = DELIMITED.iter().find(|(clause, _)| tokens.take(clause)) {
            self.properties.push(Property {
                name: (*name).to_owned(),
                value: tokens.text()?,
                is_for_serde: true,
            });
        } else if tokens.take("PARTITIONED BY") {
            self.partitions = tokens.columns()?;
        } else if tokens.take("ROW FORMAT SERDE") || tokens.take("STORED BY") {
            self.serde = Some(tokens.text().or_else(|_| tokens.name())?);
        } else if tokens.take("WITH SERDEPROPERTIES") {
            self.read_properties(tokens, true)?;
        } else if tokens.take("TBLPROPERTIES") {
            self.read_properties(tokens, false)?;
        } else if tokens.take("LOCATION") {
            // Hadoop writes a local path with one slash, which is no URL.
            let location = tokens.text()?;
            let path = location
                .strip_prefix("file:")
                .filter(|path| !path.starts_with("//"));
            self.location = Some(path.unwrap_or(&location).to_owned());
        } else if tokens.take("STORED AS") {
            self.read_storage(tokens)?;
        } else if ["CLUSTERED BY", "SORTED BY", "SKEWED BY", "ON"]
            .iter()
            .any(|start| tokens.take(start))
        {
            tokens.skip_parentheses()?;
        } else if tokens.take("INTO") {
            tokens.name()?;
            tokens.expect("BUCKETS")?;
        } else if tokens.take("COMMENT") || tokens.take("OUTPUTFORMAT") {
            tokens.text()?;
        } else if !tokens.take("ROW FORMAT DELIMITED") {
            return Err(tokens.expected("a clause of Hive's CREATE TABLE"));
        }
        Ok(())
    }

    fn read_properties(&mut self, tokens: &mut Tokens, is_for_serde: bool) -> Parsed<()> {
        tokens.expect("(")?;
        self.properties.extend(tokens.list(")", |tokens| {
            Ok(Property {
                name: tokens.text()?,
                value: tokens.expect("=").and_then(|()| tokens.text())?,
                is_for_serde,
            })
        })?);
        Ok(())
    }

    fn read_storage(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        if tokens.take("JSONFILE") {
            self.serde = Some(JSON.to_owned());
        } else if tokens.take("INPUTFORMAT") {
            let class = tokens.text()?;
            if !LINE_INPUT_FORMATS.contains(&class.rsplit('.').next().unwrap_or_default()) {
                return Err(format!(
                    "the input format {} is not supported",
                    quoted(class)
                ));
            }
        } else if !tokens.take("TEXTFILE") {
            return Err(format!(
                "STORED AS {} is not supported",
                quoted(tokens.name()?)
            ));
        }
        Ok(())
    }
}
