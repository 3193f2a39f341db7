//! The values that `k=v` folders give to the files below them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode;

use crate::tree::hive_writes::may_be_write;

/// Hive's name for the partition of null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// Each column's name and value, from the outermost folder in.
pub type Partition = Vec<(String, Option<String>)>;

fn key_and_value(folder: &OsStr) -> Option<(&[u8], &[u8])> {
    let bytes = folder.as_bytes();
    let (key, value) = bytes.split_at(bytes.iter().position(|&byte| byte == b'=')?);
    (!key.is_empty() && value.len() > 1).then(|| (key, &value[1..]))
}

/// pyarrow and DuckDB escape the bytes of UTF-8. To Hive and Spark, each `%XX` is a character.
fn unescaped(text: &[u8]) -> String {
    let as_characters = |text: &str| {
        let mut pieces = text.split('%');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| {
            let code = piece.get(..2).map(|code| u8::from_str_radix(code, 16));
            match code {
                Some(Ok(code)) => format!("{text}{}{}", char::from(code), &piece[2..]),
                _ => format!("{text}%{piece}"),
            }
        })
    };
    String::from_utf8(percent_decode(text).collect())
        .unwrap_or_else(|_| as_characters(&String::from_utf8_lossy(text)))
}

/// Of all the `k=v` names among `folders`. Where a key comes twice, the inner value counts.
pub fn in_folders(folders: &Path) -> Partition {
    let mut partition = Partition::new();
    for (key, value) in folders.iter().filter_map(key_and_value) {
        let (key, value) = (unescaped(key), (value != NULL).then(|| unescaped(value)));
        partition.retain(|outer| outer.0 != key);
        partition.push((key, value));
    }
    partition
}

fn above_partitions(folder: &Path) -> &Path {
    let is_partition = |path: &&Path| path.file_name().and_then(key_and_value).is_some();
    let above = folder.ancestors().find(|path| !is_partition(path));
    above.unwrap_or(folder)
}

/// The unbroken run of `k=v` names in which a folder's path ends.
pub fn at_end_of(folder: &Path) -> &Path {
    (folder.strip_prefix(above_partitions(folder))).unwrap_or(folder)
}

/// The table of a `folder` below `top`: the folder above its partitions and Hive's writes.
pub(crate) fn table_of(top: &Path, folder: &Path) -> PathBuf {
    let mut table = above_partitions(top).to_owned();
    if table == top {
        let is_plain =
            |name: &&OsStr| key_and_value(name).is_none() && !may_be_write(name.as_bytes());
        table.extend(folder.iter().take_while(is_plain));
    }
    if table == Path::new("") {
        table.push(".");
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_unescaped_as_their_writer_meant_them() {
        let folders = "a=1/plain/city=Rio%3A%E9%/b=%C3%A9/=x/y=/a=__HIVE_DEFAULT_PARTITION__";
        let text = |text: &str| Some(text.to_owned());
        let expected = [("city", text("Rio:é%")), ("b", text("é")), ("a", None)];
        let expected = expected.map(|(key, value)| (key.to_owned(), value));
        assert_eq!(in_folders(folders.as_ref()), expected);
    }
}
