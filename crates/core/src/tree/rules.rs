//! The rules of one mount or walk, applied to a name or to a whole folder.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use globset::GlobMatcher;
use lzofs_format::error::Result;
use lzofs_storage::{Entry, FileType, Folder, Found, Status, is_valid_name};
use lzofs_threads::for_each_in_parallel;

use super::filter::NameFilter;
use super::heads::{Head, Heads};
use super::target::Probe;
use super::{Target, View, Views, names, table, views};
use crate::split::tails;

/// A thread pays off only for this many local files.
const FILES_PER_THREAD: usize = 512;

/// Stands in for [`Folder::stat`], for a caller that knows some answers.
type Stat<'a> = &'a dyn Fn(&OsStr) -> Result<Option<Status>>;

/// What a folder shows, in order of name.
pub struct Shown {
    pub names: Vec<(Box<[u8]>, Target)>,
    /// The files that have a source's name, whether any view of them is shown or not.
    pub sources: Vec<Box<[u8]>>,
    /// Of every real entry, hidden or not, if the folder had to be listed.
    pub listed: Option<NameFilter>,
}

#[derive(Default)]
pub struct Tree {
    pub views: Views,
    /// Shows one decoded file for each data file.
    pub is_table: bool,
    pub excludes: Vec<GlobMatcher>,
    /// The one file that is shown, if the source is a file and not a folder.
    pub only: Option<OsString>,
    heads: Heads,
}

impl Tree {
    /// Without `views`, it shows a table.
    pub fn new(views: Option<Views>, excludes: Vec<GlobMatcher>) -> Self {
        Self {
            views: views.unwrap_or(Views::PLAIN),
            is_table: views.is_none(),
            excludes,
            ..Self::default()
        }
    }

    /// The folder that this tree shows of what was found. Of a file's folder it shows only that file.
    pub fn root(&mut self, found: Found) -> Arc<dyn Folder> {
        let (folder, only) = match found {
            Found::Folder(folder) => (folder, None),
            Found::File(folder, name) => (folder, Some(name)),
        };
        self.only = only;
        folder
    }

    /// What a name in `folder` stands for.
    pub fn resolve(
        &self,
        folder: &dyn Folder,
        name: &[u8],
        stat: Stat<'_>,
    ) -> Result<Option<Target>> {
        match self.resolve_unopened(folder, name, stat)? {
            Some(Target::Unopened) if self.is_lzop(folder, name)? => {
                Ok(Some(Target::View(View::Plain, name.to_vec())))
            }
            Some(Target::Unopened) => Ok(Some(Target::Real(FileType::RegularFile))),
            target => Ok(target),
        }
    }

    /// The same, as far as a listing knows it.
    pub fn resolve_unopened(
        &self,
        folder: &dyn Folder,
        name: &[u8],
        stat: Stat<'_>,
    ) -> Result<Option<Target>> {
        self.target(name, &|name| self.probe_by(folder, name, stat))
    }

    /// In a table, the source that a real file stands in for, as lzop's kept input does.
    pub fn source_behind(&self, folder: &dyn Folder, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let source = views::source_of_plain(name, &|name| self.probe(folder, name))?;
        Ok(source.filter(|source| !names::is_deflate_name(source)))
    }

    /// `warn` hears of each view that is left out.
    pub fn list(&self, folder: &dyn Folder, warn: &dyn Fn(&[u8], &str)) -> Result<Shown> {
        let mut listed = None;
        let real = self.entries_seeing(folder, |all| listed = Some(NameFilter::of(all)))?;
        let mut shown = Vec::with_capacity(real.len());
        for (at, (name, file_type)) in real.iter().enumerate() {
            let probe: Probe<'_> = &|name| Ok(find_near(&real, at, name));
            let first_shown = shown.len();
            if let Some(target) = self
                .target(name, probe)?
                .filter(|target| is_about(target, name))
            {
                shown.push((name.clone(), target));
            }
            if *file_type != FileType::RegularFile {
                continue;
            }
            for view in views::view_names(name, self.views) {
                if !is_valid_name(&view) {
                    warn(
                        name,
                        "a view is left out: its name would be invalid or pass 255 bytes",
                    );
                    continue;
                }
                match self.target(&view, probe)? {
                    Some(Target::View(kind, source)) if source == **name => {
                        shown.push((view.into(), Target::View(kind, source)));
                    }
                    Some(winner) => warn(name, &views::loss(&view, &winner)),
                    None => {}
                }
            }
            shown[first_shown..].sort_unstable_by(|a, b| a.0.cmp(&b.0));
        }
        // Quick, since few names are still out of place.
        shown.sort_by(|a, b| a.0.cmp(&b.0));
        let files = real
            .into_iter()
            .filter(|entry| entry.1 == FileType::RegularFile);
        Ok(Shown {
            names: shown,
            listed,
            sources: files
                .map(|entry| entry.0)
                .filter(|name| names::is_source_name(name))
                .collect(),
        })
    }

    pub fn is_excluded(&self, folder: &dyn Folder, name: &[u8]) -> bool {
        let matches = |name: &[u8]| {
            let path = folder.address().join(OsStr::from_bytes(name));
            let is_match = |tail: &Path| self.excludes.iter().any(|glob| glob.is_match(tail));
            tails(&path).any(is_match)
        };
        !self.excludes.is_empty()
            && (matches(name)
                || names::plain_name(name)
                    .is_some_and(|plain| !plain.is_empty() && matches(&plain)))
    }

    /// Whether a regular file starts with lzop's magic.
    pub fn is_lzop(&self, folder: &dyn Folder, name: &[u8]) -> Result<bool> {
        let name = OsStr::from_bytes(name);
        match folder.stat(name)?.filter(Status::is_file) {
            Some(status) => Ok(matches!(
                self.heads.of(folder, name, &status)?,
                Head::Lzop | Head::EmptyLzop
            )),
            None => Ok(false),
        }
    }

    fn target(&self, name: &[u8], probe: Probe<'_>) -> Result<Option<Target>> {
        match &self.only {
            Some(only) if !names::is_source_name(only.as_bytes()) => {
                let is_there = probe(name)? == Some(FileType::RegularFile);
                Ok(is_there.then(|| Target::View(View::Plain, name.to_vec())))
            }
            _ if self.is_table => table::resolve(name, probe),
            _ => views::resolve(name, self.views, probe),
        }
    }

    fn probe(&self, folder: &dyn Folder, name: &[u8]) -> Result<Option<FileType>> {
        self.probe_by(folder, name, &|name| folder.stat(name))
    }

    fn probe_by(
        &self,
        folder: &dyn Folder,
        name: &[u8],
        stat: Stat<'_>,
    ) -> Result<Option<FileType>> {
        let name_in_folder = OsStr::from_bytes(name);
        if !is_valid_name(name)
            || self
                .only
                .as_ref()
                .is_some_and(|only| only != name_in_folder)
        {
            return Ok(None);
        }
        let Some(status) = stat(name_in_folder)?.filter(|_| !self.is_excluded(folder, name)) else {
            return Ok(None);
        };
        let file_type = status.file_type();
        let is_hidden = self.is_table
            && self.only.is_none()
            && (names::is_bookkeeping(name, file_type == FileType::Directory)
                || status.is_file()
                    && self.heads.holds_nothing(folder, name_in_folder, &status)?);
        Ok((!is_hidden).then_some(file_type))
    }

    /// The real entries that `probe` would find, in order.
    pub(super) fn entries(&self, folder: &dyn Folder) -> Result<Vec<(Box<[u8]>, FileType)>> {
        self.entries_seeing(folder, |_| {})
    }

    fn entries_seeing(
        &self,
        folder: &dyn Folder,
        see: impl FnOnce(&[Entry]),
    ) -> Result<Vec<(Box<[u8]>, FileType)>> {
        if let Some(only) = &self.only {
            let found = self.probe(folder, only.as_bytes())?;
            return Ok(found
                .map(|file_type| (only.as_bytes().into(), file_type))
                .into_iter()
                .collect());
        }
        let entries = folder.list()?;
        see(&entries);
        let entries = entries.into_iter().map(|entry| {
            (
                entry
                    .name
                    .into_os_string()
                    .into_encoded_bytes()
                    .into_boxed_slice(),
                entry.file_type,
            )
        });
        let mut entries: Vec<_> = entries
            .filter(|(name, file_type)| {
                let is_hidden =
                    self.is_table && names::is_bookkeeping(name, *file_type == FileType::Directory);
                !is_hidden && !self.is_excluded(folder, name)
            })
            .collect();
        if self.is_table {
            let probe = |(name, file_type): &(Box<[u8]>, FileType)| match file_type {
                FileType::RegularFile => self.probe(folder, name),
                _ => Ok(Some(*file_type)),
            };
            let found = ask_each(folder, &entries, probe)?;
            let kept = entries.into_iter().zip(found);
            entries = kept
                .filter_map(|((name, _), file_type)| Some((name, file_type?)))
                .collect();
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }
}

/// Looks for a name among sorted entries. Most that one entry's views ask about sort next to it.
fn find_near(entries: &[(Box<[u8]>, FileType)], at: usize, name: &[u8]) -> Option<FileType> {
    let side = match name.cmp(&entries[at].0) {
        Ordering::Equal => return Some(entries[at].1),
        Ordering::Less if *entries[..at].last()?.0 >= *name => &entries[..at],
        Ordering::Greater if *entries.get(at + 1)?.0 <= *name => &entries[at + 1..],
        _ => return None,
    };
    let position = side.binary_search_by(|entry| (*entry.0).cmp(name));
    position.ok().map(|at| side[at].1)
}

/// Whether a target is the real entry of this name, decoded or not, and not another's view.
fn is_about(target: &Target, name: &[u8]) -> bool {
    !matches!(target, Target::View(_, source) if source != name)
}

/// Asks `folder` about each item, as many at once as its storage is good for.
pub(super) fn ask_each<T: Sync, A: Send + Sync>(
    folder: &dyn Folder,
    items: &[T],
    ask: impl Fn(&T) -> Result<A> + Sync,
) -> Result<Vec<A>> {
    let threads = match folder.profile() {
        profile if profile.is_metered => profile.connections.min(items.len().div_ceil(4)),
        _ if items.len() < 2 * FILES_PER_THREAD => 1,
        _ => lzofs_threads::cores().min(items.len() / FILES_PER_THREAD),
    };
    let answers: Vec<OnceLock<A>> = items.iter().map(|_| OnceLock::new()).collect();
    let failure = OnceLock::new();
    for_each_in_parallel(items.len(), threads, |at| {
        if failure.get().is_none() {
            match ask(&items[at]) {
                Ok(answer) => drop(answers[at].set(answer)),
                Err(error) => drop(failure.set(error)),
            }
        }
    });
    let answers = answers.into_iter().filter_map(OnceLock::into_inner);
    failure
        .into_inner()
        .map_or_else(|| Ok(answers.collect()), Err)
}
