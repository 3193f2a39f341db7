//! Text as Parquet. Each row group is written as a small file of its own, which is read back and
//! compared with its rows. Its columns are then copied into the output as they are.

use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use lzofs_core::client::Client;
use lzofs_format::error::Error;
use lzofs_rows::StoredText;
use lzofs_table::DataFile;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use crate::about;
use crate::columns::Columns;
use crate::record::Amount;
use crate::sink::{Sink, mismatch};
use crate::text::ZSTD_LEVEL;
use crate::units::{Admission, Units};

/// Of a row group's batches in memory.
const UNIT: usize = 30 << 20;
const ROWS_COMPARED_AT_ONCE: usize = 8192;

type Parquet<T> = std::result::Result<T, ParquetError>;

fn writer<W: Write + Send>(into: W, schema: SchemaRef) -> Parquet<ArrowWriter<W>> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?))
        .set_max_row_group_row_count(None)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    ArrowWriter::try_new(into, schema, Some(properties.build()))
}

/// `None` if the file does not give the same rows back.
fn checked_file(batches: &[RecordBatch]) -> Parquet<Option<(Bytes, ParquetMetaData)>> {
    let mut file = Vec::new();
    let mut encoder = writer(&mut file, batches[0].schema())?;
    batches.iter().try_for_each(|batch| encoder.write(batch))?;
    let (metadata, file) = (encoder.close()?, Bytes::from(file));

    let reader = ParquetRecordBatchReaderBuilder::try_new(file.clone())?;
    let mut expected = batches.iter().cloned();
    let mut rest: Option<RecordBatch> = None;
    for decoded in reader.with_batch_size(ROWS_COMPARED_AT_ONCE).build()? {
        let mut decoded = decoded?;
        while decoded.num_rows() > 0 {
            let Some(original) = rest.take().or_else(|| expected.next()) else {
                return Ok(None);
            };
            let rows = original.num_rows().min(decoded.num_rows());
            if original.slice(0, rows).columns() != decoded.slice(0, rows).columns() {
                return Ok(None);
            }
            let after = |batch: &RecordBatch| batch.slice(rows, batch.num_rows() - rows);
            rest = Some(after(&original)).filter(|rest| rest.num_rows() > 0);
            decoded = after(&decoded);
        }
    }
    Ok((rest.is_none() && expected.next().is_none()).then_some((file, metadata)))
}

fn append<W: Write + Send>(
    output: &mut SerializedFileWriter<W>,
    file: &Bytes,
    metadata: &ParquetMetaData,
) -> Parquet<()> {
    for group in metadata.row_groups() {
        let mut copy = output.next_row_group()?;
        for column in group.columns() {
            let described = ColumnCloseResult {
                bytes_written: column.compressed_size() as u64,
                rows_written: group.num_rows() as u64,
                metadata: column.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            copy.append_column(file, described)?;
        }
        copy.close()?;
    }
    Ok(())
}

/// Keeps what is written from some point on.
struct Ending<'a> {
    sink: &'a mut Sink,
    kept: Option<Vec<u8>>,
}

impl Write for Ending<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.kept.iter_mut().for_each(|kept| kept.extend(bytes));
        self.sink.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes the footer. Returns whether it reads back with these rows, and with columns that fill
/// the file.
fn close(mut output: SerializedFileWriter<Ending<'_>>, rows: u64) -> Parquet<bool> {
    output.flush()?;
    let footer_start = output.inner().sink.size;
    output.inner_mut().kept = Some(Vec::new());
    let footer = Bytes::from(output.into_inner()?.kept.unwrap_or_default());
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&footer)?;
    let mut columns = metadata
        .row_groups()
        .iter()
        .flat_map(|group| group.columns());
    let end = columns.try_fold(b"PAR1".len() as u64, |end, column| {
        let (start, len) = column.byte_range();
        (start == end).then_some(end + len)
    });
    Ok(end == Some(footer_start) && metadata.file_metadata().num_rows() as u64 == rows)
}

pub fn to_parquet(
    client: &Arc<Client>,
    file: &DataFile,
    columns: &Columns,
    admission: &Admission<'_>,
    sink: &mut Sink,
) -> crate::Result<Amount> {
    let path = file.location.name();
    let failed = |error: ParquetError| about(&path)(Error::failed(error));
    // A partition is read too, though it is not stored, since a file that has it must agree.
    let schema = &columns.table.schema().columns;
    let all = Vec::from_iter(0..schema.fields().len());
    let batches = columns
        .table
        .batches(vec![StoredText::of_file(client, file)], &all)?;
    let stored = schema
        .project(&columns.stored)
        .map_err(|error| failed(error.into()))?;
    let output = writer(Ending { sink, kept: None }, stored.into());
    let (mut output, _) = output
        .and_then(ArrowWriter::into_serialized_writer)
        .map_err(failed)?;

    let mut units = Units::new(admission, |(file, metadata)| {
        append(&mut output, &file, &metadata).map_err(Error::failed)
    });
    let encode = |unit: Vec<RecordBatch>| {
        move || {
            checked_file(&unit)
                .map_err(Error::failed)?
                .ok_or_else(mismatch)
        }
    };
    let (mut rows, mut unit, mut bytes) = (0, Vec::new(), 0);
    for batch in batches {
        let batch = batch
            .map_err(|error| columns.with_true_remedy(error))?
            .project(&columns.stored)
            .map_err(|error| failed(error.into()))?;
        rows += batch.num_rows() as u64;
        bytes += batch.get_array_memory_size();
        unit.push(batch);
        units.make_room(bytes).map_err(about(&path))?;
        if bytes >= UNIT {
            units.start(encode(take(&mut unit)));
            bytes = 0;
        }
    }
    if !unit.is_empty() {
        units.start(encode(unit));
    }
    units.finish().map_err(about(&path))?;
    match close(output, rows).map_err(failed)? {
        true => Ok(Amount::Rows(rows)),
        false => Err(about(&path)(mismatch())),
    }
}
