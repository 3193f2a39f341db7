//! Which names a listing rules out, in four bytes for each entry. A missing name would otherwise
//! cost a probe for each suffix that a source may have.

use std::os::unix::ffi::OsStrExt;

use lzofs_storage::Entry;

/// Sorted hashes.
#[derive(Debug)]
pub struct NameFilter(Box<[u32]>);

/// Blind to letter case, as some filesystems are.
fn hash(name: &[u8]) -> u32 {
    crc32fast::hash(&name.to_ascii_lowercase())
}

impl NameFilter {
    pub(super) fn of(entries: &[Entry]) -> Self {
        let mut hashes: Box<[u32]> = entries.iter().map(|e| hash(e.name.as_bytes())).collect();
        hashes.sort_unstable();
        Self(hashes)
    }

    pub fn rules_out(&self, name: &[u8]) -> bool {
        // A filesystem may match other spellings of Unicode, and leaves names like `.zfs` unlisted.
        name.is_ascii() && !name.starts_with(b".") && self.0.binary_search(&hash(name)).is_err()
    }
}
