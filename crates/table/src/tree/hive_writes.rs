//! Hive's insert-only tables keep each write in a folder, `base_N` or `delta_X_Y`. A folder that an
//! overwrite or a compaction has replaced stays until Hive's cleaner comes, and its rows must not count.
//!
//! People name their own folders `delta_2024_01` and `base_20240101`, so a name is taken for Hive's
//! only if it is spelled exactly as Hive spells it.

use std::cmp::Reverse;
use std::collections::HashSet;

use lzofs_format::error::Result;

use crate::left_out::Reason;

const ID_DIGITS: usize = 7;
const STATEMENT_DIGITS: usize = 4;

/// The write ids that a folder holds.
#[derive(Clone, Copy)]
struct Write {
    is_base: bool,
    first: u64,
    last: u64,
    /// The statements of one transaction each have a delta, with the same ids.
    is_of_one_statement: bool,
    /// Of the compaction that made it. A later one replaces an earlier one of the same ids.
    visibility: Option<u64>,
}

impl Write {
    fn has_long_ids(&self) -> bool {
        self.last >= 10_u64.pow(ID_DIGITS as u32)
    }

    fn has_suffix(&self) -> bool {
        self.is_of_one_statement || self.visibility.is_some()
    }

    /// Given that it comes before `other` in the order of [`Writes::among`].
    fn replaces(&self, other: &Self) -> bool {
        let has_same_ids = (self.first, self.last) == (other.first, other.last);
        other.last <= self.last && !(self.is_of_one_statement && has_same_ids)
    }
}

/// A number that has been padded with zeros to `width` digits.
fn padded(digits: &str, width: usize) -> Option<u64> {
    let number = digits.parse().ok()?;
    (format!("{number:0width$}") == digits).then_some(number)
}

fn parse(name: &[u8]) -> Option<Write> {
    let name = str::from_utf8(name).ok()?;
    let (name, visibility) = match name.split_once("_v") {
        Some((name, digits)) => (name, Some(padded(digits, ID_DIGITS)?)),
        None => (name, None),
    };
    let id = |digits| padded(digits, ID_DIGITS);
    let pieces: Vec<&str> = name.split('_').collect();
    let (first, last) = match pieces[..] {
        ["base", last] => (0, id(last)?),
        ["delta", first, last] => (id(first)?, id(last)?),
        ["delta", first, last, statement] if padded(statement, STATEMENT_DIGITS).is_some() => {
            (id(first)?, id(last)?)
        }
        _ => return None,
    };
    (first <= last).then_some(Write {
        is_base: pieces[0] == "base",
        first,
        last,
        is_of_one_statement: pieces.len() == 4,
        visibility,
    })
}

/// Whether a folder's name could be one of Hive's. Its siblings may be needed to tell.
pub fn may_be_write(name: &[u8]) -> bool {
    parse(name).is_some()
}

/// Whether a base beside it replaces an entry, as one from before the table became transactional.
pub fn is_original(name: &[u8], is_folder: bool) -> bool {
    !is_folder || name.starts_with(b"HIVE_UNION_SUBDIR_")
}

/// What the writes in one folder mean for its entries.
#[derive(Default)]
pub struct Writes {
    replaced: HashSet<Box<[u8]>>,
    has_base: bool,
    pub is_transactional: bool,
}

impl Writes {
    /// A write that `is_unfinished` replaces nothing. That is asked only of those that would.
    pub fn among<'a>(
        folders: impl Iterator<Item = &'a [u8]>,
        has_originals: bool,
        is_unfinished: impl Fn(&[u8]) -> Result<bool>,
    ) -> Result<Self> {
        let mut writes: Vec<_> = folders
            .filter_map(|name| Some((parse(name)?, name)))
            .collect();
        // An id of eight digits may be a date, unless one such has a suffix that only Hive adds.
        if !writes
            .iter()
            .any(|(w, _)| w.has_long_ids() && w.has_suffix())
        {
            writes.retain(|(write, _)| !write.has_long_ids());
        }
        // Each comes after all that could replace it.
        writes.sort_by_key(|(w, _)| {
            let newest_first = (
                Reverse(w.last),
                w.is_of_one_statement,
                Reverse(w.visibility),
            );
            (!w.is_base, w.first, newest_first)
        });
        let mut found = Self {
            is_transactional: !writes.is_empty(),
            ..Self::default()
        };
        let mut furthest: Option<Write> = None;
        for (at, &(write, name)) in writes.iter().enumerate() {
            if furthest.is_some_and(|other| other.replaces(&write)) {
                found.replaced.insert(name.into());
                continue;
            }
            let replaces_originals = write.is_base && has_originals;
            let mut later = writes[at + 1..].iter().map(|(later, _)| later);
            let replaces_writes = match write.is_base {
                true => later.any(|later| write.replaces(later)),
                false => later
                    .take_while(|later| later.first <= write.last)
                    .any(|later| write.replaces(later)),
            };
            if !((replaces_originals || replaces_writes) && is_unfinished(name)?) {
                furthest = Some(write);
                found.has_base |= write.is_base;
            }
        }
        Ok(found)
    }

    pub fn leaves_out(&self, name: &[u8], is_folder: bool) -> Option<Reason> {
        match is_original(name, is_folder) {
            true => self.has_base.then_some(Reason::BeforeBase),
            false => self.replaced.contains(name).then_some(Reason::Replaced),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each `N` in a name stands for six zeros. A name that ends in `!` is unfinished.
    fn check(live: &str, replaced: &str) {
        let all = format!("{replaced} {live}").replace('N', "000000");
        let names = all
            .split_whitespace()
            .map(|name| name.trim_end_matches('!'));
        let is_unfinished = |name: &[u8]| Ok(all.contains(&format!("{}!", name.escape_ascii())));
        let writes = Writes::among(names.map(str::as_bytes), false, is_unfinished).unwrap();
        let expected = replaced.replace('N', "000000");
        let expected = expected
            .split_whitespace()
            .map(|name| name.as_bytes().into());
        assert_eq!(writes.replaced, expected.collect(), "{live}");
    }

    #[test]
    fn only_the_latest_base_and_the_widest_later_deltas_stay() {
        check("delta_N1_N1 delta_N2_N2_0000 delta_N2_N2_0001 dt=1", "");
        check(
            "base_N4_v0000020 delta_N5_N5_0000",
            "base_N2 base_N4_v0000019 delta_N1_N1 delta_N3_N4",
        );
        check(
            "delta_N1_N3_vN9 delta_N4_N4",
            "delta_N1_N1_0000 delta_N2_N3 delta_N1_N3_vN8 delta_N4_N4_0000",
        );
    }

    #[test]
    fn names_that_hive_never_writes_replace_nothing() {
        check("delta_2024_01 delta_2024_12 base_2023 base_2024 base_2", "");
        check("base_20240101 base_20240102 delta_20240101_20240131", "");
        check(
            "delta_N1_N2 delta_N9_N3 base_+000009 base_00000009 base_N9_v1",
            "",
        );
        check("base_20240101 delta_N1_N1_0000", "");
    }

    #[test]
    fn long_ids_count_where_a_suffix_shows_them_to_be_hives() {
        check(
            "base_10000005",
            "delta_10000003_10000003_0000 base_10000001",
        );
        check("base_10000005_v20000000", "base_9999999");
    }

    #[test]
    fn an_unfinished_write_replaces_nothing() {
        check("base_N3! base_N1 delta_N2_N2", "delta_N1_N1");
        check("delta_N1_N3! delta_N1_N2 delta_N3_N3", "delta_N2_N2");
    }
}
