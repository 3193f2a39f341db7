//! How `split` numbers its outputs.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The widths of a first suffix that are looked for, since a lookup has to try each.
const WIDTHS: [usize; 6] = [2, 3, 1, 4, 5, 6];

/// The suffixes of one set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Numbering {
    digits: &'static [u8],
    first: usize,
    pub width: usize,
}

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
const DIGITS: &[u8] = b"0123456789";

impl Numbering {
    /// In the order in which they claim a name.
    pub fn all() -> impl Iterator<Item = Self> {
        WIDTHS.into_iter().flat_map(|width| {
            [(LETTERS, 0), (DIGITS, 0), (DIGITS, 1)].map(|(digits, first)| Self {
                digits,
                first,
                width,
            })
        })
    }

    /// The names that a volume may have, counted from 0. GNU `split` goes from `yz` to `zaaa` and
    /// from `89` to `9000`, unless it was given a width.
    pub fn names(self, whole: &OsStr, position: usize) -> Vec<OsString> {
        let (base, mut number) = (self.digits.len(), self.first + position);
        let mut suffixes = vec![self.spell(number, self.width)];
        let (mut prefix, mut width) = (Vec::new(), self.width);
        while let Some(rest) = number.checked_sub((base - 1) * base.pow(width as u32 - 1))
            && self.width == 2
        {
            prefix.push(self.digits[base - 1]);
            (number, width) = (rest, width + 1);
        }
        if !prefix.is_empty() {
            suffixes.push([prefix, self.spell(number, width)].concat());
        }
        let name = |suffix: Vec<u8>| [whole, OsStr::from_bytes(&suffix)].join(OsStr::new("."));
        suffixes.into_iter().map(name).collect()
    }

    pub fn first_name(self, whole: &OsStr) -> OsString {
        self.names(whole, 0).swap_remove(0)
    }

    fn spell(self, mut number: usize, width: usize) -> Vec<u8> {
        let mut suffix = Vec::new();
        while number > 0 || suffix.len() < width {
            suffix.insert(0, self.digits[number % self.digits.len()]);
            number /= self.digits.len();
        }
        suffix
    }
}

pub fn may_be_split(whole: &OsStr) -> bool {
    whole.as_bytes().ends_with(b".lzo")
}

/// The name of the whole file, for a name that could be one of its volumes.
pub fn whole_of(volume: &OsStr) -> Option<&OsStr> {
    let bytes = volume.as_bytes();
    let dot = bytes.iter().rposition(|&byte| byte == b'.')?;
    let (whole, suffix) = (OsStr::from_bytes(&bytes[..dot]), &bytes[dot + 1..]);
    let is_counter = suffix.iter().all(u8::is_ascii_digit)
        || suffix.iter().all(u8::is_ascii_lowercase) && !matches!(suffix, b"index" | b"splits");
    (may_be_split(whole) && is_counter && !suffix.is_empty()).then_some(whole)
}

/// The same, for a name that could be the first.
pub fn whole_of_first(volume: &OsStr) -> Option<&OsStr> {
    whole_of(volume).filter(|whole| Numbering::all().any(|kind| kind.first_name(whole) == volume))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_count_as_those_of_split() {
        for (first, position, expected) in [
            ("a.aa", 27, "a.bb"),
            ("a.aa", 650, "a.za a.zaaa"),
            ("a.00", 91, "a.91 a.9001"),
            ("a.001", 9, "a.010"),
            ("a.1", 9, "a.10"),
        ] {
            let whole = OsStr::new("a");
            let kind = Numbering::all().find(|kind| kind.first_name(whole) == first);
            let names = kind.unwrap().names(whole, position);
            assert_eq!(names.join(OsStr::new(" ")), expected);
        }
    }
}
