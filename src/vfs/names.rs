//! Which names a folder shows. Lookups and listings both ask `resolve`, so they cannot disagree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::FileType;

pub const MAX_NAME: usize = 255;

/// In the order in which they win a name.
const SOURCE_SUFFIXES: [&[u8]; 8] = [
    b".lzo", b".lzO", b".lZo", b".lZO", b".Lzo", b".LzO", b".LZo", b".LZO",
];
const INDEX_SUFFIX: &[u8] = b".index";
const SPLITS_SUFFIX: &[u8] = b".splits";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Views {
    pub lzo: bool,
    pub index: bool,
    pub plain: bool,
    pub splits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Index,
    Plain,
    Splits,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    Real(FileType),
    /// With the name of its source.
    View(View, Vec<u8>),
}

fn plain_name(name: &[u8]) -> Option<&[u8]> {
    let (stem, suffix) = name.split_last_chunk::<4>()?;
    suffix.eq_ignore_ascii_case(b".lzo").then_some(stem)
}

pub fn is_source_name(name: &[u8]) -> bool {
    plain_name(name).is_some()
}

pub fn is_valid(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && name.len() <= MAX_NAME
}

/// The names that a source's views would have, valid or not.
pub fn view_names(source: &[u8], views: Views) -> impl Iterator<Item = Vec<u8>> {
    let plain = plain_name(source).filter(|_| views.plain);
    let index = views.index.then(|| [source, INDEX_SUFFIX].concat());
    let splits = views.splits.then(|| [source, SPLITS_SUFFIX].concat());
    [plain.map(<[u8]>::to_vec), index, splits]
        .into_iter()
        .flatten()
}

/// A real index may be stale, and Hadoop would reject ours over the checksum file of another.
fn is_untrusted_index(name: &[u8]) -> bool {
    let checksummed = name
        .strip_prefix(b".")
        .and_then(|n| n.strip_suffix(b".crc"));
    let stem = checksummed.unwrap_or(name).strip_suffix(INDEX_SUFFIX);
    stem.is_some_and(is_source_name)
}

/// What a valid `name` stands for. `probe` gives the type of a real entry of the same folder.
pub fn resolve<E>(
    name: &[u8],
    views: Views,
    probe: impl Fn(&[u8]) -> Result<Option<FileType>, E>,
) -> Result<Option<Target>, E> {
    let is_source = |name: &[u8]| -> Result<bool, E> {
        Ok(is_source_name(name) && is_valid(name) && probe(name)? == Some(FileType::RegularFile))
    };
    let source_of_plain = || -> Result<Option<Vec<u8>>, E> {
        for candidate in SOURCE_SUFFIXES.map(|suffix| [name, suffix].concat()) {
            if is_source(&candidate)? {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    };

    match probe(name)? {
        Some(FileType::Directory) => return Ok(Some(Target::Real(FileType::Directory))),
        Some(kind) if !is_untrusted_index(name) => {
            let is_shown = match kind == FileType::RegularFile && is_source_name(name) {
                true => views.lzo || views.plain && source_of_plain()?.is_some(),
                false => views.plain || source_of_plain()?.is_none(),
            };
            return Ok(is_shown.then_some(Target::Real(kind)));
        }
        _ => {}
    }
    let suffixed = [
        (View::Index, INDEX_SUFFIX, views.index),
        (View::Splits, SPLITS_SUFFIX, views.splits),
    ];
    for (view, suffix, is_on) in suffixed {
        if let Some(source) = name.strip_suffix(suffix).filter(|_| is_on)
            && is_source(source)?
        {
            return Ok(Some(Target::View(view, source.to_vec())));
        }
    }
    let source = if views.plain {
        source_of_plain()?
    } else {
        None
    };
    Ok(source.map(|source| Target::View(View::Plain, source)))
}

pub fn part_name(source: &[u8], number: usize, count: usize) -> Vec<u8> {
    let width = (count - 1)
        .checked_ilog10()
        .map_or(0, |log| log as usize + 1)
        .max(5);
    let mut name = format!("part-{number:0width$}").into_bytes();
    let plain = Path::new(OsStr::from_bytes(plain_name(source).unwrap_or_default()));
    if let Some(extension) = plain.extension()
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
