//! Hive's columns and types, as Arrow's.

use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};

use super::tokens::{Parsed, Tokens};
use crate::MAX_NESTING;
use crate::error::quoted;
use crate::values::HIVE_TYPE;

const TABLE_CONSTRAINTS: [&str; 3] = ["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY"];
/// What may follow a column's type, and says nothing about its text.
const COLUMN_REMARKS: [&str; 9] = [
    "COMMENT",
    "NOT NULL",
    "NULL",
    "DEFAULT",
    "PRIMARY KEY",
    "UNIQUE",
    "CHECK",
    "CONSTRAINT",
    "REFERENCES",
];

impl Tokens {
    /// Columns in parentheses.
    pub fn columns(&mut self) -> Parsed<Vec<Field>> {
        self.expect("(")?;
        let columns = self.list(")", |tokens| {
            if TABLE_CONSTRAINTS.iter().any(|start| tokens.take(start)) {
                tokens.skip_item();
                return Ok(None);
            }
            let field = tokens.name().and_then(|name| tokens.field(&name, 0))?;
            if COLUMN_REMARKS.iter().any(|start| tokens.take(start)) {
                tokens.skip_item();
            }
            Ok(Some(field))
        })?;
        Ok(columns.into_iter().flatten().collect())
    }

    /// The field whose type comes next.
    fn field(&mut self, name: &str, depth: usize) -> Parsed<Field> {
        if depth > MAX_NESTING {
            return Err(format!("a type is nested deeper than {MAX_NESTING} levels"));
        }
        let type_name = self.name()?.to_ascii_lowercase();
        let data_type = match type_name.as_str() {
            "boolean" => DataType::Boolean,
            "tinyint" => DataType::Int8,
            "smallint" => DataType::Int16,
            "int" | "integer" => DataType::Int32,
            "bigint" => DataType::Int64,
            "float" => DataType::Float32,
            "double" => {
                self.take("PRECISION");
                DataType::Float64
            }
            "decimal" | "numeric" | "dec" => match self.numbers()?[..] {
                [] => DataType::Decimal128(10, 0),
                [precision @ 1..=38] => DataType::Decimal128(precision as u8, 0),
                [precision @ 1..=38, scale] if scale <= precision => {
                    DataType::Decimal128(precision as u8, scale as i8)
                }
                _ => {
                    return Err(format!(
                        "the decimal {} has no valid precision and scale",
                        quoted(name)
                    ));
                }
            },
            "string" => DataType::Utf8,
            "char" | "varchar" => {
                let [length] = self.numbers()?[..] else {
                    return Err(format!("the {type_name} {} needs one length", quoted(name)));
                };
                let metadata = [(HIVE_TYPE.to_owned(), format!("{type_name}({length})"))];
                return Ok(Field::new(name, DataType::Utf8, true)
                    .with_metadata(std::collections::HashMap::from(metadata)));
            }
            "binary" => DataType::Binary,
            "date" => DataType::Date32,
            "timestamp" if self.take("WITH LOCAL TIME ZONE") => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            // Nanoseconds would not reach 9999-12-31, which stands for "never" in many tables.
            "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
            "void" => DataType::Null,
            "array" | "map" | "struct" => self.nested(&type_name, depth + 1)?,
            _ => {
                return Err(format!(
                    "the type {type_name} of {} is not supported",
                    quoted(name)
                ));
            }
        };
        Ok(Field::new(name, data_type, true))
    }

    fn nested(&mut self, kind: &str, depth: usize) -> Parsed<DataType> {
        self.expect("<")?;
        let data_type = match kind {
            "array" => DataType::List(self.field("item", depth)?.into()),
            "map" => {
                let key = self.field("key", depth)?.with_nullable(false);
                self.expect(",")?;
                let entries = DataType::Struct(vec![key, self.field("value", depth)?].into());
                DataType::Map(Arc::new(Field::new("entries", entries, false)), false)
            }
            _ => {
                return Ok(DataType::Struct(
                    self.list(">", |tokens| tokens.member(depth))?.into(),
                ));
            }
        };
        self.expect(">").map(|()| data_type)
    }

    fn member(&mut self, depth: usize) -> Parsed<Field> {
        let name = self.name()?;
        self.take(":");
        let field = self.field(&name, depth)?;
        if self.take("COMMENT") {
            self.text()?;
        }
        Ok(field)
    }

    /// Any numbers in parentheses.
    fn numbers(&mut self) -> Parsed<Vec<u16>> {
        let number = |tokens: &mut Self| {
            let word = tokens.name()?;
            word.parse()
                .map_err(|_| format!("{} is no length or precision", quoted(word)))
        };
        if self.take("(") {
            self.list(")", number)
        } else {
            Ok(Vec::new())
        }
    }
}
