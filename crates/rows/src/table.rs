//! A table whose columns are settled, and whose files can be read in any order or number.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use lzofs_threads::PerProcess;

use crate::column::Column;
use crate::decode::{Columns, Decoder, Wanted};
use crate::dialect::Dialect;
use crate::error::quoted;
use crate::names::{Names, first_repeated};
use crate::pipeline::{Pipeline, Workers};
use crate::schema::Description;
use crate::text::chunks::Top;
use crate::values::{Rules, Scalar, Value};
use crate::{Batches, Error, Format, Input, Problem, Result, RowOptions, TableSchema};

/// It survives a `fork`, though its [`Batches`] do not.
pub struct Table {
    schema: TableSchema,
    columns: Arc<Columns>,
    partitions: Arc<Partitions>,
    threads: usize,
    workers: PerProcess<Arc<Workers>>,
}

impl Table {
    /// Settles the columns of the table whose files are `inputs`. It reads the starts of two of
    /// them at most, unless the options ask for more or those have no rows.
    pub fn describe(
        options: &RowOptions,
        inputs: &[Arc<dyn Input>],
        threads: usize,
    ) -> Result<Self> {
        let description = Description {
            options,
            dialect: &Arc::new(Dialect::new(options)?),
            inputs,
        };
        Self::with_schema(options, description.schema(Workers::new(threads))?, threads)
    }

    /// The table that [`Self::describe`] gave this schema under these options. It reads nothing.
    pub fn with_schema(options: &RowOptions, schema: TableSchema, threads: usize) -> Result<Self> {
        let (dialect, fields) = (Dialect::new(options)?, schema.columns.fields());
        let names: Names = fields.iter().map(|field| field.name()).collect();
        if let Some(name) = first_repeated(names.all()) {
            return Err(Error::Options(format!(
                "two columns are named {}",
                quoted(name)
            )));
        }
        let mut scalars = Vec::new();
        for field in fields {
            let refuse =
                |cause: &str| Error::Options(format!("column {}: {cause}", quoted(field.name())));
            let scalar = Column::new(field, 0)
                .map_err(|cause| refuse(&cause))?
                .scalar();
            let is_partition = schema.partitions.contains(field.name());
            if scalar.is_none()
                && (is_partition || matches!(dialect.format, Format::Csv | Format::Lines))
            {
                return Err(refuse(
                    "only the fields of Hive's text and of JSON can be nested",
                ));
            }
            scalars.push(scalar.filter(|_| is_partition));
        }
        let stored = schema.stored_names(&dialect);
        if dialect.column_names.is_some() && names.assigned(&stored).unknown.len() == stored.len() {
            let cause = format!(
                "the schema has none of the columns {}",
                quoted(stored.join(","))
            );
            return Err(Error::Options(cause));
        }
        let columns = Arc::new(Columns {
            dialect: Arc::new(dialect),
            schema: Arc::clone(&schema.columns),
            names,
            stored,
        });
        Ok(Self {
            partitions: Arc::new(Partitions {
                table: Arc::clone(&columns),
                scalars,
            }),
            schema,
            columns,
            threads,
            workers: PerProcess::new(),
        })
    }

    pub fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn projected(&self, columns: &[usize]) -> Result<SchemaRef> {
        let schema = self.schema.columns.project(columns);
        schema
            .map(Arc::new)
            .map_err(|error| Error::Options(error.to_string()))
    }

    /// The rows of `inputs`, in order. Only the `columns` at these places in the schema are parsed.
    pub fn batches(&self, inputs: Vec<Arc<dyn Input>>, columns: &[usize]) -> Result<Batches> {
        let (table, partitions) = (Arc::clone(&self.columns), Arc::clone(&self.partitions));
        let (schema, columns) = (self.projected(columns)?, columns.to_vec());
        let own_schema = Arc::clone(&schema);
        let plan = move |input: &Arc<dyn Input>, top: &Top| {
            let wanted = |&index: &usize| {
                let folder = partitions.value(&**input, index)?;
                Ok(Wanted { index, folder })
            };
            let wanted = columns.iter().map(wanted).collect::<Result<_>>()?;
            let decoder = Decoder::new(&table, wanted, &own_schema, top);
            decoder.map_err(|problem| input.refused(Some(top.header_line), problem))
        };
        let workers = Arc::clone(self.workers.get(|| Workers::new(self.threads)));
        let pipeline = Pipeline::new(workers, &self.columns.dialect, inputs, Box::new(plan));
        Ok(Batches::new(schema, pipeline))
    }

    /// The partition columns, with a row for each of `inputs`. It opens none of them.
    pub fn partition_values(&self, inputs: &[Arc<dyn Input>]) -> Result<RecordBatch> {
        let fields = self.schema.columns.fields();
        let is_partition = |&index: &usize| self.partitions.scalars[index].is_some();
        let indices: Vec<usize> = (0..fields.len()).filter(is_partition).collect();
        let (mut arrays, invalid) = (Vec::new(), |error| Error::Options(format!("{error}")));
        for &index in &indices {
            let mut column = Column::new(&fields[index], inputs.len()).map_err(Error::Options)?;
            for input in inputs {
                column.push(
                    &self
                        .partitions
                        .value(&**input, index)?
                        .unwrap_or(Value::Null),
                );
            }
            arrays.push(column.finish().map_err(invalid)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(inputs.len()));
        RecordBatch::try_new_with_options(self.projected(&indices)?, arrays, &options)
            .map_err(invalid)
    }
}

struct Partitions {
    table: Arc<Columns>,
    /// For each column of the table that is a partition, its type.
    scalars: Vec<Option<Scalar>>,
}

impl Partitions {
    /// What the folders of `input` say of the column at `index`. `None` if that is no partition.
    fn value(&self, input: &dyn Input, index: usize) -> Result<Option<Value<'static>>> {
        let Some(scalar) = self.scalars[index] else {
            return Ok(None);
        };
        let mut folders = input.partition().iter().rev();
        let folder = folders.find(|(name, _)| self.table.names.find(name) == Some(index));
        let Some((name, Some(text))) = folder else {
            return Ok(Some(Value::Null));
        };
        let value = scalar
            .read(text.as_bytes().into(), Rules::Plain)
            .map_err(|_| {
                let data_type = self.table.schema.field(index).data_type();
                let what = format!(
                    "the folder's value {} does not fit {data_type}",
                    quoted(text)
                );
                let remedy = "Give the column another type, or exclude the folder";
                input.refused(None, Problem::new(what, remedy).in_column(name))
            })?;
        Ok(Some(value.into_owned()))
    }
}
