//! Examining the LZO files under some paths, several at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use indicatif::ProgressBar;
use lzofs_core::client::{Client, Settings, Source};
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Location, shown};
use lzofs_table::{Named, Outages, Reason, SourceFiles, Wanted, find_files};
use lzofs_threads::for_each_in_parallel;
use lzofs_threads::sync::Mutex;

use super::failure::{Failure, complain};
use super::options::{ReadOptions, SelectOptions};
use super::report::{self, Finding, Report};

/// Remote files are waited for more than they are worked on.
const CONNECTIONS_PER_FILE: usize = 8;

/// What a command is to examine.
pub enum Subject {
    File(Source),
    StandardInput,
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
    wanted: Wanted,
}

impl<'a> Walk<'a> {
    pub fn new(options: &'a WalkOptions, settings: Settings, wanted: Wanted) -> Self {
        Self {
            client: options.reading.client(settings),
            options,
            wanted,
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
        let sizes = items.iter().flatten().map(|(_, size)| size);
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
            let finding = match &items[number] {
                Ok((file, size)) => with_share(&bar, *size, |advance| {
                    let work = || examine(&file.name(), self.open(file)?, advance);
                    outages.at(&file.name()).attempt(work)
                }),
                Err((_, error)) => Err(error.clone()),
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
                bar.suspend(|| report.add(&path_of(&items[*reported]), finding));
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

    fn is_pipe(&self, file: &Location) -> bool {
        file.is_dash() && self.wanted != Wanted::Indexable
    }

    /// Only when its turn comes, since descriptors are few.
    fn open(&self, file: &Location) -> Result<Subject> {
        match self.is_pipe(file) {
            true => Ok(Subject::StandardInput),
            false => self.client.open_at(file).map(Subject::File),
        }
    }

    fn find(&self, roots: &[Location], outages: &Outages) -> Vec<Item> {
        let selection = self.options.selection.selection();
        let mut items = Vec::new();
        for found in find_files(&self.client, roots, self.wanted, &selection, Some(outages)) {
            if self.is_pipe(found.source) {
                items.push(Ok((found.source.clone(), 0)));
                continue;
            }
            self.say_what_was_passed_over(&found);
            let files = found.files.into_iter();
            items.extend(files.map(|file| file.map(|file| (file.location, file.status.size()))));
        }
        items
    }

    fn say_what_was_passed_over(&self, found: &SourceFiles<'_>) {
        let note = |text: &str| complain(format_args!("{}: {text}", shown(&found.source.name())));
        let count_of = |why| found.left_out.iter().filter(|name| name.1 == why).count();
        if found.is_empty_folder {
            note(match self.wanted {
                Wanted::Indexable => "found no .lzo files to index",
                Wanted::Table => "found no data files",
                Wanted::LzoFiles => "found no LZO files",
            });
        }
        if let count @ 1.. = count_of(Reason::HasNoIndex) {
            note(&format!(
                "passed over {} named .lzo_deflate, for which Hadoop has no index",
                files(count)
            ));
        }
        if let count @ 1.. = count_of(Reason::Misnamed) {
            note(&format!(
                "passed over {} with lzop's magic under another name, which `mount --table` and `verify --table` decode",
                files(count)
            ));
        }
    }
}

/// A file with its size, or why it could not be looked at.
type Item = Named<(Location, u64)>;

fn path_of(item: &Item) -> PathBuf {
    item.as_ref()
        .map_or_else(|(path, _)| path.clone(), |(file, _)| file.name())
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
