//! A Spark streaming job commits its files in a log, `_spark_metadata`. Files that a failed attempt
//! left beside them hold rows that a later attempt wrote again, so Spark reads only those in the log.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lzofs_format::error::{Error, Result};
use lzofs_storage::{FileType, Folder, Version};
use percent_encoding::percent_decode_str;

use lzofs_core::names;
use lzofs_core::recent::Recent;

const LOG: &str = "_spark_metadata";
/// Every lookup asks, so the answer for a folder is kept, for no longer than the kernel keeps a name.
const FRESH_FOR: Duration = Duration::from_millis(900);
const REMEMBERED: usize = 4096;
const MAX_BATCH_LEN: u64 = 1 << 30;

pub struct Committed {
    /// The address of the folder that has the log.
    table: PathBuf,
    batches: Vec<(Box<OsStr>, Version)>,
    /// Each file name with the paths that the job wrote it to. The table may have moved since.
    paths: HashMap<OsString, Vec<PathBuf>>,
}

impl Committed {
    /// A file that was compressed afterwards counts too.
    pub fn holds(&self, folder: &dyn Folder, name: &[u8]) -> bool {
        let below = folder
            .address()
            .strip_prefix(&self.table)
            .unwrap_or("".as_ref());
        let is_logged = |name: &[u8]| {
            let name = OsStr::from_bytes(name);
            let mut paths = self.paths.get(name).into_iter().flatten();
            paths.any(|path| path.ends_with(below.join(name)))
        };
        is_logged(name) || names::plain_name(name).is_some_and(|plain| is_logged(&plain))
    }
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
    let mut paths: HashMap<OsString, Vec<PathBuf>> = HashMap::new();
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
            let same_name = paths
                .entry(path.file_name().unwrap_or_default().into())
                .or_default();
            same_name.retain(|other| *other != path);
            same_name.extend((entry["action"] != "delete").then_some(path));
        }
    }
    Ok(Arc::new(Committed {
        table: table.address().into(),
        batches,
        paths,
    }))
}
