//! Making an engine fail on a table's folder that cannot be listed whole.
//!
//! DuckDB takes a failed `opendir` for an empty folder, and Java takes a failed `readdir` for the end
//! of one. Each then counts too few rows, with no error. But all engines fail on a listed file that
//! does not open. So such a folder lists files that do not open, one for each suffix that a glob may
//! ask for, and only then gives its error, which `ls` and `find` report.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use parking_lot::Mutex;

/// It starts as the files of Hadoop's and Spark's jobs do, for the glob `part-*`.
const STEM: &str = "part-lzofs-cannot-list-this-folder";
const USUAL_SUFFIXES: [&str; 8] = ["", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".log", ".gz"];
const MAX_SUFFIXES: usize = 32;

pub fn is_placeholder(name: &OsStr) -> bool {
    name.as_bytes().starts_with(STEM.as_bytes())
}

/// The usual ones, and those that the mount's other folders have shown.
pub struct Suffixes(Mutex<BTreeSet<String>>);

impl Default for Suffixes {
    fn default() -> Self {
        Self(Mutex::new(USUAL_SUFFIXES.map(String::from).into()))
    }
}

impl Suffixes {
    pub fn learn_from(&self, file: &[u8]) {
        let extension = Path::new(OsStr::from_bytes(file)).extension();
        let is_word = |text: &&str| text.len() < 16 && text.starts_with(char::is_alphabetic);
        let mut suffixes = self.0.lock();
        if let Some(word) = extension.and_then(OsStr::to_str).filter(is_word)
            && suffixes.len() < MAX_SUFFIXES
        {
            suffixes.insert(format!(".{word}"));
        }
    }

    pub fn placeholders(&self) -> Vec<String> {
        let suffixes = self.0.lock();
        suffixes
            .iter()
            .map(|suffix| format!("{STEM}{suffix}"))
            .collect()
    }
}
