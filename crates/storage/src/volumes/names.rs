//! How `split` names its outputs: a prefix, and a suffix that counts.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const LZO: &[u8] = b".lzo";
/// What may stand between `.lzo` and the suffix. One that starts with another comes before that.
const SEPARATORS: [&[u8]; 7] = [b".part-", b".part_", b".part", b".", b"_", b"-", b""];
/// These follow `.lzo` in names that are no volumes.
const OTHER_SUFFIXES: [&[u8]; 3] = [b"index", b"splits", b"deflate"];
/// A suffix further from the first is more likely a year or a word.
const MAX_START: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Digits {
    Decimal,
    Hexadecimal,
    Letters,
}

impl Digits {
    fn alphabet(self) -> &'static [u8] {
        match self {
            Self::Decimal => b"0123456789",
            Self::Hexadecimal => b"0123456789abcdef",
            Self::Letters => b"abcdefghijklmnopqrstuvwxyz",
        }
    }

    /// Too large a number is as good as the largest.
    fn read(self, suffix: &[u8]) -> Option<usize> {
        let alphabet = self.alphabet();
        suffix.iter().try_fold(0usize, |number, digit| {
            let value = alphabet.iter().position(|known| known == digit)?;
            Some(number.saturating_mul(alphabet.len()).saturating_add(value))
        })
    }
}

/// The names of one set. Numbers come before letters, since hexadecimal ones reach `aa`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub width: usize,
    pub digits: Digits,
    prefix: Vec<u8>,
    /// Whether the names say that the set is LZO. If not, only its bytes can.
    pub is_named_lzo: bool,
}

impl Series {
    /// With the number of `name`, if that could be a first volume. Letters may have any prefix.
    pub fn of_first(name: &OsStr) -> Option<(Self, usize)> {
        if let Some(it) = VolumeName::parse(name)
            && it.may_start_a_set()
            && it.series.starts().contains(&it.number)
        {
            return Some((it.series, it.number));
        }
        let suffixes = [&b"aaa"[..], b"aa"].into_iter();
        let mut prefixes = suffixes.filter_map(|suffix| name.as_bytes().strip_suffix(suffix));
        let prefix = prefixes.next()?;
        let series = Self {
            width: name.len() - prefix.len(),
            digits: Digits::Letters,
            prefix: prefix.to_vec(),
            is_named_lzo: false,
        };
        Some((series, 0))
    }

    /// Those that may give a file of this name. A lookup on a disk has to try each.
    pub fn all_for(whole: &OsStr) -> impl Iterator<Item = Self> {
        let named = SEPARATORS.map(|separator| ([whole.as_bytes(), separator].concat(), true));
        let bare = stem(whole).map(|stem| ([stem.as_bytes(), b"."].concat(), false));
        (named.into_iter().chain(bare)).flat_map(|(prefix, is_named_lzo)| {
            widths(&prefix).flat_map(move |width| {
                [Digits::Letters, Digits::Decimal].map(|digits| Self {
                    width,
                    digits,
                    prefix: prefix.clone(),
                    is_named_lzo,
                })
            })
        })
    }

    pub fn with(&self, digits: Digits) -> Self {
        Self {
            digits,
            ..self.clone()
        }
    }

    /// The numbers from which `split` may have counted.
    pub fn starts(&self) -> RangeInclusive<usize> {
        0..=usize::from(self.digits != Digits::Letters)
    }

    /// The name that a volume has if `split` was given a width.
    pub fn name(&self, number: usize) -> OsString {
        OsString::from_vec([&self.prefix[..], &self.spell(number, self.width)].concat())
    }

    /// Its name if not. GNU `split` then goes from `yz` to `zaaa`, and from `89` to `9000`.
    pub fn widened_name(&self, mut number: usize) -> Option<OsString> {
        let alphabet = self.digits.alphabet();
        let (base, mut name, mut width) = (alphabet.len(), self.prefix.clone(), self.width);
        while self.width == 2
            && let Some(rest) = number.checked_sub((base - 1) * base.pow(width as u32 - 1))
        {
            name.push(alphabet[base - 1]);
            (number, width) = (rest, width + 1);
        }
        (width > self.width).then(|| OsString::from_vec([name, self.spell(number, width)].concat()))
    }

    fn spell(&self, mut number: usize, width: usize) -> Vec<u8> {
        let (alphabet, mut suffix) = (self.digits.alphabet(), Vec::new());
        while number > 0 || suffix.len() < width {
            suffix.insert(0, alphabet[number % alphabet.len()]);
            number /= alphabet.len();
        }
        suffix
    }
}

fn widths(prefix: &[u8]) -> RangeInclusive<usize> {
    match prefix.ends_with(b".lzo.") {
        true => 1..=6,
        false => 2..=3,
    }
}

/// What a name says, if it could be a volume's.
pub struct VolumeName {
    /// The name of the joined file. It ends in `.lzo`, even if the volumes' names lack that.
    pub whole: OsString,
    /// Decimal for hexadecimal too, which only the other volumes can tell apart.
    pub series: Series,
    pub number: usize,
}

impl VolumeName {
    pub fn parse(name: &OsStr) -> Option<Self> {
        let bytes = name.as_bytes();
        let named = memchr::memmem::rfind(bytes, LZO).and_then(|at| {
            let (whole, rest) = bytes.split_at(at + LZO.len());
            let suffix = SEPARATORS.iter().find_map(|it| rest.strip_prefix(*it))?;
            Self::of(whole.to_vec(), bytes, suffix, true)
        });
        named.or_else(|| {
            let dot = memchr::memrchr(b'.', bytes).filter(|&dot| dot > 0)?;
            let (stem, suffix) = (&bytes[..dot], &bytes[dot + 1..]);
            // Tables are full of `.gz`, and no file is worth a request for that name alone.
            let may_count = matches!(suffix.len(), 2 | 3) && suffix != b"gz";
            let bare = may_count.then(|| Self::of([stem, LZO].concat(), bytes, suffix, false))?;
            bare.filter(|bare| bare.number < MAX_START)
        })
    }

    fn of(whole: Vec<u8>, name: &[u8], suffix: &[u8], is_named_lzo: bool) -> Option<Self> {
        if suffix.is_empty() || OTHER_SUFFIXES.contains(&suffix) {
            return None;
        }
        let (digits, number) = match Digits::Letters.read(suffix) {
            Some(number) => (Digits::Letters, number),
            None => {
                let number = (Digits::Decimal.read(suffix)).or(Digits::Hexadecimal.read(suffix));
                (Digits::Decimal, number?)
            }
        };
        let series = Series {
            width: suffix.len(),
            digits,
            prefix: name[..name.len() - suffix.len()].to_vec(),
            is_named_lzo,
        };
        Some(Self {
            whole: OsString::from_vec(whole),
            series,
            number,
        })
    }

    /// Whether a set is looked for on account of this name, if need be together with a neighbour's.
    pub fn may_start_a_set(&self) -> bool {
        let limit = match self.series.is_named_lzo && self.series.width > 1 {
            true => MAX_START,
            false => 2,
        };
        self.number < limit && widths(&self.series.prefix).contains(&self.series.width)
    }

    /// Whether its suffix is too near the first to be a word such as `bak` or `gz`.
    pub fn is_early(&self) -> bool {
        self.number < Digits::Letters.alphabet().len()
    }
}

/// Whether a name alone makes a file an LZO file or a piece of one, as `a.lzo.ab` and `a.lzo.1` do.
pub fn is_volume_name(name: &OsStr) -> bool {
    VolumeName::parse(name).is_some_and(|it| {
        let is_word = it.series.width == 1 && it.series.digits == Digits::Letters && it.number > 1;
        it.series.is_named_lzo && it.is_early() && !is_word
    })
}

/// What comes before `.lzo`, in a name that a set may have.
pub fn stem(whole: &OsStr) -> Option<&OsStr> {
    whole.as_bytes().strip_suffix(LZO).map(OsStr::from_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_count_as_those_of_split() {
        for (first, digits, number, expected) in [
            ("a.aa", Digits::Letters, 27, "a.bb"),
            ("a.aa", Digits::Letters, 650, "a.za a.zaaa"),
            ("a.00", Digits::Decimal, 91, "a.91 a.9001"),
            ("a.00", Digits::Hexadecimal, 241, "a.f1 a.f001"),
            ("a.lzo_001", Digits::Decimal, 10, "a.lzo_010"),
            ("a.lzo.1", Digits::Decimal, 10, "a.lzo.10"),
        ] {
            let name = VolumeName::parse(first.as_ref()).unwrap();
            assert_eq!(name.whole, "a.lzo");
            assert!(Series::all_for(&name.whole).any(|series| series == name.series));
            let series = name.series.with(digits);
            let names = [Some(series.name(number)), series.widened_name(number)];
            let names = Vec::from_iter(names.into_iter().flatten());
            assert_eq!(names.join(OsStr::new(" ")), expected);
        }
    }

    #[test]
    fn ordinary_names_start_no_set() {
        let names = "a.lzo a.lzop a.lzo.index a.lzo_deflate a.lzo.md5 a.lzo.sha256 a.lzo.2024 \
                     a.lzo.part a.gz a.py a.csv a.1 part-00000 .aa";
        for name in names.split(' ').map(OsStr::new) {
            let parsed = VolumeName::parse(name);
            assert!(!parsed.is_some_and(|it| it.may_start_a_set()), "{name:?}");
            assert!(!is_volume_name(name), "{name:?}");
        }
    }
}
