//! hadoop-lzo's `.lzo.index`: the offset of each block of the first member, and nothing else.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::fd::AsFd;

use rustix::fs::{AtFlags, Gid, Mode, Uid};

use super::Table;
use crate::storage::Status;
use crate::storage::local::AtomicFile;
use crate::sys;

const ENTRY_LEN: u64 = 8;

/// How the real index beside a source compares with the right one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Missing,
    Stale,
    Current,
}

pub fn encoded_len(table: &Table) -> u64 {
    table.first_member_blocks() as u64 * ENTRY_LEN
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

pub fn compare(dir: impl AsFd, source_name: &OsStr, index: &[u8]) -> Existing {
    let mut found = Vec::new();
    let read = sys::open_regular(dir, index_name(source_name).as_ref(), false)
        .and_then(|(file, _)| file.take(index.len() as u64 + 1).read_to_end(&mut found));
    match read {
        Ok(_) if found == index => Existing::Current,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Existing::Missing,
        _ => Existing::Stale,
    }
}

/// Puts `index` beside its source, for the same readers.
pub fn write(dir: impl AsFd, source_name: &OsStr, source: &Status, index: &[u8]) -> io::Result<()> {
    let mut output = AtomicFile::create(&dir)?;
    output.file.write_all(index)?;
    // Only root may give a file away, and some network filesystems have no owners or modes.
    let _ = rustix::fs::fchown(&output.file, None, Some(Gid::from_raw(source.gid)));
    let _ = rustix::fs::fchmod(&output.file, Mode::from_raw_mode(source.mode & 0o666));
    output.file.sync_all()?;

    // Hadoop would hold the new index against the checksum file of the old one.
    let name = index_name(source_name);
    let crc_name: OsString = [".".as_ref(), &*name, ".crc".as_ref()]
        .into_iter()
        .collect();
    match rustix::fs::unlinkat(&dir, crc_name, AtFlags::empty()) {
        Ok(()) | Err(rustix::io::Errno::NOENT | rustix::io::Errno::NAMETOOLONG) => {}
        Err(error) => return Err(error.into()),
    }
    let file = output.file.try_clone()?;
    output.replace(&name)?;
    let _ = rustix::fs::fchown(&file, Some(Uid::from_raw(source.uid)), None);
    Ok(())
}
