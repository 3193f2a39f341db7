//! Which real entries of a folder are let in, and why the others are not. A listing and a lookup
//! apply the same rules in the same order.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use globset::GlobMatcher;
use lzofs_core::names;
use lzofs_core::recent::Recent;
use lzofs_core::split::tails;
use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_storage::{Entry, FileType, Folder, Status, Unlisted, Version, is_valid_name};

use super::Tree;
use super::filter::NameFilter;
use super::hive_writes::{self, Writes};
use super::parallel::ask_each;
use super::rules::Stat;
use crate::left_out::{Reason, Topic};

/// Every lookup in a table needs what a listing shows of its folder. That is kept for no longer than
/// the kernel keeps a name.
pub(super) const FRESH_FOR: Duration = Duration::from_millis(900);
const REMEMBERED: usize = 4096;
/// Hive puts a folder in a write for each branch of a `UNION`, or for each skewed value.
const MAX_DEPTH_IN_WRITE: usize = 4;

/// What a tree has learned, and may pass on to a later one with the same options.
#[derive(Default)]
pub struct Memory {
    /// By a folder's address, with the time of the listing and the folder's version before it.
    writes: Recent<PathBuf, (Instant, Option<Version>, Arc<Writes>), REMEMBERED>,
    pub(super) warned: Recent<(PathBuf, Topic), (), REMEMBERED>,
}

/// What a listing has found beside the entries that it lets in. Paths are those below the folder.
#[derive(Default)]
pub struct Remarks {
    pub left_out: Vec<(PathBuf, Reason)>,
    /// What belongs to a table and cannot be read. Whoever reads the whole folder must fail.
    pub faults: Vec<(PathBuf, Error)>,
    pub has_writes: bool,
}

#[derive(Default)]
pub(super) struct Admitted {
    /// In order of name.
    pub entries: Vec<(Box<[u8]>, FileType)>,
    /// Of every real entry, if the folder had to be listed.
    pub listed: Option<NameFilter>,
    pub remarks: Remarks,
}

impl Tree {
    /// A glob matches a source with or without its suffix, unless it spells out the name of a real
    /// file: then that file is meant, and not its namesake.
    pub fn is_excluded(&self, folder: &dyn Folder, name: &[u8]) -> Result<bool> {
        let matches = |glob: &GlobMatcher, name: &OsStr| {
            tails(&folder.address().join(name)).any(|tail| glob.is_match(tail))
        };
        for glob in &self.selection.excludes {
            if matches(glob, OsStr::from_bytes(name)) {
                return Ok(true);
            }
            let plain = OsString::from_vec(names::plain_name(name).unwrap_or_default());
            let last = glob.glob().glob().rsplit('/').next().unwrap_or_default();
            let is_spelled_out =
                || plain == last || globset::escape(&plain.to_string_lossy()) == last;
            if !plain.is_empty()
                && matches(glob, &plain)
                && !(is_spelled_out() && folder.stat(&plain)?.is_some())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A file that was asked for by itself is shown whatever it holds.
    fn is_whole_table(&self) -> bool {
        self.is_table && self.only.is_none()
    }

    /// Why an entry is left out for its name alone.
    pub(super) fn reason_in_name(
        &self,
        folder: &dyn Folder,
        name: &[u8],
        file_type: FileType,
    ) -> Result<Option<Reason>> {
        let (root, path) = (self.root.address(), || {
            folder.address().join(OsStr::from_bytes(name))
        });
        // A link may stand for a folder.
        let may_be_folder =
            file_type == FileType::Directory || file_type == FileType::Symlink && self.is_table;
        let is_included = match may_be_folder {
            _ if self.selection.includes.is_empty() => true,
            true => self.selection.may_take_below(root, &path()),
            false => self.selection.take_file(root, &path()),
        };
        Ok(match is_included && !self.is_excluded(folder, name)? {
            true => Reason::of_name(name, may_be_folder).filter(|_| self.is_whole_table()),
            false => Some(Reason::Excluded),
        })
    }

    /// Why a table's entry that is no folder holds none of its rows.
    fn reason_in_file(
        &self,
        folder: &dyn Folder,
        name: &OsStr,
        status: &Status,
    ) -> Result<Option<Reason>> {
        if folder.is_volume(name)? {
            return Ok(Some(Reason::Volume));
        } else if status.is_file() {
            match self.heads.holds_nothing(folder, name, status) {
                Ok(true) => return Ok(Some(Reason::Empty)),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                // A file that cannot be read is shown, so that its reader meets the failure.
                Ok(false) | Err(_) => {}
            }
        }
        let log = self.spark_logs.governing(&*self.root, folder)?;
        let is_uncommitted = status.file_type() != FileType::Symlink
            && log.is_some_and(|log| !log.holds(folder, name.as_bytes()));
        Ok(is_uncommitted.then_some(Reason::Uncommitted))
    }

    /// The type of a real entry, if the rules let it in.
    pub(super) fn probe(
        &self,
        folder: &dyn Folder,
        name: &[u8],
        stat: Stat<'_>,
    ) -> Result<Option<FileType>> {
        let name_in_folder = OsStr::from_bytes(name);
        let is_other = |only: &OsString| only != name_in_folder;
        if !is_valid_name(name) || self.only.as_ref().is_some_and(is_other) {
            return Ok(None);
        }
        let Some(status) = stat(name_in_folder)? else {
            return Ok(None);
        };
        let (file_type, is_folder) = (
            status.file_type(),
            status.file_type() == FileType::Directory,
        );
        let may_be_replaced = file_type != FileType::Symlink
            && (hive_writes::is_original(name, is_folder) || hive_writes::may_be_write(name));
        let is_left_out = self.reason_in_name(folder, name, file_type)?.is_some()
            || self.is_whole_table()
                && (may_be_replaced && self.writes(folder)?.leaves_out(name, is_folder).is_some()
                    || !is_folder
                        && self
                            .reason_in_file(folder, name_in_folder, &status)?
                            .is_some());
        Ok((!is_left_out).then_some(file_type))
    }

    /// The real entries that `probe` would find.
    pub(super) fn admit(&self, folder: &dyn Folder) -> Result<Admitted> {
        let mut admitted = Admitted::default();
        if let Some(only) = &self.only {
            let found = self.probe(folder, only.as_bytes(), &|name| folder.stat(name))?;
            (admitted.entries).extend(found.map(|file_type| (only.as_bytes().into(), file_type)));
            return Ok(admitted);
        }
        let (entries, writes) = match self.is_table {
            true => self.list_table(folder, &mut admitted.remarks)?,
            false => (folder.list()?, Arc::default()),
        };
        admitted.listed = Some(NameFilter::of(&entries));
        let judge = |Entry { name, file_type }: &Entry| -> Result<_> {
            let (bytes, is_folder) = (name.as_bytes(), *file_type == FileType::Directory);
            let reason = self.reason_in_name(folder, bytes, *file_type)?;
            let is_link = *file_type == FileType::Symlink;
            if let Some(reason) =
                reason.or(writes.leaves_out(bytes, is_folder).filter(|_| !is_link))
            {
                return Ok(Err(Some(reason)));
            } else if is_folder || !self.is_table {
                return Ok(Ok(*file_type));
            }
            // The answer is kept, so the listing need not wait for one file after another.
            self.is_in_blocks(folder, bytes)?;
            Ok(match folder.stat(name)? {
                Some(status) => match self.reason_in_file(folder, name, &status)? {
                    None => Ok(status.file_type()),
                    reason => Err(reason),
                },
                // It has been deleted since the listing.
                None => Err(None),
            })
        };
        let verdicts = match self.is_table {
            true => ask_each(folder, &entries, judge)?,
            false => entries.iter().map(judge).collect::<Result<_>>()?,
        };
        for (Entry { name, .. }, verdict) in entries.into_iter().zip(verdicts) {
            let (name, remarks) = (name.into_os_string(), &mut admitted.remarks);
            match verdict {
                Ok(FileType::Symlink) if self.is_table => {
                    let cause = "it is a link to no file, and rows behind it would be lost";
                    remarks.faults.push((name.clone().into(), fault(cause)));
                    (admitted.entries).push((name.into_vec().into(), FileType::Symlink));
                }
                Ok(file_type) => admitted.entries.push((name.into_vec().into(), file_type)),
                Err(reason) => (remarks.left_out).extend(reason.map(|why| (name.into(), why))),
            }
        }
        admitted.entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(admitted)
    }

    /// Lists a table's folder, and finds what ought to be among its entries and is not.
    fn list_table(
        &self,
        folder: &dyn Folder,
        remarks: &mut Remarks,
    ) -> Result<(Vec<Entry>, Arc<Writes>)> {
        let version = local_version(folder)?;
        // A remote listing also answers whether the log is there.
        let mut entries = folder.list()?;
        if let Some(log) = self.spark_logs.governing(&*self.root, folder)? {
            let missing_from = |entries: &[Entry]| -> Result<Vec<PathBuf>> {
                let mut missing = Vec::new();
                for (name, file_type) in log.missing(folder, entries)? {
                    let reason = self.reason_in_name(folder, name.as_bytes(), file_type)?;
                    missing.extend(reason.is_none().then(|| name.into()));
                }
                Ok(missing)
            };
            // The job may have committed more since the listing.
            if !missing_from(&entries)?.is_empty() {
                folder.forget_names()?;
                entries = folder.list()?;
            }
            let error = fault("_spark_metadata names it, but it is missing or has been emptied");
            let missing = missing_from(&entries)?.into_iter();
            remarks
                .faults
                .extend(missing.map(|name| (name, error.clone())));
        }
        let unlisted = folder.unlisted()?;
        for key in &unlisted {
            if let Unlisted::Unreachable(key) = key
                && self.could_hold_rows(folder, key.as_ref())?
            {
                let cause = format!("the key {key:?} cannot be a path, so its rows cannot be read");
                let below = key.trim_start_matches('/').into();
                remarks.faults.push((below, fault(&cause)));
            }
        }
        let writes = self.find_writes(folder, version, &entries, &unlisted)?;
        remarks.has_writes = writes.is_transactional;
        Ok((entries, writes))
    }

    /// Whether the names along an unreachable key would let its object in.
    fn could_hold_rows(&self, folder: &dyn Folder, key: &Path) -> Result<bool> {
        let key = key.strip_prefix("/").unwrap_or(key);
        for place in key.ancestors().filter(|place| place.file_name().is_some()) {
            let name = place.file_name().unwrap_or_default().as_bytes();
            if Reason::of_name(name, place != key).is_some()
                || self.is_excluded(folder, place.as_os_str().as_bytes())?
            {
                return Ok(false);
            }
        }
        let path = folder.address().join(key);
        Ok(self.selection.take_file(self.root.address(), &path))
    }

    /// The writes in a folder, for a lookup.
    fn writes(&self, folder: &dyn Folder) -> Result<Arc<Writes>> {
        let version = local_version(folder)?;
        if let Some((at, then, writes)) = self.memory.writes.get(&folder.address().into())
            && then == version
            && (at.elapsed() < FRESH_FOR
                || !writes.is_transactional && folder.version_of_names().is_some())
        {
            return Ok(writes);
        }
        match folder.list() {
            // Whoever may not list a folder can still read a file in it by name.
            Err(Error::Refused(_)) => Ok(Arc::default()),
            entries => self.find_writes(folder, version, &entries?, &folder.unlisted()?),
        }
    }

    fn find_writes(
        &self,
        folder: &dyn Folder,
        version: Option<Version>,
        entries: &[Entry],
        unlisted: &[Unlisted],
    ) -> Result<Arc<Writes>> {
        let is_folder = |entry: &Entry| entry.file_type == FileType::Directory;
        let real = entries.iter().filter(|entry| is_folder(entry));
        let marked = unlisted.iter().filter_map(|unlisted| match unlisted {
            Unlisted::EmptyFolder(name) => Some(name.as_bytes()),
            Unlisted::Unreachable(_) => None,
        });
        let mut candidates = HashSet::new();
        for name in real.map(|entry| entry.name.as_bytes()).chain(marked) {
            // Excluding an aborted write must bring back what it seemed to replace.
            if hive_writes::may_be_write(name) && !self.is_excluded(folder, name)? {
                candidates.insert(name);
            }
        }
        let has_originals = !candidates.is_empty()
            && entries.iter().any(|entry| {
                let (name, is_folder) = (entry.name.as_bytes(), is_folder(entry));
                hive_writes::is_original(name, is_folder)
                    && Reason::of_name(name, is_folder).is_none()
            });
        let is_unfinished = |name: &[u8]| {
            Ok(
                what_is_in(folder, OsStr::from_bytes(name), MAX_DEPTH_IN_WRITE)?
                    == Holds::TemporaryFiles,
            )
        };
        let writes = Writes::among(candidates.into_iter(), has_originals, is_unfinished)?;
        let writes = Arc::new(writes);
        let known = (Instant::now(), version, Arc::clone(&writes));
        self.memory.writes.put(folder.address().into(), known);
        Ok(writes)
    }
}

fn fault(cause: &str) -> Error {
    let cause = format!("{cause}; exclude it to read the rest");
    Damage::new(Outcome::Unreadable, 0, cause).into()
}

/// A remote folder has no version.
fn local_version(folder: &dyn Folder) -> Result<Option<Version>> {
    let status = (!folder.profile().is_metered).then(|| folder.status());
    Ok(status.transpose()?.map(|status| status.version))
}

/// What a write's folder holds, at any depth. The greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    /// An overwrite with no rows leaves that, and is finished.
    Nothing,
    TemporaryFiles,
    Data,
}

fn what_is_in(parent: &dyn Folder, name: &OsStr, depth_left: usize) -> Result<Holds> {
    let listed = parent.folder(name.as_ref());
    let listed = listed.and_then(|folder| Ok((folder.list()?, folder)));
    let (entries, folder) = match listed {
        Err(Error::Absent(_)) => return Ok(Holds::Nothing),
        // Its reader will meet the refusal.
        Err(Error::Refused(_)) => return Ok(Holds::Data),
        listed => listed?,
    };
    let mut holds = Holds::Nothing;
    for Entry { name, file_type } in entries {
        let is_folder = file_type == FileType::Directory;
        holds = holds.max(match Reason::of_name(name.as_bytes(), is_folder) {
            Some(Reason::Bookkeeping) => Holds::Nothing,
            Some(_) => Holds::TemporaryFiles,
            None if is_folder && depth_left > 0 => what_is_in(&*folder, &name, depth_left - 1)?,
            None if !is_folder && folder.stat(&name)?.is_none_or(|file| file.size() == 0) => {
                Holds::Nothing
            }
            None => return Ok(Holds::Data),
        });
    }
    Ok(holds)
}
