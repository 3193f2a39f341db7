//! JSON lines. `jiter` finds and checks each value, and its text is then read like any other field's,
//! so that a number never passes through a double.

use std::borrow::Cow;
use std::collections::HashSet;

use jiter::{Jiter, JiterError};

use super::reading::{Outcome, Reading};
use super::{Decoder, INFER_ALL, advance, differs_from_folder};
use crate::Problem;
use crate::column::{Column, Shape};
use crate::error::{Faulty, quoted};
use crate::names::{Assignment, Names};
use crate::text::fields::Fields;
use crate::values::{Scalar, Value, from_base64};

/// The members of an object. The values are as they stand in the text.
#[derive(Default)]
pub struct Object<'t> {
    pub keys: Vec<Cow<'t, [u8]>>,
    pub values: Vec<&'t [u8]>,
}

/// Python writes `NaN` and `Infinity`.
fn parser(text: &[u8]) -> Jiter<'_> {
    Jiter::new(text).with_allow_inf_nan()
}

/// A string that the parser gave, borrowed from `text` if it had no escapes.
fn kept<'t>(string: &str, text: &'t [u8]) -> Cow<'t, [u8]> {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    let in_text = text.get(start..).and_then(|rest| rest.get(..string.len()));
    in_text.map_or_else(|| string.as_bytes().to_vec().into(), Cow::from)
}

fn next_value<'t>(parser: &mut Jiter<'t>) -> Result<&'t [u8], JiterError> {
    let (first, start) = (parser.peek()?, parser.current_index());
    parser.known_skip(first)?;
    Ok(parser.slice_to_current(start))
}

impl<'t> Object<'t> {
    pub fn parse(&mut self, text: &'t [u8]) -> Result<(), JiterError> {
        self.keys.clear();
        self.values.clear();
        let mut parser = parser(text);
        let mut key = parser.next_object()?.map(|key| kept(key, text));
        while let Some(name) = key {
            self.keys.push(name);
            self.values.push(next_value(&mut parser)?);
            key = parser.next_key()?.map(|key| kept(key, text));
        }
        parser.finish()
    }

    /// `None` for a value of another kind.
    pub fn of(value: &'t [u8]) -> Option<Self> {
        let mut object = Self::default();
        object.parse(value).ok().map(|()| object)
    }
}

/// `None` for a value that is no array.
pub fn items(value: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut parser, mut items) = (parser(value), Vec::new());
    let mut next = parser.next_array().ok()?;
    while next.is_some() {
        items.push(next_value(&mut parser).ok()?);
        next = parser.array_step().ok()?;
    }
    Some(items)
}

/// `None` for a value that is no string.
pub fn string(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    match value {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Some(inner.into()),
        [b'"', ..] => parser(value)
            .next_str()
            .ok()
            .map(|string| kept(string, value)),
        _ => None,
    }
}

impl Reading<'_> {
    /// Puts the members of a line in `object`. A line that is rejected and let pass has none.
    pub fn parse_line<'t>(&mut self, line: &'t [u8], object: &mut Object<'t>) -> Outcome {
        let Err(error) = object.parse(line) else {
            return Ok(());
        };
        *object = Object::default();
        let remedy = r#"Each line must hold one object. Pass skip_rows for a title, or bad_values="null" for a row of nulls"#;
        let what = || format!("{} is no JSON object: {}", quoted(line), error.error_type);
        self.reject(|| Problem::new(what(), remedy))
    }

    pub fn is_json_null(&self, value: &[u8]) -> bool {
        let has_null_value = !self.dialect.null_values.is_empty();
        value == b"null"
            || has_null_value && string(value).is_some_and(|text| self.dialect.is_null(&text))
    }

    fn assign(&mut self, names: &Names, object: &Object<'_>, found: &mut Assignment) -> Outcome {
        names.assign(&object.keys, found);
        if let Some(&position) = found.unknown.first().filter(|_| self.dialect.is_inferred()) {
            let what = format!("the field {} is new", quoted(&object.keys[position]));
            return Err(Problem::new(what, INFER_ALL).into());
        }
        for &(position, column) in &found.repeated {
            self.reject_repeated(&object.keys[position])?;
            found.positions[column] = None;
        }
        Ok(())
    }

    fn reject_repeated(&mut self, key: &[u8]) -> Outcome {
        let what = || format!("an object has the field {} twice", quoted(key));
        self.reject(|| Problem::new(what(), r#"Pass bad_values="null" to read on"#))
    }

    fn json_scalar<'t>(
        &mut self,
        value: &'t [u8],
        scalar: Scalar,
        column: &Column,
    ) -> Outcome<Value<'t>> {
        if self.is_json_null(value) {
            return Ok(Value::Null);
        }
        let is_time = matches!(scalar, Scalar::Date { .. } | Scalar::Timestamp(..));
        // An inferred number is never written as a string, nor a time as an empty one.
        let may_be_string = |text: &[u8]| {
            !self.dialect.is_inferred() || scalar.is_text() || is_time && !text.is_empty()
        };
        let text = match string(value) {
            // As Spark writes it.
            text if scalar == Scalar::Binary => {
                text.and_then(|text| from_base64(&text)).map(Cow::from)
            }
            Some(text) => may_be_string(&text).then_some(text),
            None => Some(value.into()),
        };
        match text {
            Some(_) => self.value_of(text, scalar, column),
            None => self
                .misfit(value, column.field.data_type())
                .map(|()| Value::Null),
        }
    }

    fn push_json(&mut self, column: &mut Column, value: Option<&[u8]>) -> Outcome {
        let Some(value) = value.filter(|value| !self.is_json_null(value)) else {
            column.push_null();
            return Ok(());
        };
        if let Some(scalar) = column.scalar() {
            let value = self.json_scalar(value, scalar, column)?;
            column.push(&value);
        } else if self.push_nested(&mut column.shape, value)? {
            column.nulls.append_non_null();
        } else {
            self.misfit(value, column.field.data_type())?;
            column.push_null();
        }
        Ok(())
    }

    /// Returns false, and adds nothing, if the value has another shape.
    fn push_nested(&mut self, shape: &mut Shape, value: &[u8]) -> Outcome<bool> {
        match (shape, value.first()) {
            (Shape::List(ends, column), Some(b'[')) => {
                for item in items(value).unwrap_or_default() {
                    self.push_json(column, Some(item))?;
                }
                ends.push(column.len());
            }
            (Shape::Map(ends, entries), Some(b'{')) => {
                let ([keys, values], object) =
                    (&mut **entries, Object::of(value).unwrap_or_default());
                let (scalar, mut seen) = (keys.scalar().unwrap_or(Scalar::Null), HashSet::new());
                for (name, value) in object.keys.iter().zip(object.values) {
                    match scalar.read(name[..].into(), self.dialect.rules) {
                        Ok(Value::Null) | Err(_) => self.misfit(name, keys.field.data_type())?,
                        Ok(key) if !seen.insert(key.clone()) => self.reject_repeated(name)?,
                        Ok(key) => {
                            keys.push(&key);
                            self.push_json(values, Some(value))?;
                        }
                    }
                }
                ends.push(keys.len());
            }
            (Shape::Struct(names, members), Some(b'{')) => {
                let (object, mut found) =
                    (Object::of(value).unwrap_or_default(), Assignment::default());
                self.assign(names, &object, &mut found)?;
                for (member, position) in members.iter_mut().zip(found.positions) {
                    self.push_json(member, position.map(|position| object.values[position]))?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl Decoder {
    /// Returns the number of rows.
    pub(super) fn read_json(
        &self,
        text: &[u8],
        columns: &mut [Column],
        reading: &mut Reading<'_>,
    ) -> Faulty<usize> {
        let dialect = reading.dialect;
        let mut lines = Fields::new(text, self.syntax, dialect.block_size);
        let (mut object, mut found, mut rows) = (Object::default(), Assignment::default(), 0);
        while advance(&mut lines, dialect, 1)? {
            for &row in &lines.rows {
                (reading.parse_line(lines.line(row), &mut object))
                    .and_then(|()| reading.assign(&self.table.names, &object, &mut found))
                    .and_then(|()| self.push_object(&object, &found, columns, reading))
                    .map_err(|problem| problem.at(row.start()))?;
            }
            rows += lines.rows.len();
        }
        Ok(rows)
    }

    fn push_object(
        &self,
        object: &Object<'_>,
        found: &Assignment,
        columns: &mut [Column],
        reading: &mut Reading<'_>,
    ) -> Outcome {
        for (column, wanted) in columns.iter_mut().zip(&self.wanted) {
            let value = found.positions[wanted.index].map(|position| object.values[position]);
            let pushed = match (&wanted.folder, value) {
                (None, _) => reading.push_json(column, value),
                (Some(_), None) => Ok(()),
                (Some(folder), Some(value)) => {
                    // A folder's name does not say whether its value is a number or a string.
                    let text = string(value).unwrap_or(value.into());
                    let text = (!reading.is_json_null(value)).then_some(text);
                    match reading.value_of(text, column.scalar().unwrap_or(Scalar::Null), column) {
                        Ok(own) if own == *folder => Ok(()),
                        _ => Err(differs_from_folder(value).into()),
                    }
                }
            };
            pushed.map_err(|problem| problem.in_column(column.field.name()))?;
        }
        Ok(())
    }
}
