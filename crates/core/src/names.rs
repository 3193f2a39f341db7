//! What a name says about a file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::crc;

pub const INDEX_SUFFIX: &[u8] = b".index";
pub const SPLITS_SUFFIX: &[u8] = b".splits";
const DEFLATE_SUFFIX: &[u8] = b".lzo_deflate";
const TAR_SUFFIX: &[u8] = b".tar";
const TZO_SUFFIX: &[u8] = b".tzo";

/// In the order in which they win a name.
const LZO_SUFFIXES: [&[u8]; 8] = [
    b".lzo", b".lzO", b".lZo", b".lZO", b".Lzo", b".LzO", b".LZo", b".LZO",
];

/// What a source's name keeps in its plain view, and what it gains.
fn stem(name: &[u8]) -> Option<(&[u8], &'static [u8])> {
    match name.split_last_chunk::<4>()? {
        (stem, suffix) if suffix.eq_ignore_ascii_case(b".lzo") => Some((stem, b"")),
        (stem, suffix) if suffix == TZO_SUFFIX => Some((stem, TAR_SUFFIX)),
        _ => Some((name.strip_suffix(DEFLATE_SUFFIX)?, b"")),
    }
}

pub fn is_source_name(name: &[u8]) -> bool {
    stem(name).is_some()
}

/// Hadoop's `LzoCodec` names its files so, and has no index for them.
pub fn is_deflate_name(name: &[u8]) -> bool {
    name.ends_with(DEFLATE_SUFFIX)
}

/// Whether a name would be a source's but for its letter case.
pub fn is_source_name_in_any_case(name: &[u8]) -> bool {
    is_source_name(&name.to_ascii_lowercase())
}

pub fn may_have_index(name: &[u8]) -> bool {
    is_source_name(name) && !is_deflate_name(name)
}

/// The name of a source's plain view, valid or not.
pub fn plain_name(source: &[u8]) -> Option<Vec<u8>> {
    stem(source).map(|(stem, suffix)| [stem, suffix].concat())
}

/// The names of the sources that would claim a plain name, the winner first.
pub fn claimants(plain: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let suffixed = LZO_SUFFIXES
        .into_iter()
        .map(move |suffix| [plain, suffix].concat());
    let tzo = plain
        .strip_suffix(TAR_SUFFIX)
        .map(|stem| [stem, TZO_SUFFIX].concat());
    suffixed
        .chain(tzo)
        .chain([[plain, DEFLATE_SUFFIX].concat()])
}

/// A real index may be stale, and Hadoop would reject ours over the checksum file of another.
pub fn is_untrusted_index(name: &[u8]) -> bool {
    let stem = crc::owner(name).unwrap_or(name).strip_suffix(INDEX_SUFFIX);
    stem.is_some_and(may_have_index)
}

pub fn part_name(source: &[u8], number: usize, count: usize) -> Vec<u8> {
    let width = (count - 1)
        .checked_ilog10()
        .map_or(0, |log| log as usize + 1)
        .max(5);
    let mut name = format!("part-{number:0width$}").into_bytes();
    let plain = plain_name(source).unwrap_or_default();
    if let Some(extension) = Path::new(OsStr::from_bytes(&plain)).extension()
        && extension.to_string_lossy().starts_with(char::is_alphabetic)
    {
        name.push(b'.');
        name.extend(extension.as_bytes());
    }
    name
}

/// The number in a name that looks like a part's. Only `part_name` can say whether it is one.
pub fn part_number(name: &[u8]) -> Option<usize> {
    let digits = name.strip_prefix(b"part-")?.split(|&b| b == b'.').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_take_the_last_extension_that_starts_with_a_letter() {
        for (source, expected) in [
            ("a.csv.lzo", "part-00007.csv"),
            ("a.tar.gz.LZO", "part-00007.gz"),
            ("a.tsv.lzo_deflate", "part-00007.tsv"),
            ("a.tzo", "part-00007.tar"),
            ("log.2016.lzo", "part-00007"),
            ("plain.lzo", "part-00007"),
            (".profile.lzo", "part-00007"),
            ("dot..lzo", "part-00007"),
            (".lzo", "part-00007"),
        ] {
            assert_eq!(part_name(source.as_bytes(), 7, 8), expected.as_bytes());
        }
    }

    #[test]
    fn part_numbers_widen_only_past_100_000_parts() {
        assert_eq!(part_name(b"a.lzo", 0, 1), b"part-00000");
        assert_eq!(part_name(b"a.lzo", 99_999, 100_000), b"part-99999");
        assert_eq!(part_name(b"a.lzo", 3, 100_001), b"part-000003");
    }
}
