//! The rules of one mount or walk, applied to a name or to a whole folder.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use globset::GlobMatcher;
use lzofs_codec::Codec;
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Entry, FileType, Folder, Found, Status, is_valid_name};

use super::decoded::{Probe, Siblings};
use super::filter::NameFilter;
use super::heads::{Head, Heads};
use super::pairs::Pairs;
use super::parallel::ask_each;
use super::spark_log::SparkLogs;
use super::{Target, View, Views, hive_writes, views};
use crate::selection::Selection;
use lzofs_core::client::Client;
use lzofs_core::compression;
use lzofs_core::names;
use lzofs_core::split::tails;

/// Stands in for [`Folder::stat`], for a caller that knows some answers.
type Stat<'a> = &'a dyn Fn(&OsStr) -> Result<Option<Status>>;

type Entries = Vec<(Box<[u8]>, FileType)>;

/// What a folder shows, in order of name.
pub struct Shown {
    pub names: Vec<(Box<[u8]>, Target)>,
    /// The files that have a source's name, whether any view of them is shown or not.
    pub sources: Vec<Box<[u8]>>,
    /// Of every real entry, hidden or not, if the folder had to be listed.
    pub listed: Option<NameFilter>,
}

pub struct Tree {
    pub root: Arc<dyn Folder>,
    /// The one file of the root that is shown, if a file was asked for and not a folder.
    pub only: Option<OsString>,
    views: Views,
    /// Shows one decoded file for each data file.
    pub(super) is_table: bool,
    selection: Selection,
    /// Whether a table's Snappy and LZ4 files get their plain names, which costs a look at each `.lz4`.
    decodes_codecs: bool,
    client: Arc<Client>,
    heads: Heads,
    pairs: Pairs,
    spark_logs: SparkLogs,
}

impl Tree {
    /// Without `views`, it shows a table.
    pub fn new(
        client: &Arc<Client>,
        found: Found,
        views: Option<Views>,
        selection: &Selection,
    ) -> Self {
        let (root, only) = match found {
            Found::Folder(folder) => (folder, None),
            Found::File(folder, name) => (folder, Some(name)),
        };
        Self {
            root,
            only,
            views: views.unwrap_or(Views::PLAIN),
            is_table: views.is_none(),
            selection: selection.clone(),
            decodes_codecs: views.is_none(),
            client: Arc::clone(client),
            heads: Heads::default(),
            pairs: Pairs::default(),
            spark_logs: SparkLogs::default(),
        }
    }

    /// For a reader that wants a table's files and not their names in a mount.
    pub(crate) fn without_codec_views(mut self) -> Self {
        self.decodes_codecs = false;
        self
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
        self.target(folder, name, &|name| self.probe(folder, name, stat))
    }

    /// `warn` hears of each view that is left out.
    pub fn list(&self, folder: &dyn Folder, warn: &dyn Fn(&[u8], &str)) -> Result<Shown> {
        let (real, listed) = self.entries(folder)?;
        let mut shown = Vec::with_capacity(real.len());
        for (at, (name, file_type)) in real.iter().enumerate() {
            let probe: Probe<'_> = &|name| Ok(find_near(&real, at, name));
            let first_shown = shown.len();
            if let Some(target) = self
                .target(folder, name, probe)?
                .filter(|target| is_about(target, name))
            {
                shown.push((name.clone(), target));
            }
            if *file_type != FileType::RegularFile {
                continue;
            }
            if let Some(plain) = compression::without_codec_suffix(name)
                .filter(|plain| self.decodes_codecs && is_valid_name(plain))
                && let Some(view) = self.target(folder, plain, probe)?
                && view == Target::View(View::Plain, name.to_vec())
            {
                shown.push((plain.into(), view));
            }
            for view in views::view_names(name, self.views) {
                if !is_valid_name(&view) {
                    warn(
                        name,
                        "a view is left out: its name would be invalid or pass 255 bytes",
                    );
                    continue;
                }
                match self.target(folder, &view, probe)? {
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

    /// Whether an entry is left out for its name alone.
    fn hides_name(&self, folder: &dyn Folder, name: &[u8], is_folder: bool) -> Result<bool> {
        let path = || folder.address().join(OsStr::from_bytes(name));
        let is_included = match is_folder {
            _ if self.selection.includes.is_empty() => true,
            true => self.selection.may_take_below(self.root.address(), &path()),
            false => self.selection.take_file(self.root.address(), &path()),
        };
        Ok(!is_included
            || self.is_whole_table() && names::is_bookkeeping(name, is_folder)
            || self.is_excluded(folder, name)?)
    }

    /// A file that was asked for by itself is shown whatever it holds.
    fn is_whole_table(&self) -> bool {
        self.is_table && self.only.is_none()
    }

    fn head(&self, folder: &dyn Folder, name: &[u8]) -> Result<Head> {
        let name = OsStr::from_bytes(name);
        let status = folder.stat(name)?.filter(Status::is_file);
        status.map_or(Ok(Head::Other), |status| {
            self.heads.of(folder, name, &status)
        })
    }

    /// Whether a regular file starts with lzop's magic.
    pub fn is_lzop(&self, folder: &dyn Folder, name: &[u8]) -> Result<bool> {
        Ok(matches!(
            self.head(folder, name)?,
            Head::Lzop | Head::EmptyLzop
        ))
    }

    /// Whether a regular file that has no source's name is lzop's all the same.
    pub fn is_misnamed(&self, folder: &dyn Folder, name: &[u8]) -> bool {
        // Each look at a remote file is a request, and these have known formats.
        let is_known = name.ends_with(b".crc")
            || names::is_untrusted_index(name)
            || matches!(folder.is_volume(OsStr::from_bytes(name)), Ok(true));
        // Such files are only counted, which is no reason to fail.
        !is_known && self.is_lzop(folder, name).unwrap_or(false)
    }

    /// The format of a regular file that holds rows, but not as text.
    pub fn binary_format(&self, folder: &dyn Folder, name: &[u8]) -> Option<&'static str> {
        match self.head(folder, name) {
            Ok(Head::Binary(format)) => Some(format),
            _ => None,
        }
    }

    /// Whether a regular file is decoded as one of Hadoop's Snappy or LZ4 codec. One that cannot be
    /// read is, so that its reader meets the failure.
    fn is_in_blocks(&self, folder: &dyn Folder, name: &[u8]) -> Result<bool> {
        match compression::hadoop_codec(name).filter(|_| self.decodes_codecs) {
            Some(Codec::Lz4) => match self.head(folder, name) {
                Err(Error::Interrupted) => Err(Error::Interrupted),
                head => Ok(!matches!(head, Ok(Head::Lz4Frames))),
            },
            codec => Ok(codec.is_some()),
        }
    }

    fn target(&self, folder: &dyn Folder, name: &[u8], probe: Probe<'_>) -> Result<Option<Target>> {
        let siblings = Siblings {
            probe,
            compare: &|real, source| self.pairs.compare(&self.client, folder, real, source),
            is_in_blocks: &|name| self.is_in_blocks(folder, name),
        };
        match &self.only {
            Some(only) if !names::is_source_name(only.as_bytes()) => {
                let is_there = siblings.is_file(name)?;
                Ok(is_there.then(|| Target::View(View::Plain, name.to_vec())))
            }
            _ if self.is_table => siblings.in_table(name),
            _ => siblings.among_views(name, self.views),
        }
    }

    /// The type of a real entry, if the rules let it in.
    fn probe(&self, folder: &dyn Folder, name: &[u8], stat: Stat<'_>) -> Result<Option<FileType>> {
        let name_in_folder = OsStr::from_bytes(name);
        let is_other = |only: &OsString| only != name_in_folder;
        if !is_valid_name(name) || self.only.as_ref().is_some_and(is_other) {
            return Ok(None);
        }
        let Some(status) = stat(name_in_folder)? else {
            return Ok(None);
        };
        let is_folder = status.file_type() == FileType::Directory;
        let is_hidden = self.hides_name(folder, name, is_folder)?
            || self.is_whole_table()
                && match is_folder {
                    true => {
                        hive_writes::is_write(name)
                            && replaced_writes(&folder.list()?).contains(name)
                    }
                    false => self.has_no_rows(folder, name_in_folder, &status)?,
                };
        Ok((!is_hidden).then_some(status.file_type()))
    }

    fn has_no_rows(&self, folder: &dyn Folder, name: &OsStr, status: &Status) -> Result<bool> {
        // Its rows are there under the name of its set.
        if folder.is_volume(name)? {
            return Ok(true);
        }
        let log = self.spark_logs.governing(&*self.root, folder)?;
        if log.is_some_and(|log| !log.holds(folder, name.as_bytes())) {
            return Ok(true);
        }
        match status
            .is_file()
            .then(|| self.heads.holds_nothing(folder, name, status))
        {
            Some(Err(Error::Interrupted)) => Err(Error::Interrupted),
            // A file that cannot be read is shown, so that its reader meets the failure.
            answer => Ok(matches!(answer, Some(Ok(true)))),
        }
    }

    /// The real entries that `probe` would find, in order, and a filter of all that were listed.
    pub(super) fn entries(&self, folder: &dyn Folder) -> Result<(Entries, Option<NameFilter>)> {
        if let Some(only) = &self.only {
            let found = self.probe(folder, only.as_bytes(), &|name| folder.stat(name))?;
            let entry = found.map(|file_type| (only.as_bytes().into(), file_type));
            return Ok((Vec::from_iter(entry), None));
        }
        let entries = folder.list()?;
        let listed = NameFilter::of(&entries);
        let replaced = replaced_writes(if self.is_table { &entries } else { &[] });
        let mut shown = Vec::with_capacity(entries.len());
        for Entry { name, file_type } in entries {
            let name: Box<[u8]> = name.into_os_string().into_vec().into();
            let is_folder = file_type == FileType::Directory;
            if !replaced.contains(&name) && !self.hides_name(folder, &name, is_folder)? {
                shown.push((name, file_type));
            }
        }
        if self.is_table {
            // Once here, and not by every thread at once.
            self.spark_logs.governing(&*self.root, folder)?;
            let probe = |(name, file_type): &(Box<[u8]>, FileType)| match file_type {
                FileType::Directory => Ok(Some(*file_type)),
                _ => {
                    // The answer is kept, so the listing need not wait for one file after another.
                    self.is_in_blocks(folder, name)?;
                    self.probe(folder, name, &|name| folder.stat(name))
                }
            };
            let found = ask_each(folder, &shown, probe)?;
            let kept = shown.into_iter().zip(found);
            shown = kept
                .filter_map(|((name, _), file_type)| Some((name, file_type?)))
                .collect();
        }
        shown.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok((shown, Some(listed)))
    }
}

fn replaced_writes(entries: &[Entry]) -> HashSet<Box<[u8]>> {
    let folders = entries
        .iter()
        .filter(|entry| entry.file_type == FileType::Directory);
    let replaced = hive_writes::replaced(folders.map(|entry| entry.name.as_bytes()));
    replaced.into_iter().map(Box::from).collect()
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
