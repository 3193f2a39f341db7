//! Examining the LZO files under some paths, several at a time.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use indicatif::ProgressBar;
use lzofs_core::client::{Client, Source};
use lzofs_core::tree::{Tree, Views, Visit, Walked, names};
use lzofs_format::error::{Error, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{Folder, Location, shown, without_later_volumes};
use lzofs_threads::for_each_in_parallel;
use lzofs_threads::sync::Mutex;

use super::failure::{Failure, complain};
use super::options::Selection;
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

pub struct Walk<'a> {
    pub client: &'a Arc<Client>,
    pub roots: &'a [Location],
    pub selection: &'a Selection,
    pub purpose: Purpose,
    pub as_json: bool,
}

impl Walk<'_> {
    /// Reports on every file in order. `examine` may advance the progress it is given, in
    /// compressed bytes; `failed` describes a file that could not be examined.
    pub fn examine_all(
        &self,
        examine: impl Fn(&Path, Subject, &mut dyn FnMut(u64)) -> Result<Finding> + Sync,
        failed: impl Fn(String) -> Finding + Sync,
    ) -> std::result::Result<(), Failure> {
        let (outages, unchecked) = (Outages::default(), AtomicUsize::new(0));
        let items = self.find(&outages);
        let sizes = items.iter().flat_map(|item| &item.1).map(|found| found.1);
        let bar = report::progress(Some(sizes.sum()));
        let output = Mutex::new((Report::new(self.as_json), 0, BTreeMap::new()));
        let settings = &self.client.settings;
        let threads = match self.roots.iter().all(|root| root.as_path().is_some()) {
            true => settings.threads,
            false => settings
                .threads
                .max(settings.remote.connections / CONNECTIONS_PER_FILE),
        };
        for_each_in_parallel(items.len(), threads, |number| {
            let (path, found) = &items[number];
            let finding = found
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|(place, size)| {
                    with_share(&bar, *size, |advance| {
                        outages
                            .at(path)
                            .attempt(|| examine(path, self.open(place)?, advance))
                    })
                });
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
    fn find(&self, outages: &Outages) -> Vec<Item> {
        let views = (self.purpose != Purpose::ReadingTable).then_some(Views::PLAIN);
        let excludes = &self.selection.excludes.globs;
        let mut items = Vec::new();
        for root in without_later_volumes(self.roots, &self.client.remotes()) {
            if root.as_path().is_some_and(|path| path == "-") && self.purpose != Purpose::Indexing {
                items.push((root.name(), Ok((Candidate::StandardInput, 0))));
                continue;
            }
            let outage = outages.at(&root.name());
            let found = outage.attempt(|| root.find(&self.client.remotes(), Links::ToFiles));
            match found.map(|found| {
                Tree::new(self.client, found, views, excludes).including(self.selection.includes())
            }) {
                Ok(tree) => {
                    let Some(name) = tree.only.clone() else {
                        outage.watch(|| self.find_below(root, &tree, &outage, &mut items));
                        continue;
                    };
                    let folder = Arc::clone(&tree.root);
                    if matches!(tree.is_excluded(&*folder, name.as_bytes()), Ok(true)) {
                        continue;
                    }
                    let size = folder
                        .stat(&name)
                        .map(|status| status.map_or(0, |status| status.size()));
                    let place = match root {
                        Location::Path(_) => Candidate::Path(root.clone()),
                        Location::Url(_) => Candidate::Remote(folder, name),
                    };
                    items.push((root.name(), size.map(|size| (place, size))));
                }
                Err(error) => items.push((root.name(), Err(error))),
            }
        }
        items
    }

    fn find_below(&self, root: &Location, tree: &Tree, outage: &Outage, items: &mut Vec<Item>) {
        let (top, known) = (root.name(), items.len());
        let (mut misnamed, mut without_index) = (0, 0);
        tree.walk(&mut |visit| match visit {
            Visit::File(folder, path, status, kind)
                if kind == Walked::Lzo
                    || self.purpose == Purpose::ReadingTable && status.is_file() =>
            {
                let (name, path) = (
                    path.file_name().unwrap_or_default().to_owned(),
                    top.join(path),
                );
                if self.purpose == Purpose::Indexing && !names::may_have_index(name.as_bytes()) {
                    return without_index += 1;
                }
                let place = match root {
                    Location::Path(_) => Candidate::Path(Location::Path(path.clone())),
                    Location::Url(_) => Candidate::Remote(Arc::clone(folder), name),
                };
                items.push((path, Ok((place, status.size()))));
            }
            Visit::File(.., kind) => misnamed += usize::from(kind == Walked::Misnamed),
            Visit::Failure(path, error) if path == Path::new("") => {
                items.push((top.clone(), Err(error)))
            }
            Visit::Failure(path, error) => {
                outage.note(&error);
                items.push((top.join(path), Err(error)));
            }
        });
        let note = |text: &str| complain(format_args!("{}: {text}", shown(&top)));
        if items.len() == known {
            note(match self.purpose {
                Purpose::Indexing => "found no .lzo files to index",
                Purpose::ReadingTable => "found no data files",
                Purpose::Reading => "found no LZO files",
            });
        }
        if without_index > 0 {
            note(&format!(
                "passed over {} named .lzo_deflate, for which Hadoop has no index",
                files(without_index)
            ));
        }
        if misnamed > 0 {
            note(&format!(
                "passed over {} with lzop's magic under another name, which `mount --table` and `verify --table` decode",
                files(misnamed)
            ));
        }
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
