//! Which columns a table has: declared or inferred, in its files or in its folders.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

use crate::decode::json::Object;
use crate::decode::strange_header;
use crate::dialect::Dialect;
use crate::error::{Faulty, quoted};
use crate::infer::Guesses;
use crate::names::Names;
use crate::pipeline::{Pipeline, Work, Workers};
use crate::text::chunks::{Chunk, Chunks, Top};
use crate::text::fields::Fields;
use crate::values::{Rules, Scalar};
use crate::{Error, Format, Infer, Input, Problem, Result, RowOptions};

/// With the options, this is all that another process needs to read a table's files alike.
#[derive(Clone, Debug, PartialEq)]
pub struct TableSchema {
    pub columns: SchemaRef,
    /// The names of the columns whose values are in the folders' names.
    pub partitions: Vec<String>,
}

/// The top of a file, and its first chunk.
type Start = (Top, Option<Chunk>);

pub struct Description<'a> {
    pub options: &'a RowOptions,
    pub dialect: &'a Arc<Dialect>,
    pub inputs: &'a [Arc<dyn Input>],
}

impl Description<'_> {
    pub fn schema(&self, workers: Arc<Workers>) -> Result<TableSchema> {
        let declared = self.declared()?;
        let mut fields = match (declared, self.options.infer) {
            (Some(declared), _) => declared,
            (None, Infer::Sample) => self.inferred(self.infer_from_sample()?)?,
            (None, Infer::All) => self.inferred(self.infer_from_all(workers)?)?,
        };
        let partitions = match self.options.partitions {
            true => self.add_partitions(&mut fields)?,
            false => Vec::new(),
        };
        let metadata = self
            .options
            .schema
            .as_ref()
            .map(|schema| schema.metadata().clone());
        let schema = TableSchema {
            columns: Arc::new(Schema::new_with_metadata(
                fields,
                metadata.unwrap_or_default(),
            )),
            partitions,
        };
        match self.dialect.format {
            _ if self.dialect.is_inferred() && self.dialect.column_names.is_none() => {}
            Format::Hive => self.check_hive_sample(&schema)?,
            // Rows of the wrong width are no error here, so they would not show a wrong delimiter.
            Format::Csv if self.dialect.may_be_ragged => self.check_hive_sample(&schema)?,
            Format::Json => self.check_json_sample(&schema)?,
            Format::Csv | Format::Lines => {}
        }
        Ok(schema)
    }

    fn declared(&self) -> Result<Option<Vec<Field>>> {
        let given = self.options.schema.as_ref();
        let given = given.map(|schema| schema.fields().iter().map(|field| (**field).clone()));
        let Some(ddl) = &self.options.ddl else {
            let is_lines = self.dialect.format == Format::Lines;
            let line = || vec![Field::new("value", DataType::Utf8, true)];
            return Ok(given.map(Iterator::collect).or(is_lines.then(line)));
        };
        let partitions = ddl.partitions.iter().filter(|_| self.options.partitions);
        let mut fields: Vec<Field> = ddl.columns.iter().chain(partitions).cloned().collect();
        let names: Names = fields.iter().map(Field::name).collect();
        for field in given.into_iter().flatten() {
            let unknown =
                || Error::Options(format!("the DDL has no column {}", quoted(field.name())));
            let column = names.find(field.name()).ok_or_else(unknown)?;
            fields[column] = field.with_name(&names.all()[column]);
        }
        Ok(Some(fields))
    }

    /// Makes a column of each name in the folders, unless there is one. Returns their names.
    fn add_partitions(&self, fields: &mut Vec<Field>) -> Result<Vec<String>> {
        let mut names: Names = fields.iter().map(Field::name).collect();
        let declared = if self.dialect.is_inferred() {
            0
        } else {
            fields.len()
        };
        // Each partition's column, and whether its values are all integers, if it has any.
        let mut found: Vec<(usize, Option<bool>)> = Vec::new();
        for (name, value) in self.inputs.iter().flat_map(|input| input.partition()) {
            let column = names.find(name).unwrap_or_else(|| {
                names.push(name);
                fields.push(Field::new(name, DataType::Utf8, true));
                fields.len() - 1
            });
            let at = found
                .iter()
                .position(|(own, _)| *own == column)
                .unwrap_or_else(|| {
                    found.push((column, None));
                    found.len() - 1
                });
            if let Some(text) = value {
                let is_integer = Scalar::INT64
                    .bits(text.as_bytes(), Rules::Lossless)
                    .is_some();
                *found[at].1.get_or_insert(true) &= is_integer;
            }
        }
        for &(column, are_integers) in found.iter().filter(|(column, _)| *column >= declared) {
            let data_type = if are_integers == Some(true) {
                DataType::Int64
            } else {
                DataType::Utf8
            };
            fields[column].set_data_type(data_type);
        }
        let mut partitions: Vec<String> = found
            .iter()
            .map(|(column, _)| names.all()[*column].clone())
            .collect();
        for field in self.options.ddl.iter().flat_map(|ddl| &ddl.partitions) {
            if self.inputs.is_empty() {
                partitions.push(field.name().clone());
            } else if !partitions.contains(field.name()) {
                let name = quoted(field.name());
                return Err(Error::Options(format!(
                    "no folder names the DDL's partition {name}. Pass partitions=False to read without it"
                )));
            }
        }
        Ok(partitions)
    }

    fn start_of(&self, input: &Arc<dyn Input>) -> Result<Start> {
        let content = input.open().map_err(|cause| input.failed(cause))?;
        let mut chunks = Chunks::new(input, content, self.dialect)?;
        let chunk = chunks.next(usize::MAX / 2, Vec::new())?;
        Ok((chunks.top, chunk))
    }

    /// The starts of the first and the last file that have rows, each read only when it is asked
    /// for. A file that cannot be read ends the search from its side: a query that needs it will
    /// fail over it, and one that does not should not.
    fn sample(&self) -> impl Iterator<Item = (&Arc<dyn Input>, Result<Start>)> {
        let (mut inputs, mut ends_left) = (self.inputs.iter(), 2);
        std::iter::from_fn(move || {
            let input = match ends_left {
                2 => inputs.next()?,
                1 => inputs.next_back()?,
                _ => return None,
            };
            let start = self.start_of(input);
            let is_empty = |chunk: &Chunk| chunk.text.trim_ascii().is_empty();
            ends_left -= usize::from(
                !matches!(&start, Ok((_, chunk)) if chunk.as_ref().is_none_or(is_empty)),
            );
            Some((input, start))
        })
    }

    /// The sample's chunks, for a check that is no reason to fail over a file that cannot be read.
    fn sample_chunks(&self) -> impl Iterator<Item = Result<(&Arc<dyn Input>, Chunk)>> {
        self.sample().filter_map(|(input, start)| match start {
            Ok((_, chunk)) => Some(Ok((input, chunk?))),
            Err(error) => error.is_interruption().then_some(Err(error)),
        })
    }

    fn known_names(&self) -> Guesses {
        Guesses::named(self.dialect.column_names.as_deref().unwrap_or_default())
    }

    /// Spark and Hive write CSV with no header, whose first row must not be lost as one.
    fn inferred(&self, guesses: Guesses) -> Result<Vec<Field>> {
        if !self.dialect.has_header() || !guesses.are_names_a_row(self.dialect) {
            return Ok(guesses.fields());
        }
        let problem = Problem::new(
            format!(
                "the header {} looks like a row",
                quoted(guesses.names().join(","))
            ),
            "If the file has no header, pass column_names. If it has one, pass skip_rows=1 too",
        );
        let has_header = |input: &&Arc<dyn Input>| {
            (self.start_of(input)).is_ok_and(|(top, _)| top.header.is_some())
        };
        Err(match self.inputs.iter().find(has_header) {
            Some(input) => input.refused(None, problem),
            None => Error::Options(problem.to_string()),
        })
    }

    fn infer_from_sample(&self) -> Result<Guesses> {
        let (mut guesses, mut failure) = (self.known_names(), None);
        for (input, start) in self.sample() {
            let seen = start.and_then(|(top, chunk)| match chunk {
                Some(chunk) => Guesses::of_chunk(&chunk.text, &top, self.dialect)
                    .map_err(|fault| chunk.error(&**input, *fault)),
                None => Ok(Guesses::named(&top.header.unwrap_or_default())),
            });
            match seen {
                Ok(seen) => add_file(&mut guesses, seen, &**input, self.dialect)?,
                Err(error) if error.is_interruption() => return Err(error),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure
            .filter(|_| guesses.rows == 0)
            .map_or(Ok(guesses), Err)
    }

    fn infer_from_all(&self, workers: Arc<Workers>) -> Result<Guesses> {
        let (headers, seen_headers) = std::sync::mpsc::channel();
        let (mut guesses, mut failure, mut rest) = (self.known_names(), None, self.inputs);
        let add_headers = |guesses: &mut Guesses| {
            (seen_headers.try_iter()).try_for_each(
                |(input, names): (Arc<dyn Input>, Vec<String>)| {
                    add_file(guesses, Guesses::named(&names), &*input, self.dialect)
                },
            )
        };
        while !rest.is_empty() {
            let (dialect, headers) = (Arc::clone(self.dialect), headers.clone());
            let plan = move |input: &Arc<dyn Input>, top: &Top| {
                // A file with no rows has no chunk that would tell its columns.
                let _ = headers.send((Arc::clone(input), top.header.clone().unwrap_or_default()));
                Ok(Inference(top.clone(), Arc::clone(&dialect)))
            };
            let inputs = std::mem::take(&mut rest);
            for seen in Pipeline::new(
                Arc::clone(&workers),
                self.dialect,
                inputs.to_vec(),
                Box::new(plan),
            ) {
                add_headers(&mut guesses)?;
                let error = match seen {
                    Ok((input, seen)) => {
                        add_file(&mut guesses, seen, &*input, self.dialect)?;
                        continue;
                    }
                    Err(error) if error.is_interruption() => return Err(error),
                    Err(error) => error,
                };
                // As in a sample, a file that cannot be read fails whoever needs it, and no one else.
                if let Error::Read { path, .. } | Error::Text { path, .. } = &error {
                    let failed = inputs.iter().position(|input| input.path() == *path);
                    rest = &inputs[failed.ok_or_else(|| error.clone())? + 1..];
                }
                failure.get_or_insert(error);
            }
        }
        add_headers(&mut guesses)?;
        failure
            .filter(|_| guesses.rows == 0)
            .map_or(Ok(guesses), Err)
    }

    /// Hive's rules take any line for a row, so text of another format would pass in silence.
    fn check_hive_sample(&self, schema: &TableSchema) -> Result<()> {
        let stored = schema.stored_names(self.dialect);
        // Where a schema has a partition before a stored column, the files may store both.
        let fields = schema.columns.fields().iter().take(stored.len());
        let is_doubtful =
            self.dialect.column_names.is_none() && fields.map(|field| field.name()).ne(&stored);
        if stored.len() < 2 && !is_doubtful {
            return Ok(());
        }
        let mut undelimited = None;
        for sampled in self.sample_chunks() {
            let (input, chunk) = sampled?;
            let mut fields = Fields::new(&chunk.text, self.dialect.syntax, usize::MAX);
            let mut width = 1;
            while fields.advance().unwrap_or(false) {
                width = fields
                    .rows
                    .iter()
                    .map(|row| row.field_count())
                    .fold(width, usize::max);
                if let Some(&row) = fields
                    .rows
                    .iter()
                    .find(|&&row| !fields.line(row).is_empty())
                {
                    undelimited.get_or_insert_with(|| (input, quoted(fields.line(row))));
                }
            }
            if is_doubtful && width > stored.len() {
                let what = format!(
                    "its rows have {width} fields, so they may store a column that the folders name"
                );
                return Err(input.refused(
                    None,
                    Problem::new(
                        what,
                        "Name the fields with column_names, or pass partitions=False",
                    ),
                ));
            } else if width > 1 || stored.len() == 1 {
                return Ok(());
            }
        }
        undelimited.map_or(Ok(()), |(input, line)| {
            let delimiter = quoted(self.dialect.syntax.delimiter.as_slice());
            let what = format!(
                "{} columns are declared, but no line holds the delimiter {delimiter}: {line}",
                stored.len()
            );
            Err(input.refused(None, Problem::new(what, "Pass another delimiter or format")))
        })
    }

    /// Objects that have none of the declared fields would be rows of nulls.
    fn check_json_sample(&self, schema: &TableSchema) -> Result<()> {
        let names: Names = schema.stored_names(self.dialect).into_iter().collect();
        let mut stranger = None;
        for sampled in self.sample_chunks() {
            let (input, chunk) = sampled?;
            for object in chunk
                .text
                .split(|&byte| byte == b'\n')
                .filter_map(Object::of)
            {
                if names.assigned(&object.keys).unknown.len() < object.keys.len() {
                    return Ok(());
                }
                stranger = stranger.or_else(|| Some((input, quoted(object.keys.first()?))));
            }
        }
        stranger
            .filter(|_| !names.all().is_empty())
            .map_or(Ok(()), |(input, key)| {
                let what = format!("no object has a field of the schema, but one has {key}");
                Err(input.refused(
                    None,
                    Problem::new(
                        what,
                        "Name a field that the objects have, or leave out the schema",
                    ),
                ))
            })
    }
}

/// Adds what one file shows. Two headers that share no name are most likely rows.
fn add_file(
    guesses: &mut Guesses,
    seen: Guesses,
    input: &dyn Input,
    dialect: &Dialect,
) -> Result<()> {
    let (before, own) = (guesses.names().len(), seen.names().to_vec());
    guesses.add(seen);
    if dialect.has_header()
        && before > 0
        && !own.is_empty()
        && guesses.names().len() == before + own.len()
    {
        return Err(input.refused(None, strange_header(&own)));
    }
    guesses
        .check_size()
        .map_err(|problem| input.refused(None, problem))
}

struct Inference(Top, Arc<Dialect>);

impl Work for Inference {
    type Output = Guesses;

    fn rows_per_chunk(&self) -> usize {
        usize::MAX / 2
    }

    fn run(&self, chunk: &Chunk) -> Faulty<Guesses> {
        Guesses::of_chunk(&chunk.text, &self.0, &self.1)
    }
}

impl TableSchema {
    /// The names of a row's fields, where no header gives them.
    pub(crate) fn stored_names(&self, dialect: &Dialect) -> Vec<String> {
        dialect.column_names.clone().unwrap_or_else(|| {
            let names = self.columns.fields().iter().map(|field| field.name());
            names
                .filter(|name| !self.partitions.contains(name))
                .cloned()
                .collect()
        })
    }
}
