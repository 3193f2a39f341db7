//! Examining the LZO files under some paths, several at a time.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use indicatif::ProgressBar;
use lzofs_core::client::{Client, Settings, Source};
use lzofs_core::tree::{Tree, Views, names};
use lzofs_format::error::{Error, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{Folder, Location, Status, shown, without_later_volumes};
use lzofs_threads::for_each_in_parallel;
use lzofs_threads::sync::Mutex;

use super::failure::{Failure, complain};
use super::options::{ReadOptions, SelectOptions};
use super::outage::{Outage, Outages};
use super::report::{self, Finding, Report};

/// Remote files are waited for more than they are worked on.
const CONNECTIONS_PER_FILE: usize = 8;

/// What a command is to examine.
pub enum Subject {
    File(Source),
    StandardInput,
}

enum Candidate {
    /// Opened only when its turn comes, since descriptors are few.
    Path(Location),
    Remote(Arc<dyn Folder>, OsString),
    StandardInput,
}

impl Candidate {
    /// For the file at `path`, which is `root` or lies below it.
    fn of(root: &Location, path: &Path, folder: &Arc<dyn Folder>, name: &OsStr) -> Self {
        match root {
            Location::Path(_) => Self::Path(Location::Path(path.into())),
            Location::Url(_) => Self::Remote(Arc::clone(folder), name.into()),
        }
    }
}

/// A path for the report, with its place and size if it could be looked at.
type Item = (PathBuf, Result<(Candidate, u64)>);

#[derive(PartialEq, Eq)]
pub enum Purpose {
    Reading,
    /// Takes every data file of a table.
    ReadingTable,
    /// Takes no pipe, and no file that Hadoop has no index for.
    Indexing,
}

// What `index`, `info` and `verify` all take. A doc comment would replace those commands' own.
#[derive(clap::Args)]
pub struct WalkOptions {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectOptions,
    #[command(flatten)]
    pub reading: ReadOptions,
}

pub struct Walk<'a> {
    pub client: Arc<Client>,
    options: &'a WalkOptions,
    purpose: Purpose,
}

impl<'a> Walk<'a> {
    pub fn new(options: &'a WalkOptions, settings: Settings, purpose: Purpose) -> Self {
        Self {
            client: options.reading.client(settings),
            options,
            purpose,
        }
    }

    /// Reports on every file in order. `examine` may advance the progress it is given, in
    /// compressed bytes; `failed` describes a file that could not be examined.
    pub fn examine_all(
        &self,
        roots: &[Location],
        examine: impl Fn(&Path, Subject, &mut dyn FnMut(u64)) -> Result<Finding> + Sync,
        failed: impl Fn(String) -> Finding + Sync,
    ) -> std::result::Result<(), Failure> {
        let (outages, unchecked) = (Outages::default(), AtomicUsize::new(0));
        let items = self.find(roots, &outages);
        let sizes = items.iter().flat_map(|item| &item.1).map(|found| found.1);
        let bar = report::progress(Some(sizes.sum()));
        let output = Mutex::new((Report::new(self.options.json), 0, BTreeMap::new()));
        let settings = &self.client.settings;
        let threads = match roots.iter().all(|root| root.as_path().is_some()) {
            true => settings.threads,
            false => settings
                .threads
                .max(settings.remote.connections / CONNECTIONS_PER_FILE),
        };
        for_each_in_parallel(items.len(), threads, |number| {
            let (path, found) = &items[number];
            let attempt = |place, advance: &mut dyn FnMut(u64)| {
                let work = || examine(path, self.open(place)?, advance);
                outages.at(path).attempt(work)
            };
            let finding = match found {
                Ok((place, size)) => with_share(&bar, *size, |advance| attempt(place, advance)),
                Err(error) => Err(error.clone()),
            };
            let finding = finding.unwrap_or_else(|error| match error {
                Error::Interrupted => {
                    unchecked.fetch_add(1, Relaxed);
                    failed("not checked, since its storage is down".into())
                }
                error => failed(error.to_string()),
            });
            let (report, reported, waiting) = &mut *output.lock();
            waiting.insert(number, finding);
            while let Some(finding) = waiting.remove(reported) {
                bar.suspend(|| report.add(&items[*reported].0, finding));
                *reported += 1;
            }
        });
        drop(bar);
        if let count @ 1.. = unchecked.into_inner() {
            let all = items.len();
            complain(format_args!(
                "stopped, since the storage is down: {count} of {all} were not checked"
            ));
        }
        output.into_inner().0.finish()
    }

    fn open(&self, place: &Candidate) -> Result<Subject> {
        match place {
            Candidate::Path(location) => self.client.open_at(location).map(Subject::File),
            Candidate::Remote(folder, name) => self.client.open(folder, name).map(Subject::File),
            Candidate::StandardInput => Ok(Subject::StandardInput),
        }
    }

    /// A file that is given counts whatever its name.
    fn find(&self, roots: &[Location], outages: &Outages) -> Vec<Item> {
        let views = (self.purpose != Purpose::ReadingTable).then_some(Views::PLAIN);
        let selection = self.options.selection.selection();
        let mut items = Vec::new();
        for root in without_later_volumes(roots, &self.client.remotes()) {
            if root.is_dash() && self.purpose != Purpose::Indexing {
                items.push((root.name(), Ok((Candidate::StandardInput, 0))));
                continue;
            }
            let outage = outages.at(&root.name());
            let found = outage.attempt(|| root.find(&self.client.remotes(), Links::ToFiles));
            let tree = match found {
                Ok(found) => Tree::new(&self.client, found, views, &selection),
                Err(error) => {
                    items.push((root.name(), Err(error)));
                    continue;
                }
            };
            match &tree.only {
                None => items.extend(outage.watch(|| self.find_below(root, &tree, &outage))),
                Some(name)
                    if matches!(tree.is_excluded(&*tree.root, name.as_bytes()), Ok(true)) => {}
                Some(name) => {
                    let place = Candidate::of(root, &root.name(), &tree.root, name);
                    let sized =
                        |status: Option<Status>| (place, status.map_or(0, |file| file.size()));
                    items.push((root.name(), tree.root.stat(name).map(sized)));
                }
            }
        }
        items
    }

    fn find_below(&self, root: &Location, tree: &Tree, outage: &Outage) -> Vec<Item> {
        let top = root.name();
        let (misnamed, without_index) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let look = |folder: &Arc<dyn Folder>, path: &Path, status: Status| {
            let name = path.file_name().unwrap_or_default();
            if self.purpose != Purpose::ReadingTable && !names::is_source_name(name.as_bytes()) {
                misnamed.fetch_add(tree.is_misnamed(&**folder, name.as_bytes()).into(), Relaxed);
            } else if self.purpose == Purpose::Indexing && !names::may_have_index(name.as_bytes()) {
                without_index.fetch_add(1, Relaxed);
            } else if status.is_file() {
                let place = Candidate::of(root, &top.join(path), folder, name);
                return Ok(Some((place, status.size())));
            }
            Ok(None)
        };
        let mut items = tree.walk(None, look, |error| {
            outage.note(error);
            outage.is_down()
        });
        for (path, _) in &mut items {
            // Joining an empty path would add a slash.
            *path = if path.as_os_str().is_empty() {
                top.clone()
            } else {
                top.join(&path)
            };
        }
        let note = |text: &str| complain(format_args!("{}: {text}", shown(&top)));
        if items.is_empty() {
            note(match self.purpose {
                Purpose::Indexing => "found no .lzo files to index",
                Purpose::ReadingTable => "found no data files",
                Purpose::Reading => "found no LZO files",
            });
        }
        if let count @ 1.. = without_index.into_inner() {
            note(&format!(
                "passed over {} named .lzo_deflate, for which Hadoop has no index",
                files(count)
            ));
        }
        if let count @ 1.. = misnamed.into_inner() {
            note(&format!(
                "passed over {} with lzop's magic under another name, which `mount --table` and `verify --table` decode",
                files(count)
            ));
        }
        items
    }
}

pub fn files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}

/// Moves the bar by exactly `share`, however far `work` gets.
fn with_share<T>(bar: &ProgressBar, share: u64, work: impl FnOnce(&mut dyn FnMut(u64)) -> T) -> T {
    let mut left = share;
    let result = work(&mut |bytes| {
        bar.inc(bytes.min(left));
        left = left.saturating_sub(bytes);
    });
    bar.inc(left);
    result
}
