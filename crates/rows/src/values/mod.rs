//! What one field's text means in a column of some type.

mod binary;
mod numbers;
mod times;

use std::borrow::Cow;

use arrow_schema::{DataType, Field, TimeUnit};

pub use binary::from_base64;
pub use times::Zone;

/// The key of a field's metadata that keeps `char(n)` or `varchar(n)`, which Arrow has no type for.
pub const HIVE_TYPE: &str = "lzofs.hive_type";

/// Which spellings a type takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// Those for which the `LazySimpleSerDe` of Hive 2.3 and of 4.0 give the same value.
    Hive,
    /// The usual ones, in a declared column. No digit is rounded away, except by a float.
    Plain,
    /// Only those that lose nothing, in a column whose type is inferred.
    Lossless,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    Null,
    /// The bits of a boolean, a number or a time, as Arrow stores them.
    Fixed(i128),
    Bytes(Cow<'a, [u8]>),
}

impl Value<'_> {
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Fixed(bits) => Value::Fixed(bits),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }
}

/// A type that is not nested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Null,
    Boolean,
    Integer {
        min: i64,
        max: u64,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: i8,
    },
    Date {
        per_day: i64,
    },
    Time(TimeUnit),
    Timestamp(TimeUnit, Zone),
    Text,
    /// Hive cuts a longer text to this many characters, and pads a shorter `CHAR`.
    ShortText {
        length: u16,
        is_padded: bool,
    },
    Binary,
}

impl Scalar {
    pub const INT64: Self = Self::Integer {
        min: i64::MIN,
        max: i64::MAX as u64,
    };

    /// `None` for a type that no text is read as.
    pub fn of(field: &Field) -> Option<Self> {
        use DataType as Type;
        let bits = 8 * field.data_type().primitive_width().unwrap_or(0) as u32;
        Some(match field.data_type() {
            Type::Null => Self::Null,
            Type::Boolean => Self::Boolean,
            signed if signed.is_signed_integer() => Self::Integer {
                min: i64::MIN >> (64 - bits),
                max: u64::MAX >> (65 - bits),
            },
            unsigned if unsigned.is_unsigned_integer() => Self::Integer {
                min: 0,
                max: u64::MAX >> (64 - bits),
            },
            Type::Duration(_) => Self::INT64,
            Type::Float32 => Self::Float,
            Type::Float64 => Self::Double,
            &(Type::Decimal32(precision, scale)
            | Type::Decimal64(precision, scale)
            | Type::Decimal128(precision, scale)) => Self::Decimal { precision, scale },
            Type::Date32 => Self::Date { per_day: 1 },
            Type::Date64 => Self::Date {
                per_day: 86_400_000,
            },
            Type::Time32(unit) | Type::Time64(unit) => Self::Time(*unit),
            Type::Timestamp(unit, zone) => Self::Timestamp(*unit, Zone::named(zone.as_deref())),
            Type::Utf8 => Self::short_text(field).unwrap_or(Self::Text),
            Type::LargeUtf8 | Type::Utf8View => Self::Text,
            Type::Dictionary(key, value) if **key == Type::Int32 && **value == Type::Utf8 => {
                Self::Text
            }
            Type::Binary | Type::LargeBinary | Type::BinaryView => Self::Binary,
            _ => return None,
        })
    }

    fn short_text(field: &Field) -> Option<Self> {
        let (name, length) = field.metadata().get(HIVE_TYPE)?.split_once('(')?;
        Some(Self::ShortText {
            length: length.strip_suffix(')')?.parse().ok()?,
            is_padded: name == "char",
        })
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::ShortText { .. })
    }

    pub fn holds_bytes(self) -> bool {
        self.is_text() || self == Self::Binary
    }

    /// `text` has lost its quotes and escapes, and for a string is UTF-8. It is given back if it
    /// does not fit. An empty text is null, unless it is a string or binary.
    #[inline]
    pub fn read(self, text: Cow<'_, [u8]>, rules: Rules) -> Result<Value<'_>, Cow<'_, [u8]>> {
        match self {
            Self::ShortText { length, is_padded } if rules == Rules::Hive => {
                return Ok(Value::Bytes(fitted(&text, length.into(), is_padded).into()));
            }
            Self::Binary if rules == Rules::Hive => {
                return binary::as_in_hive(text).map(Value::Bytes);
            }
            Self::Text | Self::ShortText { .. } | Self::Binary => return Ok(Value::Bytes(text)),
            _ => {}
        }
        let bare = if rules == Rules::Plain {
            text.trim_ascii()
        } else {
            &text
        };
        if bare.is_empty() {
            return Ok(Value::Null);
        }
        self.bits(bare, rules).map(Value::Fixed).ok_or(text)
    }

    /// The value of a type of fixed width.
    #[inline]
    pub fn bits(self, text: &[u8], rules: Rules) -> Option<i128> {
        match self {
            Self::Integer { min, max } => numbers::integer(text, rules)
                .filter(|value| (min.into()..=max.into()).contains(value)),
            Self::Boolean if text.eq_ignore_ascii_case(b"true") => Some(1),
            Self::Boolean if text.eq_ignore_ascii_case(b"false") => Some(0),
            Self::Float => numbers::float(text, rules).map(|value| value.to_bits().into()),
            Self::Double => numbers::double(text, rules).map(|value| value.to_bits().into()),
            Self::Decimal { precision, scale } => numbers::decimal(text, precision, scale, rules),
            Self::Date { per_day } => times::date(text, rules).map(|days| (days * per_day).into()),
            Self::Time(unit) => times::time(text, unit, rules).map(i128::from),
            Self::Timestamp(unit, zone) => {
                times::timestamp(text, unit, zone, rules).map(i128::from)
            }
            _ => None,
        }
    }
}

fn fitted(text: &[u8], length: usize, is_padded: bool) -> Vec<u8> {
    let starts_a_character = |&at: &usize| text[at] & 0xc0 != 0x80;
    let mut starts = (0..text.len()).filter(starts_a_character);
    let kept = starts.by_ref().take(length).count();
    let mut fitted = text[..starts.next().unwrap_or(text.len())].to_vec();
    if is_padded {
        fitted.resize(fitted.len() + length - kept, b' ');
    }
    fitted
}

/// Without what Java's `trim` takes off: spaces and control characters.
fn trimmed_as_in_java(mut text: &[u8]) -> &[u8] {
    while let [..=b' ', rest @ ..] | [rest @ .., ..=b' '] = text {
        text = rest;
    }
    text
}

/// The digits at the start of `text`, and the rest.
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
