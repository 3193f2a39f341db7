//! The real `.lzo.index` beside a source.

pub use lzofs_format::hadoop_index::*;

use std::ffi::OsStr;
use std::io::Write;

use lzofs_format::BlockMap;
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Folder, Status};

use crate::client::Client;
use crate::crc;
use crate::scan::{self, Scheduler};

/// How the real index beside a source compares with the right one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Missing,
    Stale,
    Current,
}

/// The block map of a file that is not worth a client.
pub fn scan_once(folder: &dyn Folder, name: &OsStr) -> Result<BlockMap> {
    let file = folder.open(name)?;
    Client::check_seekable(&*file)?;
    scan::scan(&*file, None, Scheduler::default().awaited_turn())
}

pub fn compare(folder: &dyn Folder, source_name: &OsStr, index: &[u8]) -> Result<Existing> {
    let name = index_name(source_name);
    match folder.stat(&name)? {
        None => return Ok(Existing::Missing),
        Some(status) if status.is_file() && status.size() == index.len() as u64 => {}
        Some(_) => return Ok(Existing::Stale),
    }
    let opened = folder.open(&name);
    match opened.and_then(|file| file.bytes_at(0, index.len() as u64 + 1)) {
        Ok(found) if found == index => Ok(Existing::Current),
        Ok(_) | Err(Error::Absent(_) | Error::Refused(_) | Error::Changed) => Ok(Existing::Stale),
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
