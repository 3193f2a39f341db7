//! Dates and times, with the year first. Any other order would be a guess.

use std::ops::RangeInclusive;

use arrow_schema::TimeUnit;
use jiff::civil::Date;

use super::{Rules, split_digits, trimmed_as_in_java};

const SECONDS_PER_DAY: i64 = 86_400;
const EPOCH: Date = Date::constant(1970, 1, 1);
/// The days that the Gregorian calendar skipped, which Hive 2.3 moves and 4.0 does not.
const SKIPPED: RangeInclusive<Date> = Date::constant(1582, 10, 5)..=Date::constant(1582, 10, 14);

/// The time zone of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    None,
    Utc,
    Other,
}

impl Zone {
    pub fn named(name: Option<&str>) -> Self {
        match name {
            None => Self::None,
            Some("UTC" | "Etc/UTC" | "+00:00") => Self::Utc,
            Some(_) => Self::Other,
        }
    }
}

/// The text that is still to be read.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    fn skip(&mut self, byte: u8) -> Option<()> {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest)
    }

    fn number(&mut self, lengths: RangeInclusive<usize>) -> Option<i64> {
        let (digits, _) = split_digits(&self.0[..self.0.len().min(*lengths.end())]);
        self.0 = &self.0[digits.len()..];
        let add = |sum, digit: &u8| 10 * sum + i64::from(digit - b'0');
        (lengths.contains(&digits.len())).then(|| digits.iter().fold(0, add))
    }

    fn days(&mut self, rules: Rules) -> Option<i64> {
        let year = self.number(4..=4).filter(|&year| year > 0)?;
        let month = self.skip(b'-').and_then(|()| self.number(1..=2))?;
        let day = self.skip(b'-').and_then(|()| self.number(1..=2))?;
        let date = Date::new(year as i16, month as i8, day as i8).ok()?;
        let is_sure = rules != Rules::Hive || !SKIPPED.contains(&date);
        is_sure.then(|| date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY)
    }

    /// Seconds since midnight, and nanoseconds.
    fn time(&mut self, rules: Rules) -> Option<(i64, i64)> {
        let hour = self.number(1..=2).filter(|&hour| hour < 24)?;
        let minute = self.skip(b':').and_then(|()| self.number(1..=2))?;
        let (mut second, mut nanoseconds) = (0, 0);
        if self.skip(b':').is_some() {
            second = self.number(1..=2)?;
            if self.skip(b'.').is_some() {
                let before = self.0.len();
                let fraction = self.number(1..=9)?;
                nanoseconds = fraction * 10_i64.pow(9 - (before - self.0.len()) as u32);
            }
        } else if rules == Rules::Hive {
            return None;
        }
        (minute < 60 && second < 60).then_some((3600 * hour + 60 * minute + second, nanoseconds))
    }

    /// Seconds east of UTC.
    fn offset(&mut self) -> Option<i64> {
        if self.skip(b'Z').is_some() {
            return Some(0);
        }
        let sign = (self.skip(b'+').map(|()| 1)).or_else(|| self.skip(b'-').map(|()| -1))?;
        let hours = self.number(2..=2).filter(|&hours| hours < 24)?;
        let has_minutes = self.skip(b':').is_some() || !self.0.is_empty();
        let minutes = if has_minutes { self.number(2..=2)? } else { 0 };
        (minutes < 60).then_some(sign * (3600 * hours + 60 * minutes))
    }
}

/// `None` if the unit is too coarse for it, or cannot reach it.
fn in_unit((seconds, nanoseconds): (i64, i64), unit: TimeUnit) -> Option<i64> {
    let per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let step = 1_000_000_000 / per_second;
    let ticks = seconds
        .checked_mul(per_second)?
        .checked_add(nanoseconds / step);
    ticks.filter(|_| nanoseconds % step == 0)
}

/// Days since 1970.
pub fn date(text: &[u8], rules: Rules) -> Option<i64> {
    let mut rest = Rest(text);
    rest.days(rules).filter(|_| rest.0.is_empty())
}

pub fn time(text: &[u8], unit: TimeUnit, rules: Rules) -> Option<i64> {
    let mut rest = Rest(text);
    in_unit(rest.time(rules).filter(|_| rest.0.is_empty())?, unit)
}

pub fn timestamp(text: &[u8], unit: TimeUnit, zone: Zone, rules: Rules) -> Option<i64> {
    // Hive has no rule for a column with a zone.
    let rules = match rules {
        Rules::Hive if zone != Zone::None => Rules::Plain,
        rules => rules,
    };
    let mut rest = Rest(if rules == Rules::Hive {
        trimmed_as_in_java(text)
    } else {
        text
    });
    let days = rest.days(rules)?;
    let (seconds, nanoseconds) = match rest.0.split_off_first() {
        None if rules == Rules::Plain => (0, 0),
        Some(b' ') => rest.time(rules)?,
        Some(b'T') if rules != Rules::Hive => rest.time(rules)?,
        _ => return None,
    };
    let offset = match rest.0 {
        [] => None,
        _ => Some(rest.offset().filter(|_| rest.0.is_empty())?),
    };
    let fits = match (rules, zone) {
        (Rules::Hive, _) | (Rules::Lossless, Zone::None) => offset.is_none(),
        (Rules::Lossless, _) => offset == Some(0),
        (Rules::Plain, Zone::None) => offset.unwrap_or(0) == 0,
        (Rules::Plain, Zone::Utc) => true,
        (Rules::Plain, Zone::Other) => offset.is_some(),
    };
    let seconds = days * SECONDS_PER_DAY + seconds - offset.unwrap_or(0);
    in_unit((seconds, nanoseconds), unit).filter(|_| fits)
}
