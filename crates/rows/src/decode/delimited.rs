//! Hive's text, CSV and lines: a window of rows is cut into fields, and then read column by column.

use std::ops::Range;

use arrow_schema::DataType;

use super::reading::{Outcome, Reading, not_utf8};
use super::{Decoder, INFER_ALL, differs_from_folder};
use crate::column::{Column, Shape, Store};
use crate::dialect::Dialect;
use crate::error::{Faulty, quoted};
use crate::text::SPARKS_ESCAPE;
use crate::text::fields::{Fields, Row};
use crate::values::{Scalar, Value};
use crate::{BadValues, ExtraFields, Format, Problem};

/// A string up to this long is copied in one move.
const SHORT: usize = 16;

/// Moves to the next window, and leaves in it only the lines that are rows of a file with `width` columns.
pub fn advance(fields: &mut Fields<'_>, dialect: &Dialect, width: usize) -> Faulty<bool> {
    let has_more = fields.advance()?;
    if dialect.format == Format::Json || dialect.format == Format::Csv && width > 1 {
        fields.drop_blank_rows();
    }
    Ok(has_more)
}

/// Rejects a row of CSV that has not `width` fields, since its values may be in the wrong columns.
pub fn check_width(
    fields: &Fields<'_>,
    row: Row,
    width: usize,
    reading: &mut Reading<'_>,
) -> Outcome {
    let count = row.field_count();
    if count == width {
        return Ok(());
    }
    let (line, syntax) = (fields.line(row), reading.syntax);
    let is_escaped = |quote| line.windows(2).any(|pair| pair == [b'\\', quote]);
    let remedy = match reading.dialect.has_header() {
        _ if syntax.escape.is_none() && syntax.quote.is_some_and(is_escaped) => SPARKS_ESCAPE,
        true => {
            r#"If a title is above the header, pass skip_rows. Else check delimiter, quote and escape, or pass bad_values="null""#
        }
        false => {
            r#"Check column_names, skip_rows, delimiter, quote and escape, or pass bad_values="null""#
        }
    };
    reading.reject(|| {
        Problem::new(
            format!("{} has {count} fields, not {width}", quoted(line)),
            remedy,
        )
    })
}

impl Reading<'_> {
    /// Judges the fields that follow the last column, or the last member of a struct.
    pub(super) fn check_extra_fields<'t>(
        &mut self,
        mut extra: impl Iterator<Item = &'t [u8]>,
    ) -> Outcome {
        let dialect = self.dialect;
        let is_declared = !dialect.is_inferred() || dialect.column_names.is_some();
        if is_declared && dialect.extra_fields == ExtraFields::Dropped {
            return Ok(());
        }
        let Some(field) = extra.find(|field| !field.is_empty() && !dialect.is_null(field)) else {
            return Ok(());
        };
        let what = || format!("the field {} follows the last column", quoted(field));
        match is_declared {
            true => {
                self.reject(|| Problem::new(what(), r#"Declare it, or pass bad_values="null""#))
            }
            false => Err(Problem::new(what(), INFER_ALL).into()),
        }
    }
}

impl Decoder {
    /// Returns the number of rows.
    pub(super) fn read_delimited(
        &self,
        text: &[u8],
        columns: &mut [Column],
        reading: &mut Reading<'_>,
    ) -> Faulty<usize> {
        let (dialect, width) = (reading.dialect, self.stored.len());
        let (mut fields, mut rows) = (Fields::new(text, self.syntax, dialect.block_size), 0);
        if reading.is_utf8 {
            let positions = (self.wanted.iter()).filter_map(|wanted| self.positions[wanted.index]);
            let end = positions.clone().max().map_or(0, |last| last + 1);
            fields.want_only(positions.min().unwrap_or(0)..end, width);
        }
        while advance(&mut fields, dialect, width)? {
            if !reading.is_utf8 && dialect.bad_values == BadValues::Error {
                self.check_encoding(&fields)?;
            }
            for &row in fields.rows.iter().filter(|row| row.field_count() != width) {
                let checked = match dialect.may_be_ragged {
                    true => {
                        let extra = (width..).map_while(|position| fields.get(row, position));
                        reading.check_extra_fields(extra)
                    }
                    false => check_width(&fields, row, width, reading),
                };
                checked.map_err(|problem| problem.at(row.start()))?;
            }
            for (column, wanted) in columns.iter_mut().zip(&self.wanted) {
                let read = match (self.positions[wanted.index], &wanted.folder) {
                    (Some(position), None) => read_column(&fields, position, column, reading),
                    (Some(position), Some(folder)) => {
                        compare(&fields, position, column, folder, reading)
                    }
                    (None, None) => {
                        fields.rows.iter().for_each(|_| column.push_null());
                        Ok(())
                    }
                    (None, Some(_)) => Ok(()),
                };
                read.map_err(|fault| {
                    fault
                        .problem
                        .in_column(column.field.name())
                        .at(fault.offset)
                })?;
            }
            rows += fields.rows.len();
        }
        Ok(rows)
    }

    /// Looks at the columns that are not wanted too. In GBK or Shift JIS, half of a character may
    /// look like a delimiter, which shifts all the columns after it.
    fn check_encoding(&self, fields: &Fields<'_>) -> Faulty<()> {
        let mut is_text = vec![true; self.stored.len()];
        for (field, position) in self.table.schema.fields().iter().zip(&self.positions) {
            if let &Some(position) = position {
                is_text[position] = !may_hold_any_byte(field.data_type(), 0);
            }
        }
        for &row in &fields.rows {
            for ((field, name), is_text) in fields.of_row(row).zip(&self.stored).zip(&is_text) {
                if *is_text && simdutf8::basic::from_utf8(field).is_err() {
                    return Err(not_utf8(field).in_column(name).at(row.start()));
                }
            }
        }
        Ok(())
    }
}

/// Binary values do, and so do those whose `level` of Hive's separators is past the ASCII ones.
fn may_hold_any_byte(data_type: &DataType, level: usize) -> bool {
    const ASCII_LEVELS: usize = 25;
    let in_field = |field: &arrow_schema::FieldRef| may_hold_any_byte(field.data_type(), level + 1);
    match data_type {
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => true,
        DataType::List(inner) | DataType::LargeList(inner) | DataType::Map(inner, _) => {
            in_field(inner)
        }
        DataType::Struct(members) => members.iter().any(in_field),
        _ => level > ASCII_LEVELS,
    }
}

fn read_column(
    fields: &Fields<'_>,
    position: usize,
    column: &mut Column,
    reading: &mut Reading<'_>,
) -> Faulty<()> {
    let mut rows = &fields.rows[..];
    loop {
        rows = &rows[read_usual(fields, rows, position, column, reading)..];
        let Some(&row) = rows.split_off_first() else {
            return Ok(());
        };
        match fields.get(row, position) {
            Some(field) => {
                (reading.push_field(column, field, 0)).map_err(|problem| problem.at(row.start()))?
            }
            None => column.push_null(),
        }
    }
}

/// Reads `rows` as far as the first field that is missing, null, quoted, escaped or bad, in a loop
/// that knows its type. Returns how many that was.
#[inline]
fn read_usual(
    fields: &Fields<'_>,
    rows: &[Row],
    position: usize,
    column: &mut Column,
    reading: &Reading<'_>,
) -> usize {
    let (dialect, text) = (reading.dialect, fields.text);
    let spans = rows.iter().map_while(|&row| fields.span(row, position));
    let is_usual = |span: &Range<usize>| reading.is_usual_start[usize::from(text[span.start])];
    let mut count = 0;
    match &mut column.shape {
        Shape::Leaf(Scalar::Text, Store::Bytes(ends, kept))
            if reading.is_utf8 && (fields.is_plain || reading.syntax.escape.is_none()) =>
        {
            // As a local, its length can stay in a register.
            let mut data = std::mem::take(kept);
            for span in spans.take_while(is_usual) {
                let end = data.len() + span.len();
                match text[span.start..].first_chunk::<SHORT>() {
                    Some(more) if span.len() <= SHORT => data.extend_from_slice(more),
                    _ => data.extend_from_slice(&text[span]),
                }
                data.truncate(end);
                ends.push(end);
                count += 1;
            }
            *kept = data;
        }
        // No number or time is spelled with an escape, so one that has any fails here.
        Shape::Leaf(scalar, store) if !scalar.holds_bytes() => {
            let usual = spans.take_while(is_usual);
            for bits in usual.map_while(|span| scalar.bits(&text[span], dialect.rules)) {
                store.push_bits(bits);
                count += 1;
            }
        }
        _ => {}
    }
    column.nulls.append_n_non_nulls(count);
    count
}

/// Checks a stored column against the value that the file's folder gives it.
fn compare(
    fields: &Fields<'_>,
    position: usize,
    column: &Column,
    folder: &Value<'_>,
    reading: &mut Reading<'_>,
) -> Faulty<()> {
    let scalar = column.scalar().unwrap_or(Scalar::Null);
    for &row in &fields.rows {
        if let Some(field) = fields.get(row, position)
            && reading.read(field, scalar, column).ok().as_ref() != Some(folder)
        {
            return Err(differs_from_folder(field).at(row.start()));
        }
    }
    Ok(())
}
