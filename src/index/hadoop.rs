//! hadoop-lzo's `.lzo.index`: the offset of each block of the first member, and nothing else.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::ops::Range;

use super::Table;
use crate::container::{Container, crc};
use crate::error::{Damage, Error, Result};
use crate::storage::{Folder, Status};

const ENTRY_LEN: u64 = 8;

/// How the real index beside a source compares with the right one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Missing,
    Stale,
    Current,
}

/// Why a file may not get a real index.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error(transparent)]
    Damaged(Damage),
    #[error("it has {0} members, and Hadoop would read only the first")]
    SeveralMembers(usize),
    #[error("it holds LzoCodec framing, for which Hadoop has no index")]
    NotLzop,
}

/// Whether an index may be put beside a file with this content. No other module decides that.
pub fn check_indexable(table: &Table, allow_truncated: bool) -> std::result::Result<(), Obstacle> {
    match (table.ending.loss(allow_truncated), table.member_count()) {
        (Some((damage, _)), _) => Err(Obstacle::Damaged(damage.clone())),
        _ if table.container() == Some(Container::Hadoop) => Err(Obstacle::NotLzop),
        (None, 0 | 1) => Ok(()),
        (None, members) => Err(Obstacle::SeveralMembers(members)),
    }
}

pub fn encoded_len(table: &Table) -> u64 {
    match table.container() {
        Some(Container::Lzop) => table.first_member_blocks() as u64 * ENTRY_LEN,
        _ => 0,
    }
}

pub fn encode_offsets(offsets: impl Iterator<Item = u64>) -> impl Iterator<Item = u8> {
    offsets.flat_map(u64::to_be_bytes)
}

pub fn encode(table: &Table) -> Vec<u8> {
    encode_range(table, 0..u64::MAX)
}

/// The bytes of the index that lie in `range`.
pub fn encode_range(table: &Table, range: Range<u64>) -> Vec<u8> {
    let end = range.end.min(encoded_len(table));
    let start = range.start.min(end);
    let entries = &table.entries[(start / ENTRY_LEN) as usize..end.div_ceil(ENTRY_LEN) as usize];
    encode_offsets(entries.iter().map(|entry| entry.offset))
        .skip((start % ENTRY_LEN) as usize)
        .take((end - start) as usize)
        .collect()
}

pub fn index_name(source_name: &OsStr) -> OsString {
    [source_name, ".index".as_ref()].into_iter().collect()
}

pub fn compare(folder: &dyn Folder, source_name: &OsStr, index: &[u8]) -> Result<Existing> {
    let name = index_name(source_name);
    match folder.stat(&name)? {
        None => return Ok(Existing::Missing),
        Some(status) if status.is_file() && status.size() == index.len() as u64 => {}
        Some(_) => return Ok(Existing::Stale),
    }
    let mut found = vec![0; index.len()];
    match folder
        .open(&name)
        .and_then(|file| file.read_at(0, &mut found))
    {
        Ok(()) if found == index => Ok(Existing::Current),
        Ok(()) | Err(Error::Absent(_) | Error::Refused(_) | Error::Changed) => Ok(Existing::Stale),
        Err(error) => Err(error),
    }
}

/// Puts `index` beside its source, for the same readers.
pub fn write(
    folder: &dyn Folder,
    source_name: &OsStr,
    source: &Status,
    index: &[u8],
) -> Result<()> {
    let name = index_name(source_name);
    let mut output = folder.put(&name, Some(source))?;
    output.write_all(index)?;
    // Hadoop would hold the new index against the checksum file of the old one.
    if crc::find(folder, &name)?.is_some() {
        folder.remove(&crc::name_for(&name))?;
    }
    output.finish(true)
}
