//! The columns of the Parquet that text becomes, and keeping them the same from run to run.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{Field, Schema};
use lzofs_rows::{INFER_ALL, Input, RowOptions, Table, TableSchema, field_of, type_of};

use crate::record::Settings;
use crate::{Error, Result};

type Column = (String, String);

pub struct Columns {
    pub table: Table,
    /// The places in the table's schema of those that an output stores.
    pub stored: Vec<usize>,
    /// Whether an earlier run has fixed their types.
    is_recorded: bool,
}

/// As Spark and Hive compare them.
fn is_same_name(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// Adds the columns that `all` lacks. Fails with what differs.
pub fn join_settings(all: &mut Settings, more: &Settings) -> std::result::Result<(), String> {
    let names = all.options.keys().chain(more.options.keys());
    let shown =
        |value: Option<&String>| value.map_or("none".to_owned(), |value| format!("{value:?}"));
    for name in names {
        let (recorded, given) = (all.options.get(name), more.options.get(name));
        if recorded != given {
            return Err(format!(
                "{name} is {}, and not {}",
                shown(recorded),
                shown(given)
            ));
        }
    }
    if all.source != more.source {
        return Err("its source is another".to_owned());
    }
    // Nearly always so, and a table may have thousands of columns and of folders.
    if all.columns.starts_with(&more.columns) {
        return Ok(());
    }
    for (name, given) in &more.columns {
        match all
            .columns
            .iter()
            .find(|known| is_same_name(&known.0, name))
        {
            Some((_, recorded)) if recorded != given => {
                return Err(format!(
                    "the column {name:?} is {recorded}, and not {given}"
                ));
            }
            Some(_) => {}
            None => all.columns.push((name.clone(), given.clone())),
        }
    }
    Ok(())
}

impl Columns {
    /// `in_folders` has the partitions that the outputs' folders name, and that they do not store.
    pub fn settle(
        options: &RowOptions,
        inputs: &[Arc<dyn Input>],
        in_folders: &HashSet<String>,
        recorded: &[Column],
        threads: usize,
    ) -> Result<Self> {
        let mut table = Table::describe(options, inputs, threads)?;
        let is_in_folders = |schema: &TableSchema, field: &Field| {
            schema.partitions.contains(field.name())
                && (inputs.is_empty()
                    || in_folders
                        .iter()
                        .any(|name| is_same_name(name, field.name())))
        };
        if options.infers_types() && !recorded.is_empty() {
            let inferred = table.schema();
            let fields = recorded
                .iter()
                .map(|(name, type_name)| field_of(name, type_name));
            let mut fields = fields.collect::<Result<Vec<Field>>>()?;
            let is_new = |field: &&Arc<Field>| {
                !recorded
                    .iter()
                    .any(|known| is_same_name(&known.0, field.name()))
            };
            fields.extend(
                inferred
                    .columns
                    .fields()
                    .iter()
                    .filter(is_new)
                    .map(|field| (**field).clone()),
            );
            let schema = TableSchema {
                columns: Arc::new(Schema::new(fields)),
                partitions: inferred.partitions.clone(),
            };
            table = Table::with_schema(options, schema, threads)?;
        }
        let fields = table.schema().columns.fields().iter().enumerate();
        let stored = fields.filter(|(_, field)| !is_in_folders(table.schema(), field));
        let stored = Vec::from_iter(stored.map(|(at, _)| at));
        if stored.is_empty() && !inputs.is_empty() {
            return Err(Error::Options(
                "the text has no columns; give a schema".to_owned(),
            ));
        }
        Ok(Self {
            table,
            stored,
            is_recorded: !recorded.is_empty(),
        })
    }

    /// Inferring anew cannot change a type that outputs already have.
    pub fn with_true_remedy(&self, mut error: Error) -> Error {
        if let Error::Text { problem, .. } = &mut error
            && self.is_recorded
            && problem.remedy == INFER_ALL
        {
            problem.remedy = "An earlier run fixed the columns' types. For others, convert the \
                              table to a new destination";
        }
        error
    }

    /// For the record.
    pub fn described(&self) -> Vec<Column> {
        let fields = self
            .stored
            .iter()
            .map(|&at| self.table.schema().columns.field(at));
        fields
            .map(|field| (field.name().clone(), type_of(field)))
            .collect()
    }
}
