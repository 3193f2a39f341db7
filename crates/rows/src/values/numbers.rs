//! Integers, floats and decimals.

use std::str::FromStr;

use super::{Rules, split_digits, trimmed_as_in_java};

/// The most digits of a decimal, in Hive and in 128 bits.
const MAX_PRECISION: i64 = 38;
/// A double keeps any number of this many digits.
const DOUBLE_DIGITS: usize = 15;

/// A number in decimal notation, taken apart.
struct Numeral<'a> {
    sign: Option<u8>,
    whole: &'a [u8],
    /// `None` without a point.
    fraction: Option<&'a [u8]>,
    exponent: Option<i32>,
}

impl<'a> Numeral<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let sign = text.first().copied().filter(|byte| b"+-".contains(byte));
        let (whole, rest) = split_digits(&text[usize::from(sign.is_some())..]);
        let (fraction, rest) = match rest.strip_prefix(b".").map(split_digits) {
            Some((fraction, rest)) => (Some(fraction), rest),
            None => (None, rest),
        };
        let exponent = match rest {
            [] => None,
            [b'e' | b'E', exponent @ ..] => Some(parsed(exponent)?),
            _ => return None,
        };
        let has_digits = !whole.is_empty() || fraction.is_some_and(|digits| !digits.is_empty());
        has_digits.then_some(Self {
            sign,
            whole,
            fraction,
            exponent,
        })
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + Clone {
        let digits = self.whole.iter().chain(self.fraction.unwrap_or_default());
        digits.map(|digit| digit - b'0')
    }

    /// Without the zeros at either end.
    fn significant_digits(&self) -> impl Iterator<Item = u8> + Clone {
        let last_zeros = self.digits().rev().take_while(|&digit| digit == 0).count();
        let kept = self.digits().take(self.digits().count() - last_zeros);
        kept.skip_while(|&digit| digit == 0)
    }

    /// A plus or a leading zero marks a phone number or a code.
    fn is_canonical(&self) -> bool {
        self.sign != Some(b'+') && !matches!(self.whole, [b'0', _, ..])
    }

    fn signed(&self, magnitude: i128) -> i128 {
        if self.sign == Some(b'-') {
            -magnitude
        } else {
            magnitude
        }
    }
}

fn parsed<T: FromStr>(text: &[u8]) -> Option<T> {
    std::str::from_utf8(text).ok()?.parse().ok()
}

#[inline]
pub fn integer(text: &[u8], rules: Rules) -> Option<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if matches!(digits, [b'1'..=b'9', ..]) && digits.len() <= 18 {
        let (mut magnitude, mut are_digits) = (0_i64, true);
        for byte in digits {
            let digit = byte.wrapping_sub(b'0');
            are_digits &= digit < 10;
            magnitude = magnitude.wrapping_mul(10).wrapping_add(digit.into());
        }
        if are_digits {
            return Some(
                if digits.len() < text.len() {
                    -magnitude
                } else {
                    magnitude
                }
                .into(),
            );
        }
    } else if text == b"0" {
        return Some(0);
    }
    unusual_integer(text, rules)
}

fn unusual_integer(text: &[u8], rules: Rules) -> Option<i128> {
    let numeral = Numeral::parse(text).filter(|numeral| numeral.exponent.is_none())?;
    let is_taken = match (rules, numeral.fraction) {
        // Hive drops a fraction.
        (Rules::Hive, _) | (Rules::Plain, None) => true,
        (Rules::Plain, Some(fraction)) => fraction.iter().all(|&digit| digit == b'0'),
        (Rules::Lossless, fraction) => {
            fraction.is_none() && numeral.is_canonical() && text != b"-0"
        }
    };
    let add = |sum: i128, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
    let magnitude = numeral.whole.iter().try_fold(0, add)?;
    is_taken.then(|| numeral.signed(magnitude))
}

pub fn float(text: &[u8], rules: Rules) -> Option<f32> {
    floating(text, rules, f32::is_infinite)
}

pub fn double(text: &[u8], rules: Rules) -> Option<f64> {
    match rules {
        Rules::Lossless => lossless_double(text),
        _ => floating(text, rules, f64::is_infinite),
    }
}

fn floating<T: FromStr + Copy>(text: &[u8], rules: Rules, is_infinite: fn(T) -> bool) -> Option<T> {
    let is_numeral = |text: &[u8]| matches!(text.last(), Some(b'0'..=b'9' | b'.'));
    if rules != Rules::Hive {
        return parsed(text).filter(|&value| !(is_infinite(value) && is_numeral(text)));
    }
    match trimmed_as_in_java(text) {
        b"NaN" | b"+NaN" | b"-NaN" => parsed(b"NaN"),
        text @ (b"Infinity" | b"+Infinity" | b"-Infinity") => parsed(text),
        [text @ .., b'd' | b'D' | b'f' | b'F'] | text => parsed(text).filter(|_| is_numeral(text)),
    }
}

fn lossless_double(text: &[u8]) -> Option<f64> {
    let Some(numeral) = Numeral::parse(text) else {
        // As Java and Python write them.
        let names: [&[u8]; 6] = [b"NaN", b"Infinity", b"-Infinity", b"nan", b"inf", b"-inf"];
        return names.contains(&text).then(|| parsed(text))?;
    };
    let value: f64 = parsed(text).filter(|_| numeral.is_canonical())?;
    let digits = numeral.significant_digits();
    let is_written_as = |written: String| {
        Numeral::parse(written.as_bytes())
            .is_some_and(|own| own.significant_digits().eq(digits.clone()))
    };
    let is_kept = match digits.clone().count() {
        0 => true,
        // From here on, neighbouring integers share a double.
        _ if numeral.fraction.is_none() && numeral.exponent.is_none() => {
            value.abs() < 2_f64.powi(53)
        }
        ..=DOUBLE_DIGITS if value.is_normal() => true,
        // Programs write a double in the fewest digits that tell it apart, or in a fixed number.
        count @ ..=30 => {
            is_written_as(format!("{value:e}")) || is_written_as(format!("{value:.*e}", count - 1))
        }
        _ => false,
    };
    is_kept.then_some(value)
}

/// The number times ten to the power of `scale`. Only Hive rounds, and does so half up.
pub fn decimal(text: &[u8], precision: u8, scale: i8, rules: Rules) -> Option<i128> {
    let numeral = Numeral::parse(text)?;
    let exponent = i64::from(numeral.exponent.unwrap_or(0));
    if rules == Rules::Hive && exponent.abs() > 99 {
        return None;
    }
    let first_zeros = numeral.digits().take_while(|&digit| digit == 0).count();
    let before_point = numeral.whole.len() as i64 - first_zeros as i64 + exponent;
    // Hive rounds twice: to what its widest decimal holds, and then to the column's scale.
    let room = MAX_PRECISION.min(MAX_PRECISION + before_point);
    let mut digits = numeral.digits().skip(first_zeros).peekable();
    let (mut magnitude, mut own_scale) = (0_i128, -before_point);
    for digit in digits.by_ref().take(room.max(0) as usize) {
        (magnitude, own_scale) = (10 * magnitude + i128::from(digit), own_scale + 1);
    }
    magnitude += i128::from(room >= 0 && digits.peek() >= Some(&5));
    let mut is_rounded = digits.any(|digit| digit != 0);
    let power = |exponent: i64| 10_i128.checked_pow(exponent.try_into().ok()?);
    let shift = i64::from(scale) - own_scale;
    if magnitude != 0 && shift >= 0 {
        magnitude = magnitude.checked_mul(power(shift)?)?;
    } else if magnitude != 0 {
        let divisor = power(-shift).unwrap_or(i128::MAX);
        let rest = magnitude % divisor;
        is_rounded |= rest != 0;
        magnitude = magnitude / divisor + i128::from(rest >= divisor - rest && divisor < i128::MAX);
    }
    let fits = magnitude < power(precision.into())? && (rules == Rules::Hive || !is_rounded);
    fits.then(|| numeral.signed(magnitude))
}
