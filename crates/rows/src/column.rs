//! Building one Arrow array, value by value.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, DictionaryArray, LargeBinaryArray,
    LargeListArray, LargeStringArray, ListArray, MapArray, NullArray, StringArray, StringViewArray,
    StructArray, make_array,
};
use arrow_buffer::{BooleanBufferBuilder, MutableBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, FieldRef, Fields};

use crate::MAX_NESTING;
use crate::names::Names;
use crate::values::{Scalar, Value};

pub struct Column {
    pub field: FieldRef,
    pub shape: Shape,
    /// Whoever adds a nested value's items also says here that it is there.
    pub nulls: NullBufferBuilder,
}

pub enum Shape {
    Leaf(Scalar, Store),
    List(Ends, Box<Column>),
    /// With its keys and its values.
    Map(Ends, Box<[Column; 2]>),
    Struct(Names, Vec<Column>),
}

pub enum Store {
    Bits(BooleanBufferBuilder),
    /// Values of this many bytes each.
    Fixed(usize, MutableBuffer),
    Bytes(Ends, Vec<u8>),
}

/// Where each value of varying length ends, after a first 0.
pub struct Ends(Vec<i32>);

impl Ends {
    fn with_capacity(rows: usize) -> Self {
        let mut ends = Vec::with_capacity(rows + 1);
        ends.push(0);
        Self(ends)
    }

    #[inline(always)]
    pub fn push(&mut self, end: usize) {
        self.0.push(end as i32);
    }

    /// `len` is the true last end.
    fn finish(self, len: usize) -> Result<OffsetBuffer<i32>, ArrowError> {
        i32::try_from(len).map_err(|_| ArrowError::OffsetOverflowError(len))?;
        Ok(OffsetBuffer::new(self.0.into()))
    }
}

fn widened(offsets: &OffsetBuffer<i32>) -> OffsetBuffer<i64> {
    OffsetBuffer::from_lengths(offsets.lengths())
}

/// The key and the value of a map's entries.
fn entry_fields(entries: &FieldRef) -> Option<&Fields> {
    match entries.data_type() {
        DataType::Struct(fields) if fields.len() == 2 => Some(fields),
        _ => None,
    }
}

impl Column {
    /// With room for `rows` values. Fails with the reason that no text is read as this type.
    pub fn new(field: &FieldRef, rows: usize) -> Result<Self, String> {
        Self::nested(field, rows, 0)
    }

    fn nested(field: &FieldRef, rows: usize, depth: usize) -> Result<Self, String> {
        if depth > MAX_NESTING {
            return Err(format!("it is nested deeper than {MAX_NESTING} levels"));
        }
        let unsupported = || format!("text cannot be read as {}", field.data_type());
        let inner = |field, rows| Self::nested(field, rows, depth + 1);
        let ends = || Ends::with_capacity(rows);
        let shape = match field.data_type() {
            DataType::List(item) | DataType::LargeList(item) => {
                Shape::List(ends(), inner(item, 0)?.into())
            }
            DataType::Map(entries, _) => {
                let pair = entry_fields(entries).filter(|pair| !pair[0].data_type().is_nested());
                let pair = pair.ok_or_else(unsupported)?;
                Shape::Map(ends(), [inner(&pair[0], 0)?, inner(&pair[1], 0)?].into())
            }
            DataType::Struct(fields) => {
                let members = fields.iter().map(|field| inner(field, rows));
                let names = fields.iter().map(|field| field.name()).collect();
                Shape::Struct(names, members.collect::<Result<_, _>>()?)
            }
            leaf => {
                let scalar = Scalar::of(field).ok_or_else(unsupported)?;
                let store = match leaf.primitive_width() {
                    _ if scalar.holds_bytes() => Store::Bytes(ends(), Vec::with_capacity(8 * rows)),
                    Some(width) => Store::Fixed(width, MutableBuffer::new(width * rows)),
                    None => Store::Bits(BooleanBufferBuilder::new(rows)),
                };
                Shape::Leaf(scalar, store)
            }
        };
        Ok(Self {
            field: Arc::clone(field),
            shape,
            nulls: NullBufferBuilder::new(rows),
        })
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    /// `None` for a nested column.
    pub fn scalar(&self) -> Option<Scalar> {
        match self.shape {
            Shape::Leaf(scalar, _) => Some(scalar),
            _ => None,
        }
    }

    /// The bytes that a row takes even if its text is empty.
    pub fn bytes_per_row(&self) -> usize {
        match &self.shape {
            Shape::Leaf(
                Scalar::ShortText {
                    length,
                    is_padded: true,
                },
                _,
            ) => 4 + usize::from(*length),
            Shape::Leaf(_, Store::Bits(_)) => 1,
            Shape::Leaf(_, Store::Fixed(width, _)) => *width,
            Shape::Leaf(..) | Shape::List(..) | Shape::Map(..) => 4,
            Shape::Struct(_, members) => 1 + members.iter().map(Self::bytes_per_row).sum::<usize>(),
        }
    }

    /// `value` is null, or was read by this column's scalar.
    #[inline(always)]
    pub fn push(&mut self, value: &Value<'_>) {
        match (&mut self.shape, value) {
            (Shape::Leaf(_, store), &Value::Fixed(bits)) => store.push_bits(bits),
            (Shape::Leaf(_, Store::Bytes(ends, data)), Value::Bytes(bytes)) => {
                data.extend_from_slice(bytes);
                ends.push(data.len());
            }
            _ => return self.push_null(),
        }
        self.nulls.append_non_null();
    }

    pub fn push_null(&mut self) {
        match &mut self.shape {
            Shape::Leaf(_, store) => store.push_bits(0),
            Shape::List(ends, items) => ends.push(items.len()),
            Shape::Map(ends, entries) => ends.push(entries[0].len()),
            Shape::Struct(_, members) => members.iter_mut().for_each(Self::push_null),
        }
        self.nulls.append_null();
    }

    pub fn finish(mut self) -> Result<ArrayRef, ArrowError> {
        let (len, nulls) = (self.len(), self.nulls.finish());
        let finish_all = |columns: Vec<Self>| -> Result<Vec<_>, _> {
            columns.into_iter().map(Self::finish).collect()
        };
        Ok(match (self.shape, self.field.data_type()) {
            (Shape::Leaf(Scalar::Null, _), _) => Arc::new(NullArray::new(len)),
            (Shape::Leaf(_, Store::Bits(mut bits)), _) => {
                Arc::new(BooleanArray::new(bits.finish(), nulls))
            }
            (Shape::Leaf(_, Store::Fixed(_, values)), data_type) => {
                let data = ArrayData::builder(data_type.clone()).len(len).nulls(nulls);
                make_array(data.add_buffer(values.into()).align_buffers(true).build()?)
            }
            (Shape::Leaf(_, Store::Bytes(ends, data)), data_type) => {
                let bytes = BinaryArray::try_new(ends.finish(data.len())?, data.into(), nulls)?;
                bytes_as(bytes, data_type)?
            }
            (Shape::List(ends, items), data_type) => {
                let (item, offsets) = (Arc::clone(&items.field), ends.finish(items.len())?);
                let items = items.finish()?;
                match data_type {
                    DataType::List(_) => Arc::new(ListArray::try_new(item, offsets, items, nulls)?),
                    _ => Arc::new(LargeListArray::try_new(
                        item,
                        widened(&offsets),
                        items,
                        nulls,
                    )?),
                }
            }
            (Shape::Map(ends, pair), DataType::Map(entry, is_sorted)) => {
                let offsets = ends.finish(pair[0].len())?;
                let fields = pair.iter().map(|half| Arc::clone(&half.field)).collect();
                let entries = StructArray::try_new(fields, finish_all((*pair).into())?, None)?;
                Arc::new(MapArray::try_new(
                    Arc::clone(entry),
                    offsets,
                    entries,
                    nulls,
                    *is_sorted,
                )?)
            }
            (Shape::Struct(_, members), _) => {
                let fields = members
                    .iter()
                    .map(|member| Arc::clone(&member.field))
                    .collect();
                Arc::new(StructArray::try_new_with_length(
                    fields,
                    finish_all(members)?,
                    nulls,
                    len,
                )?)
            }
            (Shape::Map(..), _) => unreachable!("only a map's field gets this shape"),
        })
    }
}

impl Store {
    #[inline(always)]
    pub fn push_bits(&mut self, bits: i128) {
        match self {
            Self::Fixed(8, values) => values.push(bits as i64),
            Self::Fixed(4, values) => values.push(bits as i32),
            Self::Fixed(2, values) => values.push(bits as i16),
            Self::Fixed(1, values) => values.push(bits as i8),
            Self::Fixed(_, values) => values.push(bits),
            Self::Bits(values) => values.append(bits != 0),
            Self::Bytes(ends, data) => ends.push(data.len()),
        }
    }
}

fn bytes_as(bytes: BinaryArray, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let large = |bytes: BinaryArray| {
        let (offsets, data, nulls) = bytes.into_parts();
        LargeBinaryArray::try_new(widened(&offsets), data, nulls)
    };
    Ok(match data_type {
        DataType::Binary => Arc::new(bytes),
        DataType::LargeBinary => Arc::new(large(bytes)?),
        DataType::BinaryView => Arc::new(BinaryViewArray::from(&bytes)),
        DataType::Utf8 => Arc::new(StringArray::try_from_binary(bytes)?),
        DataType::LargeUtf8 => Arc::new(LargeStringArray::try_from_binary(large(bytes)?)?),
        DataType::Utf8View => {
            Arc::new(StringViewArray::from(&StringArray::try_from_binary(bytes)?))
        }
        _ => {
            let strings = StringArray::try_from_binary(bytes)?;
            Arc::new(strings.iter().collect::<DictionaryArray<Int32Type>>())
        }
    })
}
