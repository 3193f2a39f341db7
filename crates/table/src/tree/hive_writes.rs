//! Hive's insert-only tables keep each write in a folder, `base_N` or `delta_X_Y`. A folder that an
//! overwrite or a compaction has replaced stays until Hive's cleaner comes, and its rows must not count.

use std::cmp::Reverse;

/// The write ids that a folder holds.
#[derive(Clone, Copy)]
struct Write {
    is_base: bool,
    first: u64,
    last: u64,
    /// The statements of one transaction each have a delta, with the same ids.
    is_of_one_statement: bool,
    /// Of the compaction that made it. A later one replaces an earlier one of the same ids.
    visibility: u64,
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn parse(name: &[u8]) -> Option<Write> {
    let name = str::from_utf8(name).ok()?;
    let (name, visibility) = name.split_once("_v").unwrap_or((name, "0"));
    let (kind, ids) = name.split_once('_')?;
    let ids: Vec<u64> = ids.split('_').map(number).collect::<Option<_>>()?;
    let (first, last) = match (kind, &ids[..]) {
        ("base", &[last]) => (0, last),
        ("delta", &[first, last] | &[first, last, _]) => (first, last),
        _ => return None,
    };
    Some(Write {
        is_base: kind == "base",
        first,
        last,
        is_of_one_statement: ids.len() == 3,
        visibility: number(visibility)?,
    })
}

pub fn is_write(folder_name: &[u8]) -> bool {
    parse(folder_name).is_some()
}

/// Those of some sibling folders that others among them have replaced.
pub fn replaced<'a>(folders: impl Iterator<Item = &'a [u8]>) -> Vec<&'a [u8]> {
    let mut writes: Vec<_> = folders
        .filter_map(|name| Some((parse(name)?, name)))
        .collect();
    // Each comes after all that could replace it.
    writes.sort_by_key(|(w, _)| {
        (
            !w.is_base,
            w.first,
            Reverse(w.last),
            w.is_of_one_statement,
            Reverse(w.visibility),
        )
    });
    let mut furthest: Option<Write> = None;
    writes.retain(|&(write, _)| {
        let is_replaced = furthest.is_some_and(|other| {
            let is_sibling =
                other.is_of_one_statement && (other.first, other.last) == (write.first, write.last);
            write.last <= other.last && !is_sibling
        });
        if !is_replaced {
            furthest = Some(write);
        }
        is_replaced
    });
    writes.into_iter().map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_latest_base_and_the_widest_later_deltas_stay() {
        for (live, replaced) in [
            ("delta_1_1 delta_2_2_0 delta_2_2_1 base_x delta_3 dt=1", ""),
            (
                "base_0000004_v0000020 delta_5_5_0",
                "base_2 base_0000004_v0000019 delta_1_1 delta_3_4",
            ),
            (
                "delta_1_3_v9 delta_4_4",
                "delta_1_1_0 delta_2_3 delta_1_3_v8 delta_4_4_0",
            ),
        ] {
            let all = format!("{replaced} {live}");
            let mut found = super::replaced(all.split_whitespace().map(str::as_bytes));
            let mut expected: Vec<_> = replaced.split_whitespace().map(str::as_bytes).collect();
            found.sort();
            expected.sort();
            assert_eq!(found, expected);
        }
    }
}
