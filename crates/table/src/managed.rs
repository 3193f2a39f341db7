//! Tables whose engine keeps books on their files, for a caller that would give those other names.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lzofs_core::client::Client;
use lzofs_storage::local::Links;

use crate::partitions;
use crate::tree::hive_writes::{Writes, is_original, may_be_write};
use crate::{DataFile, SourceFiles};

/// The name of a table's log, and its engine.
const LOGS: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];
const ICEBERG: &str = "Iceberg";

/// The engine of any table among `files`, or around them, whose rows are not just those of its files.
pub fn kind_of(
    client: &Client,
    found: &SourceFiles<'_>,
    files: &[DataFile],
) -> Option<&'static str> {
    let is_snapshot = |name: &OsStr| name.as_bytes().ends_with(b".metadata.json");
    let has_log = |name| found.left_out.iter().any(|(path, _)| path.ends_with(name));
    let in_files = files.iter().find_map(|file| {
        let (folder, name) = (file.below_source.parent()?, file.below_source.file_name()?);
        let folder = folder.file_name()?.as_bytes();
        let is_of_bucket = name.as_bytes().starts_with(b"bucket_") && may_be_write(folder);
        match folder.strip_prefix(b"delete_") {
            _ if folder == b"metadata" && is_snapshot(name) => Some(ICEBERG),
            rest => (is_of_bucket || rest.is_some_and(may_be_write))
                .then_some("Hive with row-level transactions"),
        }
    });
    let around = || {
        let (folder, remotes) = (found.folder.absolute().ok()?, client.remotes());
        let partitions = partitions::at_end_of(&folder.name()).iter().count();
        let table = (0..partitions).try_fold(folder, |folder, _| folder.above())?;
        // Whoever may not look there is not kept from the files that they may read.
        let is_there = |name: &str| {
            table
                .join(name.as_ref())
                .find(&remotes, Links::ToFiles)
                .is_ok()
        };
        let has_snapshots = |beside: lzofs_storage::Location| {
            let (folder, _) = beside.join("metadata/any".as_ref()).parent(&remotes).ok()?;
            folder
                .list()
                .ok()?
                .iter()
                .any(|entry| is_snapshot(&entry.name))
                .then_some(ICEBERG)
        };
        match LOGS.iter().find(|log| is_there(log.0)) {
            Some(log) => Some(log.1),
            None if table.name().ends_with("data") => has_snapshots(table.above()?),
            None => has_snapshots(table),
        }
    };
    let below = LOGS.iter().find(|log| has_log(log.0)).map(|log| log.1);
    below.or(in_files).or_else(around)
}

/// Whether a folder is one that Hive puts inside a partition, and that is no part of its name.
pub(crate) fn is_inside_partition(name: &OsStr, has_writes: bool) -> bool {
    has_writes && may_be_write(name.as_bytes()) || is_original(name.as_bytes(), true)
}

/// The writes of Hive that a table has now, by their partition's folder.
pub struct LiveWrites(HashMap<PathBuf, BTreeSet<Vec<u8>>>);

/// The partition of a file, and the name in it that leads to the file.
fn place_in_partition(file: &Path) -> Option<(&Path, &[u8])> {
    let is_inside = |place: &&Path| {
        place
            .file_name()
            .is_some_and(|name| is_inside_partition(name, true))
    };
    let outermost = file
        .ancestors()
        .skip(1)
        .filter(is_inside)
        .last()
        .unwrap_or(file);
    Some((outermost.parent()?, outermost.file_name()?.as_bytes()))
}

impl LiveWrites {
    pub fn among<'a>(files: impl Iterator<Item = &'a Path>) -> Self {
        let mut writes: HashMap<PathBuf, BTreeSet<_>> = HashMap::new();
        for (partition, name) in files.filter_map(place_in_partition) {
            if may_be_write(name) {
                writes
                    .entry(partition.into())
                    .or_default()
                    .insert(name.into());
            }
        }
        Self(writes)
    }

    /// Whether they have replaced a file, which Hive's cleaner may have deleted since.
    pub fn replace(&self, file: &Path) -> bool {
        let is_replaced = |(partition, name): (&Path, &[u8])| {
            let mut names: BTreeSet<&[u8]> =
                self.0.get(partition)?.iter().map(Vec::as_slice).collect();
            names.insert(name);
            let writes = Writes::among(names.into_iter(), true, |_| Ok(false)).ok()?;
            writes.leaves_out(name, may_be_write(name))
        };
        place_in_partition(file).and_then(is_replaced).is_some()
    }
}
