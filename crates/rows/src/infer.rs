//! Inferring columns and their types. A type is inferred only if it loses nothing, so a string is
//! what any disagreement ends in.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};

use crate::decode::json::{self, Object};
use crate::decode::{Reading, advance, check_width};
use crate::dialect::Dialect;
use crate::error::Faulty;
use crate::names::Names;
use crate::text::chunks::Top;
use crate::text::fields::Fields;
use crate::text::header::positional_name;
use crate::values::{Rules, Scalar, Zone};
use crate::{Format, MAX_NESTING, Problem};

/// An object with more keys than this is a map from ids or the like. Its text is kept.
const MAX_MEMBERS: usize = 1000;
/// A table with more columns than this has been misread.
const MAX_COLUMNS: usize = 20_000;
/// Statistics often have a column for each of these.
const YEARS: RangeInclusive<i32> = 1800..=2200;

#[derive(Clone, Default)]
enum Guess {
    /// Only nulls so far.
    #[default]
    Nothing,
    Boolean,
    Integer {
        fits_a_double: bool,
    },
    Double,
    Date,
    Timestamp(Zone),
    Text,
    List(Box<Guess>),
    Struct(Box<Guesses>),
}

/// The columns that some rows have, in the order in which they first appear.
#[derive(Clone, Default)]
pub struct Guesses {
    names: Names,
    types: Vec<Guess>,
    pub rows: usize,
}

fn fits(scalar: Scalar, text: &[u8]) -> bool {
    scalar.bits(text, Rules::Lossless).is_some()
}

/// Two prove nothing, since a row may hold a start and an end.
fn are_evenly_spaced_years(names: &[&String]) -> bool {
    let year = |name: &&String| name.parse().ok().filter(|year| YEARS.contains(year));
    let years: Option<Vec<i32>> = names.iter().map(year).collect();
    let is_even = |three: &[i32]| three[1] - three[0] == three[2] - three[1];
    years.is_some_and(|years| years.len() > 2 && years.windows(3).all(is_even))
}

impl Guess {
    fn of_text(text: &[u8]) -> Self {
        if let Some(value) = Scalar::INT64.bits(text, Rules::Lossless) {
            let fits_a_double = value.abs() < 1 << 53;
            Self::Integer { fits_a_double }
        } else if text.is_empty() {
            Self::Nothing
        } else if fits(Scalar::Double, text) {
            Self::Double
        } else if fits(Scalar::Boolean, text) {
            Self::Boolean
        } else {
            Self::of_string(text)
        }
    }

    fn of_string(text: &[u8]) -> Self {
        let is_timestamp =
            |&zone: &Zone| fits(Scalar::Timestamp(TimeUnit::Microsecond, zone), text);
        match fits(Scalar::Date { per_day: 1 }, text) {
            true => Self::Date,
            false => ([Zone::None, Zone::Utc].into_iter().find(is_timestamp))
                .map_or(Self::Text, Self::Timestamp),
        }
    }

    fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Nothing) | (Self::Boolean, Self::Boolean) | (Self::Date, Self::Date) => {}
            (Self::Nothing, other) => *self = other,
            (Self::Integer { fits_a_double: own }, Self::Integer { fits_a_double }) => {
                *own &= fits_a_double
            }
            (
                Self::Double
                | Self::Integer {
                    fits_a_double: true,
                },
                Self::Double
                | Self::Integer {
                    fits_a_double: true,
                },
            ) => *self = Self::Double,
            (Self::Timestamp(own), Self::Timestamp(zone)) if *own == zone => {}
            (Self::List(own), Self::List(item)) => own.add(*item),
            (Self::Struct(own), Self::Struct(members)) => {
                own.add(*members);
                self.give_up_on_a_map();
            }
            _ => *self = Self::Text,
        }
    }

    fn give_up_on_a_map(&mut self) {
        if matches!(self, Self::Struct(members) if members.types.len() > MAX_MEMBERS) {
            *self = Self::Text;
        }
    }

    fn add_json(
        &mut self,
        value: &[u8],
        depth: usize,
        reading: &Reading<'_>,
    ) -> Result<(), Problem> {
        match (&*self, value.first()) {
            (Self::Text, _) => return Ok(()),
            _ if reading.is_json_null(value) => return Ok(()),
            (_, Some(b'[' | b'{')) if depth == MAX_NESTING => {
                let what = format!("a value is nested deeper than {MAX_NESTING} levels");
                return Err(Problem::new(
                    what,
                    "Pass a schema in which its column is a string",
                ));
            }
            (Self::Nothing, Some(b'[')) => *self = Self::List(Box::default()),
            (Self::Nothing, Some(b'{')) => *self = Self::Struct(Box::default()),
            _ => {}
        }
        match (&mut *self, value.first()) {
            (Self::List(item), Some(b'[')) => {
                for value in json::items(value).unwrap_or_default() {
                    item.add_json(value, depth + 1, reading)?;
                }
            }
            (Self::Struct(members), Some(b'{')) => {
                members.add_object(&Object::of(value).unwrap_or_default(), depth + 1, reading)?;
                self.give_up_on_a_map();
            }
            _ => self.add(
                json::string(value)
                    .map_or_else(|| Self::of_text(value), |text| Self::of_string(&text)),
            ),
        }
        Ok(())
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer { .. } => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp(zone) => DataType::Timestamp(
                TimeUnit::Microsecond,
                (*zone == Zone::Utc).then(|| "UTC".into()),
            ),
            Self::List(item) => {
                DataType::List(Arc::new(Field::new_list_field(item.data_type(), true)))
            }
            // Parquet has no empty struct.
            Self::Struct(members) if !members.types.is_empty() => {
                DataType::Struct(members.fields().into())
            }
            Self::Nothing | Self::Text | Self::Struct(_) => DataType::Utf8,
        }
    }
}

impl Guesses {
    /// Columns of which only the names are known.
    pub fn named(names: &[String]) -> Self {
        Self {
            names: names.iter().collect(),
            types: vec![Guess::Nothing; names.len()],
            rows: 0,
        }
    }

    /// What a chunk of a file shows.
    pub fn of_chunk(text: &[u8], top: &Top, dialect: &Dialect) -> Faulty<Self> {
        let mut reading = Reading::new(dialect, top.syntax, text);
        let names = top.header.as_ref().or(dialect.column_names.as_ref());
        let mut guesses = names.map_or_else(Self::default, |names| Self::named(names));
        let mut fields = Fields::new(text, top.syntax, dialect.block_size);
        let mut object = Object::default();
        while advance(&mut fields, dialect, guesses.types.len())? {
            for &row in &fields.rows {
                let at_row = |problem: Box<Problem>| problem.at(row.start());
                if dialect.format == Format::Json {
                    reading
                        .parse_line(fields.line(row), &mut object)
                        .map_err(at_row)?;
                    guesses
                        .add_object(&object, 0, &reading)
                        .map_err(|problem| problem.at(row.start()))?;
                } else {
                    if !dialect.may_be_ragged {
                        check_width(&fields, row, guesses.types.len(), &mut reading)
                            .map_err(at_row)?;
                    } else if names.is_none() {
                        guesses.widen(row.field_count().min(MAX_COLUMNS + 1));
                    }
                    guesses.add_fields(fields.of_row(row), &reading);
                }
                guesses
                    .check_size()
                    .map_err(|problem| problem.at(row.start()))?;
            }
            guesses.rows += fields.rows.len();
        }
        Ok(guesses)
    }

    pub fn names(&self) -> &[String] {
        self.names.all()
    }

    /// Whether the names, which came from a header, would pass for one more row: some are numbers,
    /// dates or the like, and none is a word above a column of those.
    pub fn are_names_a_row(&self, dialect: &Dialect) -> bool {
        let mut values = Vec::new();
        for (position, (name, column)) in self.names().iter().zip(&self.types).enumerate() {
            let is_null = *name == positional_name(position) || dialect.is_null(name.as_bytes());
            let own = Guess::of_text(name.as_bytes());
            // As in a postcode, an IP address or a date with slashes.
            let is_numeral_text = matches!(own, Guess::Text)
                && name.contains(char::is_numeric)
                && !name.contains(char::is_alphabetic);
            let mut with_name = column.clone();
            with_name.add(own);
            match (column, with_name) {
                _ if is_null => {}
                (Guess::Text | Guess::Nothing, _) if is_numeral_text => values.push(name),
                _ if is_numeral_text => {}
                (Guess::Text | Guess::Nothing, Guess::Text) => {}
                (_, Guess::Text) => return false,
                _ => values.push(name),
            }
        }
        !values.is_empty() && !are_evenly_spaced_years(&values)
    }

    pub fn check_size(&self) -> Result<(), Problem> {
        if self.types.len() > MAX_COLUMNS {
            let what = format!("the table has more than {MAX_COLUMNS} columns");
            return Err(Problem::new(
                what,
                "Check format and delimiter, or pass a schema",
            ));
        }
        Ok(())
    }

    fn widen(&mut self, width: usize) {
        for position in self.types.len()..width {
            self.push(&positional_name(position));
        }
    }

    fn push(&mut self, name: &str) -> usize {
        self.names.push(name);
        self.types.push(Guess::Nothing);
        self.types.len() - 1
    }

    fn add_fields<'t>(&mut self, fields: impl Iterator<Item = &'t [u8]>, reading: &Reading<'_>) {
        for (guess, field) in self.types.iter_mut().zip(fields) {
            if !matches!(guess, Guess::Text)
                && let Some(text) = reading.text_of(field, Scalar::INT64)
            {
                guess.add(Guess::of_text(&text));
            }
        }
    }

    fn add_object(
        &mut self,
        object: &Object<'_>,
        depth: usize,
        reading: &Reading<'_>,
    ) -> Result<(), Problem> {
        for (column, value) in self
            .columns_for(&object.keys)
            .into_iter()
            .zip(&object.values)
        {
            self.types[column].add_json(value, depth, reading)?;
        }
        Ok(())
    }

    /// The column of each name, which is a new one if need be.
    fn columns_for(&mut self, names: &[impl AsRef<[u8]>]) -> Vec<usize> {
        let (found, mut columns) = (self.names.assigned(names), vec![None; names.len()]);
        for (column, position) in found.positions.into_iter().enumerate() {
            if let Some(position) = position {
                columns[position] = Some(column);
            }
        }
        let known_or_new = |(column, name): (Option<usize>, &[u8])| {
            column.unwrap_or_else(|| {
                let name = String::from_utf8_lossy(name);
                let is_it = |&column: &usize| self.names.all()[column] == name;
                self.names
                    .find(&name)
                    .filter(is_it)
                    .unwrap_or_else(|| self.push(&name))
            })
        };
        let names = names.iter().map(AsRef::as_ref);
        columns.into_iter().zip(names).map(known_or_new).collect()
    }

    pub fn add(&mut self, other: Self) {
        for (column, guess) in self
            .columns_for(other.names.all())
            .into_iter()
            .zip(other.types)
        {
            self.types[column].add(guess);
        }
        self.rows += other.rows;
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |(name, guess): (&String, &Guess)| Field::new(name, guess.data_type(), true);
        self.names
            .all()
            .iter()
            .zip(&self.types)
            .map(field)
            .collect()
    }
}
