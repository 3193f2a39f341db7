//! A Spark streaming job commits its files in a log, `_spark_metadata`. Files that a failed attempt
//! left beside them hold rows that a later attempt wrote again, so Spark reads only those in the log.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Entry, FileType, Folder, Version};
use percent_encoding::percent_decode_str;

use lzofs_core::names;
use lzofs_core::recent::Recent;

use super::admission::FRESH_FOR;
use crate::partitions;

const LOG: &str = "_spark_metadata";
const REMEMBERED: usize = 4096;
const MAX_BATCH_LEN: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expected {
    Folder,
    File { is_empty: bool },
}

pub struct Committed {
    /// The address of the folder that has the log.
    table: PathBuf,
    batches: Vec<(Box<OsStr>, Version)>,
    /// The names that each folder below the table must have: its files, and the folders of others.
    expected: HashMap<PathBuf, BTreeMap<OsString, Expected>>,
}

impl Committed {
    /// A file that was compressed afterwards counts too.
    pub fn holds(&self, folder: &dyn Folder, name: &[u8]) -> bool {
        let expected = self.expected.get(self.below_table(folder));
        let is_logged =
            |name: &[u8]| expected.is_some_and(|all| all.contains_key(OsStr::from_bytes(name)));
        is_logged(name) || names::plain_name(name).is_some_and(|plain| is_logged(&plain))
    }

    /// The names that the log expects in `folder`, and that its `entries` lack or that have lost
    /// all their bytes.
    pub fn missing(
        &self,
        folder: &dyn Folder,
        entries: &[Entry],
    ) -> Result<Vec<(&OsStr, FileType)>> {
        let (present, mut missing) = (names_of(entries), Vec::new());
        for (name, expected) in self
            .expected
            .get(self.below_table(folder))
            .into_iter()
            .flatten()
        {
            let is_emptied =
                || Ok::<_, Error>(folder.stat(name)?.is_some_and(|file| file.size() == 0));
            let is_absent = !present.contains(name.as_bytes());
            match *expected {
                Expected::Folder if is_absent => missing.push((&**name, FileType::Directory)),
                Expected::File { is_empty } if is_absent || !is_empty && is_emptied()? => {
                    missing.push((&**name, FileType::RegularFile));
                }
                _ => {}
            }
        }
        Ok(missing)
    }

    fn below_table<'a>(&self, folder: &'a dyn Folder) -> &'a Path {
        let below = folder.address().strip_prefix(&self.table);
        below.unwrap_or("".as_ref())
    }
}

/// With the names that they had before they were compressed.
fn names_of(entries: &[Entry]) -> HashSet<Vec<u8>> {
    let names = entries.iter().map(|entry| entry.name.as_bytes());
    let both = names.flat_map(|name| [Some(name.to_vec()), names::plain_name(name)]);
    both.flatten().collect()
}

/// The log has whole paths, and the table may have moved. So where it was is told from the names that
/// its folder has now: best from a partition's, and else from any other in a file's path.
fn expected_names(
    paths: &HashMap<PathBuf, Expected>,
    in_table: &HashSet<Vec<u8>>,
) -> HashMap<PathBuf, BTreeMap<OsString, Expected>> {
    let is_in_table = |name: &OsStr| in_table.contains(name.as_bytes());
    let partitions = |path: &Path| {
        partitions::at_end_of(path.parent().unwrap_or(path))
            .iter()
            .count()
    };
    let earlier_places: HashSet<&Path> = (paths.keys())
        .filter_map(|path| {
            let mut folders = path.ancestors().skip(1).take(partitions(path));
            folders
                .find(|folder| folder.file_name().is_some_and(is_in_table))?
                .parent()
        })
        .collect();
    let mut expected: HashMap<PathBuf, BTreeMap<_, _>> = HashMap::new();
    for (path, file) in paths {
        let names = Vec::from_iter(path.iter());
        let place = path
            .ancestors()
            .find(|place| earlier_places.contains(place));
        let first = (place.map(|place| place.iter().count()))
            .or_else(|| names.iter().rposition(|name| is_in_table(name)))
            .unwrap_or(names.len().saturating_sub(partitions(path) + 1));
        for at in first..names.len() {
            let is_folder = at + 1 < names.len();
            let kind = if is_folder { Expected::Folder } else { *file };
            let folder = expected.entry(names[first..at].iter().collect());
            folder.or_default().insert(names[at].into(), kind);
        }
    }
    expected
}

type Answer = Option<Arc<Committed>>;

/// By the address of a folder.
#[derive(Default)]
pub struct SparkLogs(Recent<PathBuf, (Instant, Answer), REMEMBERED>);

impl SparkLogs {
    /// The log of `folder`, or of the nearest folder above it, as far as `root`, that has one.
    pub fn governing(&self, root: &dyn Folder, folder: &dyn Folder) -> Result<Answer> {
        let address = folder.address().to_owned();
        let earlier = match self.0.get(&address) {
            Some((at, answer)) if at.elapsed() < FRESH_FOR => return Ok(answer),
            known => known.and_then(|known| known.1),
        };
        let below_root = address.strip_prefix(root.address()).ok();
        let has_log = match folder.stat(LOG.as_ref()) {
            // Whoever may not look for the log cannot list the table either.
            Err(Error::Refused(_)) => false,
            status => status?.is_some_and(|status| status.file_type() == FileType::Directory),
        };
        let answer = match below_root.and_then(Path::parent) {
            _ if has_log => Some(read(folder, earlier).map_err(|error| {
                Error::failed(format_args!(
                    "cannot tell from {LOG} which files are committed: {error}"
                ))
            })?),
            Some(above) => self.governing(root, &*root.folder(above)?)?,
            None => None,
        };
        self.0.put(address, (Instant::now(), answer.clone()));
        Ok(answer)
    }
}

/// The last `N.compact` holds all batches up to N.
fn batches_in(log: &dyn Folder) -> Result<Vec<(Box<OsStr>, Version)>> {
    let numbered = log.list()?.into_iter().filter_map(|entry| {
        let name = entry.name.to_str()?;
        let number: u64 = name.trim_end_matches(".compact").parse().ok()?;
        Some((number, name.ends_with(".compact"), entry.name))
    });
    let mut batches: Vec<_> = numbered.collect();
    batches.sort_unstable();
    let compact = batches.iter().rposition(|batch| batch.1);
    let first = compact.map_or(0, |at| batches[at].0);
    let needed = batches
        .into_iter()
        .skip(compact.unwrap_or(0))
        .zip(first..=u64::MAX);
    let versions = needed.map(|((number, _, name), expected)| match log.stat(&name)? {
        Some(status) if number == expected => Ok((name, status.version)),
        _ => Err(Error::failed(format_args!("batch {expected} is missing"))),
    });
    versions.collect()
}

fn read(table: &dyn Folder, earlier: Answer) -> Result<Arc<Committed>> {
    let log = table.folder(LOG.as_ref())?;
    let batches = batches_in(&*log)?;
    if let Some(same) = earlier.filter(|earlier| earlier.batches == batches) {
        return Ok(same);
    }
    let mut paths = HashMap::new();
    for (name, _) in &batches {
        let invalid = |cause: &str| Error::failed(format_args!("batch {} {cause}", name.display()));
        let file = log.open(name)?;
        if file.status().size() > MAX_BATCH_LEN {
            return Err(invalid("is past the limit of 1 GiB"));
        }
        let bytes = file.bytes_at(0, MAX_BATCH_LEN)?;
        let entries = bytes
            .strip_prefix(b"v1")
            .ok_or_else(|| invalid("does not start with v1"))?;
        for entry in serde_json::Deserializer::from_slice(entries).into_iter::<serde_json::Value>()
        {
            let entry = entry.unwrap_or_default();
            let uri = entry["path"]
                .as_str()
                .ok_or_else(|| invalid("has an entry with no path"))?;
            let path = PathBuf::from(OsString::from_vec(percent_decode_str(uri).collect()));
            let is_empty = entry["size"] == 0;
            match entry["action"] == "delete" {
                true => paths.remove(&path),
                false => paths.insert(path, Expected::File { is_empty }),
            };
        }
    }
    Ok(Arc::new(Committed {
        table: table.address().into(),
        batches,
        expected: expected_names(&paths, &names_of(&table.list()?)),
    }))
}
