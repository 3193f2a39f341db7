//! What a file's first bytes say, asked once for each version.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;

use lzofs_format::error::{Error, Result};
use lzofs_format::lzop::MAGIC;
use lzofs_format::sniff::{self, SolidCodec};
use lzofs_format::{Ending, Step, Walker};
use lzofs_storage::{Folder, Status, Version};

use lzofs_core::names;
use lzofs_core::recent::Recent;
use lzofs_core::{compression, crc};

/// A header with the longest name, and an end marker.
const MAX_EMPTY_LEN: u64 = 320;
const EMPTY_GROUP: [u8; 4] = [0; 4];
const MIN_LZOP_LEN: u64 = 35;
const REMEMBERED: usize = 1 << 17;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Head {
    Lzop,
    /// Sound, and with no content.
    EmptyLzop,
    /// All of an empty file in Hadoop's container, if its name says that it is one.
    EmptyGroup,
    /// LZ4's own, which share their suffix with Hadoop's codec.
    Lz4Frames,
    /// Rows or columns in this format, which is not text.
    Binary(&'static str),
    Other,
}

/// By a hash of the path too, since two remote files may have equal versions.
#[derive(Default)]
pub struct Heads(Recent<(u64, Version), Head, REMEMBERED>);

impl Heads {
    /// Of a regular file.
    pub fn of(&self, folder: &dyn Folder, name: &OsStr, status: &Status) -> Result<Head> {
        if status.size() < EMPTY_GROUP.len() as u64 {
            return Ok(Head::Other);
        }
        let path = BuildHasherDefault::<DefaultHasher>::new().hash_one((folder.address(), name));
        if let Some(head) = self.0.get(&(path, status.version)) {
            return Ok(head);
        }
        let first = match first_bytes(folder, name) {
            // It was deleted or replaced since the listing, and the storage now knows which.
            Err(Error::Changed) => first_bytes(folder, name),
            first => first,
        };
        let Some((bytes, opened)) = first? else {
            return Ok(Head::Other);
        };
        let head = match bytes.starts_with(&MAGIC) {
            true if bytes.len() as u64 == opened.size && has_no_blocks(&bytes)? => Head::EmptyLzop,
            true => Head::Lzop,
            false if bytes == EMPTY_GROUP => Head::EmptyGroup,
            false if SolidCodec::of(&bytes) == Some(SolidCodec::Lz4Frames) => Head::Lz4Frames,
            false => sniff::binary_table_format(&bytes).map_or(Head::Other, Head::Binary),
        };
        self.0.put((path, opened), head);
        Ok(head)
    }

    /// Whether a regular file has zero bytes, or is a source with no content, and is sound.
    pub fn holds_nothing(
        &self,
        folder: &dyn Folder,
        name: &OsStr,
        status: &Status,
    ) -> Result<bool> {
        let is_source = || {
            names::is_source_name_in_any_case(name.as_bytes())
                || compression::hadoop_codec(name.as_bytes()).is_some()
        };
        let has_lost_bytes = || -> Result<bool> {
            let crc = crc::find(folder, name)?;
            Ok(crc.is_some_and(|crc| crc::is_for_more_than(crc.size(), status.size())))
        };
        Ok(match status.size() {
            0 => !(is_source() && has_lost_bytes()?),
            4 if is_source() => {
                self.of(folder, name, status)? == Head::EmptyGroup && !has_lost_bytes()?
            }
            MIN_LZOP_LEN..=MAX_EMPTY_LEN => self.of(folder, name, status)? == Head::EmptyLzop,
            _ => false,
        })
    }
}

/// `None` for a file that is gone, whose reader will hear of that.
fn first_bytes(folder: &dyn Folder, name: &OsStr) -> Result<Option<(Vec<u8>, Version)>> {
    let file = match folder.open(name) {
        Err(Error::Absent(_)) => return Ok(None),

        file => file?,
    };
    Ok(Some((
        file.bytes_at(0, MAX_EMPTY_LEN)?,
        file.status().version,
    )))
}

fn has_no_blocks(file: &[u8]) -> Result<bool> {
    let (mut walker, mut input) = (Walker::default(), file);
    loop {
        match walker.step(&mut input)? {
            Step::Member(..) => {}
            step => return Ok(matches!(step, Step::End(Ending::Clean))),
        }
    }
}
