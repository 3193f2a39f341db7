//! The batches of a scan, and the count of the bad values that it has let pass.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use lzofs_storage::shown;

use crate::Result;
use crate::decode::{BadCount, Decoder};
use crate::error::Faulty;
use crate::pipeline::{Pipeline, Work};
use crate::text::chunks::Chunk;

impl Work for Decoder {
    type Output = (RecordBatch, BadCount);

    fn rows_per_chunk(&self) -> usize {
        self.rows_per_batch()
    }

    fn run(&self, chunk: &Chunk) -> Faulty<Self::Output> {
        let (batch, mut bad) = self.decode(chunk)?;
        bad.count += chunk.replaced;
        Ok((batch, bad))
    }
}

/// The rows of some files, in order. No batch is empty, and none follows an error.
///
/// It reads nothing until it is asked, and must stay in the process that made it.
pub struct Batches {
    schema: SchemaRef,
    pipeline: Pipeline<Decoder>,
    bad_values: u64,
    /// The first bad value and its file, until the warning has been given.
    example: Option<String>,
}

impl Batches {
    pub(crate) fn new(schema: SchemaRef, pipeline: Pipeline<Decoder>) -> Self {
        Self {
            schema,
            pipeline,
            bad_values: 0,
            example: None,
        }
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// How many values in the batches so far became null or got U+FFFD.
    pub fn bad_values(&self) -> u64 {
        self.bad_values
    }

    fn warn(&mut self) {
        if let Some(example) = self.example.take() {
            let count = self.bad_values;
            tracing::warn!("bad values became null or got U+FFFD: {count}, the first in {example}");
        }
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        for done in self.pipeline.by_ref() {
            let (input, (batch, bad)) = match done {
                Ok(done) => done,
                Err(error) => return Some(Err(error)),
            };
            if self.bad_values == 0 && bad.count > 0 {
                let what = bad.example.as_deref().unwrap_or("bytes that are not text");
                self.example = Some(format!("{}: {what}", shown(&input.path())));
            }
            self.bad_values += bad.count;
            if batch.num_rows() > 0 {
                return Some(Ok(batch));
            }
        }
        self.warn();
        None
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.warn();
    }
}
