//! Where a conversion reads and writes.
//!
//! Paths in the record start at the folders above any partitions. So converting `old/dt=1` to
//! `new/dt=1` is a part of converting `old` to `new`, and its record does not land inside `new`.

use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_format::error::{self, if_present};
use lzofs_storage::{Folder, Location, Remotes, shown};
use lzofs_table::{SourceFiles, partitions};

use crate::{Error, Job, Result, about};

/// A table's folder, and the partition of it that was named, if any.
pub struct Root {
    pub location: Location,
    pub partition: PathBuf,
}

pub struct Places {
    pub source: Root,
    pub destination: Root,
    pub record: Location,
    pub remotes: Arc<Remotes>,
    /// How many files are worth working on at once.
    pub threads: usize,
}

impl Root {
    fn of(folder: &Location) -> Result<Self> {
        let folder = folder.absolute().map_err(about(&folder.name()))?;
        let partition = partitions::at_end_of(&folder.name()).to_owned();
        let above = |location: Location, _| location.above().unwrap_or(location);
        let location = partition.iter().fold(folder, above);
        Ok(Self {
            location,
            partition,
        })
    }

    fn contradicts(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|root| partitions::in_folders(&root.partition));
        (ours.iter()).any(|(key, value)| theirs.iter().any(|one| one.0 == *key && one.1 != *value))
    }
}

/// One spelling for each place, which need not exist yet.
pub fn canonical(location: &Location) -> PathBuf {
    match location {
        Location::Url(url) => {
            let name = location.name();
            let rest = name.iter().skip(1).collect::<PathBuf>();
            format!("{}://{}", url.scheme.usual_name(), rest.display()).into()
        }
        Location::Path(path) => {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            let real = |above: &Path| {
                let rest = path.strip_prefix(above).ok()?;
                Some(above.canonicalize().ok()?.iter().chain(rest).collect())
            };
            path.ancestors()
                .find_map(real)
                .unwrap_or_else(|| path.clone())
        }
    }
}

impl Places {
    pub fn new(client: &Client, job: &Job, found: &SourceFiles<'_>) -> Result<Self> {
        let destination = Root::of(&job.destination)?;
        let record = job.record.clone().or_else(|| beside(&destination.location));
        let record = record.ok_or_else(|| {
            Error::Options("the destination has no place beside it: give the record one".into())
        })?;
        let source_root = Root::of(&found.folder)?;
        let (source, outputs) = (canonical(&found.folder), canonical(&job.destination));
        let is_read = |place: &Path| {
            place
                .strip_prefix(&source)
                .is_ok_and(|below| found.reaches(below))
        };
        let is_remote = [&found.folder, &job.destination].map(|place| place.as_path().is_none());
        let cause = match canonical(&record) {
            _ if is_read(&outputs) => "the destination is inside the source",
            _ if source.starts_with(&outputs) && source != outputs => {
                "the source is inside the destination"
            }
            _ if source_root.contradicts(&destination) => {
                "it gives a partition another value than the source's"
            }
            record if is_read(&record) => "the record is inside the source",
            record if record.starts_with(&outputs) => "the record is inside the destination",
            _ => {
                return Ok(Self {
                    source: source_root,
                    destination,
                    record,
                    remotes: client.remotes(),
                    threads: match is_remote.contains(&true) {
                        true => client.settings.remote.connections,
                        // Each output waits for the disk once.
                        false => 4 * client.settings.threads,
                    },
                });
            }
        };
        Err(Error::Options(format!("{}: {cause}", shown(&outputs))))
    }

    pub fn output_path(&self, below: &Path) -> PathBuf {
        self.destination.location.join(below).name()
    }

    /// `None` for a local folder that is not there.
    pub fn folder(&self, location: &Location) -> error::Result<Option<Arc<dyn Folder>>> {
        let parent = location.join("any".as_ref()).parent(&self.remotes);
        Ok(if_present(parent)?.map(|(folder, _)| folder))
    }

    /// Makes a local folder and those above it, each as closed to others as its like in the source.
    pub fn made_folder(&self, location: &Location, like: &Path) -> error::Result<Arc<dyn Folder>> {
        if let Some(path) = location.as_path() {
            let in_source = self.source.location.join(like);
            make_folder(path, in_source.as_path())?;
        }
        Ok(self.folder(location)?.ok_or(ErrorKind::NotFound)?)
    }
}

fn make_folder(path: &Path, like: Option<&Path>) -> std::io::Result<()> {
    if let Some(above) = path.parent().filter(|above| !above.exists()) {
        make_folder(above, like.and_then(Path::parent))?;
    }
    let mode = like.and_then(|like| like.metadata().ok());
    let mode = mode.map_or(0o777, |like| like.mode() & 0o777 | 0o700);
    DirBuilder::new().recursive(true).mode(mode).create(path)
}

/// `DESTINATION.lzofs`, unless the destination is a whole bucket or disk.
fn beside(destination: &Location) -> Option<Location> {
    let destination = match destination {
        Location::Path(path) if path.file_name().is_none() => {
            &Location::Path(canonical(destination))
        }
        _ => destination,
    };
    let mut name = destination.name().file_name()?.to_owned();
    name.push(".lzofs");
    Some(destination.above()?.join(name.as_ref()))
}
