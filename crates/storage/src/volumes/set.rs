//! Which files make a set.

use std::ffi::{OsStr, OsString};

use lzofs_format::error::{Error, Result};
use lzofs_format::lzop::{END_MARKER, MAGIC};
use lzofs_format::{Input, Step, Walker};

use super::names::{self, Numbering};
use crate::{Folder, Mark, Object, Status, Version};

/// After this many absent names in a row, a set has ended.
const MAX_MISSING: usize = 8;
/// Compared at each end, to tell whether a set is a copy of a file.
const EDGE: u64 = 4096;

pub struct Volume {
    pub name: OsString,
    /// `None` if it is missing. It is then taken to be as long as the first.
    pub status: Option<Status>,
    /// In the whole file.
    pub start: u64,
}

pub struct Set {
    pub volumes: Vec<Volume>,
    pub status: Status,
}

fn file(folder: &dyn Folder, name: &OsStr) -> Result<Option<Status>> {
    match crate::is_valid_name(name.as_encoded_bytes()) {
        true => Ok(folder.stat(name)?.filter(Status::is_file)),
        false => Ok(None),
    }
}

impl Set {
    /// The set whose volumes are named after `whole`.
    pub fn find(folder: &dyn Folder, whole: &OsStr) -> Result<Option<Self>> {
        for numbering in Numbering::all().filter(|_| names::may_be_split(whole)) {
            if let Some(first) = file(folder, &numbering.first_name(whole))? {
                return Self::starting(folder, whole, numbering, first);
            }
        }
        Ok(None)
    }

    fn starting(
        folder: &dyn Folder,
        whole: &OsStr,
        numbering: Numbering,
        first: Status,
    ) -> Result<Option<Self>> {
        let mut found = vec![(numbering.first_name(whole), Some(first))];
        let mut count = 1;
        while found.len() < count + MAX_MISSING {
            let mut names = numbering.names(whole, found.len());
            let mut volume = (names.remove(0), None);
            for name in [volume.0.clone()].into_iter().chain(names) {
                if let Some(status) = file(folder, &name)? {
                    (volume, count) = ((name, Some(status)), found.len() + 1);
                    break;
                }
            }
            found.push(volume);
        }
        // A rotated `a.lzo.1` that is cut short is only that.
        if count == 1 && numbering.width == 1 {
            return Ok(None);
        }
        let second = found[1..].iter().find(|volume| volume.1.is_some());
        match is_first_of_several(folder, &found[0].0, second.map(|volume| &*volume.0)) {
            // Whoever reads such a file by its own name hears why that fails.
            Ok(false) | Err(Error::Refused(_)) => return Ok(None),
            other => other?,
        };
        // The last volume is hardly ever full, so a full one with no end marker had a successor.
        let (last, last_status) = &found[count - 1];
        let is_full = last_status.is_some_and(|last| last.size() == first.size());
        if is_full && !ends_with_marker(&*folder.open(last)?)? {
            count += 1;
        }
        found.truncate(count);
        Ok(Some(Self::of(found, first)))
    }

    fn of(found: Vec<(OsString, Option<Status>)>, first: Status) -> Self {
        let (mut status, mut volumes, mut size, mut tag) = (first, Vec::new(), 0u64, String::new());
        let (mut mtime, mut ctime) = (first.version.mtime, first.version.ctime);
        for (name, volume) in found {
            if let Some(volume) = volume {
                // Nobody may read through the set what is closed to them in a volume.
                let has_same_owners = (volume.uid, volume.gid) == (first.uid, first.gid);
                status.mode &= if has_same_owners { volume.mode } else { !0o777 };
                mtime = mtime.max(volume.version.mtime);
                ctime = ctime.max(volume.version.ctime);
                tag += &format!("{:?}", volume.version.identity);
            }
            let len = volume.unwrap_or(first).size();
            tag += &format!("{len},");
            volumes.push(Volume {
                name,
                status: volume,
                start: size,
            });
            size = size.saturating_add(len);
        }
        // A listing and a reply may round an object's time differently, but this is always a stat's.
        let mark = Mark::of_tag(&tag, &format!("{ctime:?}")).unwrap_or_else(Mark::unique);
        status.version = Version {
            ctime,
            ..Version::marked(size, mtime, mark)
        };
        (status.links, status.sectors) = (1, size.div_ceil(512));
        Self { volumes, status }
    }

    pub fn holds(&self, name: &OsStr) -> bool {
        self.volumes.iter().any(|volume| volume.name == name)
    }
}

/// Whether two files have the same length and the same bytes at both ends.
pub fn look_alike(one: &dyn Object, other: &dyn Object) -> Result<bool> {
    let size = one.status().size();
    let ends =
        |file: &dyn Object| -> Result<_> { Ok((file.bytes_at(0, EDGE)?, last_bytes(file, EDGE)?)) };
    Ok(size == other.status().size() && ends(one)? == ends(other)?)
}

fn is_first_of_several(folder: &dyn Folder, first: &OsStr, second: Option<&OsStr>) -> Result<bool> {
    let has_magic = |file: &dyn Object| -> Result<bool> {
        Ok(file.profile().can_seek && file.bytes_at(0, MAGIC.len() as u64)? == MAGIC)
    };
    let first = folder.open(first)?;
    if !has_magic(&*first)? {
        return Ok(false);
    }
    if let Some(second) = second
        && has_magic(&*folder.open(second)?)?
    {
        return Ok(false);
    }
    // A cut may fall after four zeros of a block, which only the chain of headers can tell.
    Ok(!ends_with_marker(&*first)? || second.is_some() && !ends_a_member(&*first)?)
}

fn last_bytes(file: &dyn Object, len: u64) -> Result<Vec<u8>> {
    file.bytes_at(file.status().size().saturating_sub(len), len)
}

fn ends_with_marker(file: &dyn Object) -> Result<bool> {
    Ok(last_bytes(file, END_MARKER.len() as u64)? == END_MARKER)
}

fn ends_a_member(file: &dyn Object) -> Result<bool> {
    let (mut walker, mut input) = (Walker::default(), Headers(file, Vec::new()));
    loop {
        if let Step::End(ending) = walker.step(&mut input)? {
            return Ok(ending.damage().is_none());
        }
    }
}

struct Headers<'a>(&'a dyn Object, Vec<u8>);

impl Input for Headers<'_> {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        self.1 = self.0.bytes_at(offset, len as u64)?;
        Ok(&self.1)
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        Ok(end <= self.0.status().size())
    }
}
