//! Why a name is no part of a table, and the warnings that keep that from going unnoticed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lzofs_core::names;
use lzofs_storage::shown;

use crate::partitions::table_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Excluded,
    Bookkeeping,
    Unfinished,
    Hidden,
    Empty,
    Replaced,
    BeforeBase,
    Uncommitted,
    Volume,
    Duplicate,
    NotAFile,
    /// Outside a table, where only the suffix counts.
    NoLzoSuffix,
    /// The same, for a file that starts with lzop's magic.
    Misnamed,
    HasNoIndex,
}

/// What jobs call their markers, logs and summaries. A last `*` stands for any rest.
const MARKERS: [&str; 14] = [
    "_SUCCESS",
    "_SUCCESS.*",
    "_spark_metadata",
    "_metadata",
    "_metadata_acid",
    "_common_metadata",
    "_orc_acid_version",
    "_started_*",
    "_committed_*",
    "_logs",
    "_delta_log",
    "_symlink_format_manifest",
    ".DS_Store",
    "._*",
];
/// The same for what a job is still writing, or has abandoned.
const WORK_IN_PROGRESS: [&str; 7] = [
    "_temporary",
    "_tmp.*",
    "_task_tmp.*",
    "_impala_insert_staging",
    ".hive-staging*",
    ".spark-staging*",
    ".lzofs-*",
];

impl Reason {
    /// Hadoop's readers skip names that start with a dot or an underscore, and so does a table.
    pub(crate) fn of_name(name: &[u8], is_folder: bool) -> Option<Self> {
        let is_one_of = |known: &[&str]| {
            known.iter().any(|known| match known.strip_suffix('*') {
                Some(start) => name.starts_with(start.as_bytes()),
                None => name == known.as_bytes(),
            })
        };
        let is_partition = is_folder && name.contains(&b'=');
        let is_hidden = name.starts_with(b".") || name.starts_with(b"_") && !is_partition;
        let index = name.strip_suffix(b".tmp").unwrap_or(name);
        if is_hidden && is_one_of(&WORK_IN_PROGRESS) || name.ends_with(b"._COPYING_") {
            Some(Self::Unfinished)
        } else if is_hidden && (is_one_of(&MARKERS) || name.ends_with(b".crc"))
            || name.ends_with(b"_$folder$")
            || !is_folder && names::is_untrusted_index(index)
        {
            Some(Self::Bookkeeping)
        } else {
            is_hidden.then_some(Self::Hidden)
        }
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::Excluded => "not selected",
            Self::Bookkeeping => "a marker, a checksum or an index",
            Self::Unfinished => "work in progress",
            Self::Hidden => "hidden by its leading dot or underscore",
            Self::Empty => "empty",
            Self::Replaced => "replaced by a later write of Hive",
            Self::BeforeBase => "older than the base beside it",
            Self::Uncommitted => "not in _spark_metadata",
            Self::Volume => "a volume, which is read with its set",
            Self::Duplicate => "its rows are in the file of the same plain name",
            Self::NotAFile => "not a regular file",
            Self::NoLzoSuffix => "has no LZO suffix",
            Self::Misnamed => "has lzop's magic and no LZO suffix",
            Self::HasNoIndex => "Hadoop has no index for it",
        }
    }

    fn needs_warning(self) -> bool {
        use Reason::{BeforeBase, Duplicate, Hidden, NotAFile, Replaced, Uncommitted};
        matches!(
            self,
            Hidden | Replaced | BeforeBase | Uncommitted | Duplicate | NotAFile
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Topic {
    LeftOut,
    Metastore,
}

/// What there is to warn of, gathered into one warning for each table and topic.
#[derive(Default)]
pub(crate) struct Warnings(BTreeMap<(PathBuf, Topic), (usize, String)>);

impl Warnings {
    /// Paths are those below `top`.
    pub fn note_left_out(&mut self, top: &Path, path: &Path, reason: Reason) {
        if reason.needs_warning() {
            let table = table_of(top, path.parent().unwrap_or(path));
            let example = || format!("{} ({})", shown(&top.join(path)), reason.text());
            let entry = self.0.entry((table, Topic::LeftOut));
            entry.or_insert_with(|| (0, example())).0 += 1;
        }
    }

    pub fn note_writes(&mut self, top: &Path, folder: &Path) {
        let table = table_of(top, folder);
        self.0.entry((table, Topic::Metastore)).or_default();
    }

    /// Logs those that `is_new` lets through.
    pub fn log(self, is_new: impl Fn(&(PathBuf, Topic)) -> bool) {
        for ((table, topic), (count, example)) in self.0.into_iter().filter(|all| is_new(&all.0)) {
            let names = if count == 1 { "name" } else { "names" };
            let message = match topic {
                Topic::LeftOut => format!(
                    "left out {count} {names} that could hold rows, such as {example}; \
                     `lzofs ls --all` lists them"
                ),
                Topic::Metastore => "only Hive's metastore knows which writes to this table were \
                     aborted or are still open, so they count; exclude their folders to leave them out"
                    .to_owned(),
            };
            lzofs_core::warn_about(&table, &[message]);
        }
    }
}
