//! From a chunk of one file to a batch, with no I/O and no threads.

mod delimited;
mod hive;
pub mod json;
mod reading;

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{FieldRef, SchemaRef};

pub use self::delimited::{advance, check_width};
pub use self::reading::{BadCount, Reading};
use crate::column::Column;
use crate::dialect::Dialect;
use crate::error::{Faulty, quoted};
use crate::names::Names;
use crate::text::Syntax;
use crate::text::chunks::{Chunk, Top};
use crate::values::Value;
use crate::{Format, Problem};

/// About how much a batch may take beside the bytes of its strings.
const BATCH_BYTES: usize = 1 << 20;
pub const INFER_ALL: &str =
    r#"The columns were inferred from a sample. Pass infer="all", or a schema"#;

/// A column that a scan reads.
pub struct Wanted {
    /// Its place in the table's schema.
    pub index: usize,
    /// Its value in this file's folders, if it is a partition.
    pub folder: Option<Value<'static>>,
}

/// What all files of a table have in common.
pub struct Columns {
    pub dialect: Arc<Dialect>,
    pub schema: SchemaRef,
    pub names: Names,
    /// The names of a row's fields, where no header gives them.
    pub stored: Vec<String>,
}

pub struct Decoder {
    table: Arc<Columns>,
    wanted: Vec<Wanted>,
    /// Of the batches.
    schema: SchemaRef,
    syntax: Syntax,
    /// This file's names for its fields.
    stored: Vec<String>,
    /// For each column of the table, which of this file's fields it is.
    positions: Vec<Option<usize>>,
}

impl Decoder {
    /// Fails if the file's header does not suit the table.
    pub fn new(
        table: &Arc<Columns>,
        wanted: Vec<Wanted>,
        schema: &SchemaRef,
        top: &Top,
    ) -> Result<Self, Problem> {
        let stored = top.header.as_ref().unwrap_or(&table.stored);
        let found = table.names.assigned(stored);
        if top.header.is_some() {
            let name_at = |position: usize| quoted(&stored[position]);
            if found.unknown.len() == stored.len() {
                return Err(strange_header(stored));
            } else if let Some(&position) = found
                .unknown
                .first()
                .filter(|_| table.dialect.is_inferred())
            {
                return Err(Problem::new(
                    format!("the column {} is new", name_at(position)),
                    INFER_ALL,
                ));
            } else if let Some(&(position, _)) = found.repeated.first() {
                let what = format!(
                    "the header has {} twice, in different spellings",
                    name_at(position)
                );
                return Err(Problem::new(
                    what,
                    "Pass a schema that spells the columns as the header does",
                ));
            }
        }
        Ok(Self {
            table: Arc::clone(table),
            wanted,
            schema: Arc::clone(schema),
            syntax: top.syntax,
            stored: stored.clone(),
            positions: found.positions,
        })
    }

    fn field(&self, wanted: &Wanted) -> &FieldRef {
        &self.table.schema.fields()[wanted.index]
    }

    fn new_columns(&self, rows: usize) -> Vec<Column> {
        let new =
            |wanted| Column::new(self.field(wanted), rows).expect("the table checked its types");
        self.wanted.iter().map(new).collect()
    }

    /// How many rows a chunk should have. Short rows under many columns take far more than their text.
    pub fn rows_per_batch(&self) -> usize {
        let repeated = self.wanted.iter().map(|wanted| match &wanted.folder {
            Some(Value::Bytes(bytes)) => bytes.len(),
            _ => 0,
        });
        let own: usize = self.new_columns(0).iter().map(Column::bytes_per_row).sum();
        (BATCH_BYTES / (own + repeated.sum::<usize>()).max(8)).max(64)
    }

    pub fn decode(&self, chunk: &Chunk) -> Faulty<(RecordBatch, BadCount)> {
        let text = &chunk.text[..];
        let mut reading = Reading::new(&self.table.dialect, self.syntax, text);
        let mut columns = self.new_columns(chunk.lines as usize);
        let rows = match self.table.dialect.format {
            Format::Json => self.read_json(text, &mut columns, &mut reading)?,
            _ => self.read_delimited(text, &mut columns, &mut reading)?,
        };
        for (column, wanted) in columns.iter_mut().zip(&self.wanted) {
            if let Some(value) = &wanted.folder {
                (0..rows).for_each(|_| column.push(value));
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let arrays = columns
            .into_iter()
            .map(Column::finish)
            .collect::<Result<_, _>>();
        let batch = arrays.and_then(|arrays| {
            RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays, &options)
        });
        let refused = |error| {
            let what = format!("the rows from here on do not suit the schema: {error}");
            Problem::new(what, "Pass a schema that allows them").at(0)
        };
        Ok((batch.map_err(refused)?, reading.bad))
    }
}

/// For a file that stores a column that its folders name too.
fn differs_from_folder(text: &[u8]) -> Problem {
    let what = format!(
        "{} differs from the value in the folder's name",
        quoted(text)
    );
    Problem::new(what, "Pass partitions=False to read the file's own values")
}

pub fn strange_header(names: &[String]) -> Problem {
    let what = format!(
        "the header {} names none of the table's columns",
        quoted(names.join(","))
    );
    Problem::new(
        what,
        "If the file has no header, pass column_names. If a title comes first, pass skip_rows",
    )
}
