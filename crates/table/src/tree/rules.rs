//! The rules of one mount or walk, applied to a name or to a whole folder.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use lzofs_codec::Codec;
use lzofs_core::client::Client;
use lzofs_core::{compression, names};
use lzofs_format::error::{Error, Result};
use lzofs_storage::{FileType, Folder, Found, Status, is_valid_name};

use super::admission::{Admitted, Memory, Remarks};
use super::decoded::{Probe, Siblings};
use super::filter::NameFilter;
use super::heads::{Head, Heads};
use super::pairs::Pairs;
use super::spark_log::SparkLogs;
use super::{Target, View, Views, views};
use crate::left_out::{Reason, Warnings};
use crate::selection::Selection;

/// Stands in for [`Folder::stat`], for a caller that knows some answers.
pub(super) type Stat<'a> = &'a dyn Fn(&OsStr) -> Result<Option<Status>>;

/// What a folder shows, in order of name.
pub struct Shown {
    pub names: Vec<(Box<[u8]>, Target)>,
    /// The files that have a source's name, whether any view of them is shown or not.
    pub sources: Vec<Box<[u8]>>,
    /// Of every real entry, hidden or not, if the folder had to be listed.
    pub listed: Option<NameFilter>,
    pub remarks: Remarks,
}

pub struct Tree {
    pub root: Arc<dyn Folder>,
    /// The one file of the root that is shown, if a file was asked for and not a folder.
    pub only: Option<OsString>,
    views: Views,
    /// Shows one decoded file for each data file.
    pub(super) is_table: bool,
    pub(super) selection: Selection,
    /// Whether a table's Snappy and LZ4 files get their plain names, which costs a look at each `.lz4`.
    decodes_codecs: bool,
    client: Arc<Client>,
    pub(super) heads: Heads,
    pairs: Pairs,
    pub(super) spark_logs: SparkLogs,
    pub(super) memory: Arc<Memory>,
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
            memory: Arc::default(),
        }
    }

    /// For a caller that makes a new tree for each question.
    pub fn with_memory(mut self, memory: &Arc<Memory>) -> Self {
        self.memory = Arc::clone(memory);
        self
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
        let Admitted {
            entries: real,
            listed,
            mut remarks,
        } = self.admit(folder)?;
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
            if self.is_table && shown.len() == first_shown {
                (remarks.left_out).push((OsStr::from_bytes(name).into(), Reason::Duplicate));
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
            remarks,
            sources: files
                .map(|entry| entry.0)
                .filter(|name| names::is_source_name(name))
                .collect(),
        })
    }

    /// Logs what a listing of `folder` calls for, unless its table has had such a warning.
    pub fn warn_once(&self, folder: &dyn Folder, remarks: &Remarks) {
        let (top, mut warnings) = (self.root.address(), Warnings::default());
        let below = folder.address().strip_prefix(top).unwrap_or("".as_ref());
        for (name, reason) in &remarks.left_out {
            warnings.note_left_out(top, &below.join(name), *reason);
        }
        if remarks.has_writes {
            warnings.note_writes(top, below);
        }
        warnings.log(|topic| self.memory.warned.put(topic.clone(), ()).is_none());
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
    pub(super) fn is_in_blocks(&self, folder: &dyn Folder, name: &[u8]) -> Result<bool> {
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
