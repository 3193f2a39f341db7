//! Suffixes, and the names that headers store.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use lzofs_format::lzop::{Header, flag};

/// Each with what takes its place in the name of the content.
const SUFFIXES: [(&str, &str); 4] = [(".lzo", ""), (".tzo", ".tar"), (".lzop", ""), (".nrv", "")];

/// The name of the content of a file called `name`, if that has a known suffix, in any case.
pub fn without_suffix(name: &OsStr, own_suffix: Option<&OsStr>) -> Option<OsString> {
    let known = SUFFIXES.map(|(suffix, plain)| (OsStr::new(suffix), plain));
    let mut suffixes = known
        .into_iter()
        .chain(own_suffix.map(|suffix| (suffix, "")));
    suffixes.find_map(|(suffix, plain)| {
        let (stem, end) = name
            .as_bytes()
            .split_at(name.len().checked_sub(suffix.len())?);
        let is_match = !stem.is_empty() && end.eq_ignore_ascii_case(suffix.as_bytes());
        is_match.then(|| joined(OsStr::from_bytes(stem), plain))
    })
}

pub fn joined(name: &OsStr, suffix: impl AsRef<OsStr>) -> OsString {
    [name, suffix.as_ref()].into_iter().collect()
}

/// `path` as a header stores it: relative, and with no `.` or `..`.
pub fn cleaned(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => cleaned.push(name),
            Component::ParentDir => drop(cleaned.pop()),
            _ => {}
        }
    }
    cleaned
}

/// The relative path under which a member is restored, or `None` if it stores no name.
pub fn stored_path(header: &Header, with_folders: bool) -> Option<PathBuf> {
    let mut parts = header.name.split(|&byte| byte == b'/');
    let path: PathBuf = match with_folders && header.flags & flag::PATH != 0 {
        true => parts
            .filter(|part| !matches!(*part, b"" | b"."))
            .map(OsStr::from_bytes)
            .collect(),
        false => OsStr::from_bytes(parts.next_back()?).into(),
    };
    (path != *"").then_some(path)
}

/// Whether a relative path leads to something below the folder that it starts in.
pub fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}

/// A name as it is, as scripts expect it, unless it could fake a line or drive a terminal.
pub fn printable(name: &Path) -> Cow<'_, [u8]> {
    match name.to_string_lossy().contains(char::is_control) {
        true => lzofs_storage::shown(name).to_string().into_bytes().into(),
        false => name.as_os_str().as_bytes().into(),
    }
}
