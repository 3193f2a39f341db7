//! What the mount adds to the client's block maps and parts: log lines, and real indexes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use lzofs_core::client::{Client, Source};
use lzofs_core::hadoop_index::{self, Existing};
use lzofs_core::read::Layout;
use lzofs_core::split::PartList;
use lzofs_core::tree::names;
use lzofs_format::cuts::compressed_ranges;
use lzofs_format::error::Error;
use lzofs_storage::Status;
use lzofs_threads::interrupt;
use rustix::io::Errno;

use super::folders::OpenFolder;
use super::reports::Reports;
use super::{Result, Vfs, error};

pub fn observe(client: &Client, reports: Arc<Reports>, writes_index: bool) {
    let observer = move |opened: &Source, layout: &lzofs_format::error::Result<Layout>| match layout
    {
        Ok(layout) => {
            for warning in layout.summary().warnings(false) {
                reports.warn(&opened.path, &warning);
            }
            if writes_index && let Err(error) = write_index(opened, layout) {
                reports.error(
                    &opened.path,
                    "index",
                    format!("cannot write its index: {error}"),
                );
            }
            if let Some(damage) = layout.map.ending.damage() {
                reports.read_failure(layout, &damage.clone().into());
            }
        }
        Err(Error::Changed) => {}
        Err(error) => {
            let message = format!("cannot be indexed: {error}");
            reports.error(&opened.path, opened.known.status.version, message);
        }
    };
    let _ = client.observer.set(Box::new(observer));
}

fn write_index(opened: &Source, layout: &Layout) -> lzofs_format::error::Result<()> {
    let (folder, name) = (&*opened.folder, opened.name());
    let is_current = |now: Status| now.version == layout.status.version;
    let index = hadoop_index::encode(&layout.map);
    // A file of zero bytes is most likely about to be written.
    if hadoop_index::check_indexable(&layout.map, false).is_ok()
        && layout.status.size() > 0
        && names::may_have_index(name.as_bytes())
        && folder.stat(name)?.is_some_and(is_current)
        && hadoop_index::compare(folder, name, &index)? != Existing::Current
    {
        hadoop_index::write(folder, name, &layout.status, &index)?;
    }
    Ok(())
}

impl Vfs {
    pub(super) fn open_source(&self, folder: &OpenFolder<'_>, name: &OsStr) -> Result<Source> {
        let opened = self.client.open(&folder.storage, name);
        opened.map_err(folder.failed(name))
    }

    /// Only where that is free, and not if it means waiting, as for a lease.
    pub(super) fn open_source_at_once(
        &self,
        folder: &OpenFolder<'_>,
        name: &OsStr,
    ) -> Result<Source> {
        match folder.storage.profile().is_metered {
            true => Err(Errno::AGAIN),
            false => interrupt::scope(|| true, || self.open_source(folder, name)),
        }
    }

    pub(super) fn known_layout(
        &self,
        folder: &OpenFolder<'_>,
        name: &OsStr,
        status: Status,
    ) -> Result<Option<Arc<Layout>>> {
        let layout = self
            .client
            .known_layout(&*folder.storage, name, status.version);
        layout.map_err(folder.failed(name))
    }

    /// Waits for this one file's scan, ahead of the queue.
    pub(super) fn layout(&self, folder: &OpenFolder<'_>, opened: &Source) -> Result<Arc<Layout>> {
        if opened.known.layout.get().is_none() {
            self.backlog.promote(&folder.place.path);
        }
        // The observer has logged a failure.
        self.client
            .layout(opened)
            .map_err(|error| error::of_read(&error))
    }

    /// Needs no decoding, unlike the parts.
    pub(super) fn split_count(&self, layout: &Layout) -> Result<usize> {
        let ranges = compressed_ranges(&layout.map, self.config.splits.rules.size);
        Ok(ranges.map_err(self.read_failed(layout))?.len())
    }

    pub(super) fn parts(&self, opened: &Source, layout: &Layout) -> Result<Arc<PartList>> {
        let rules = self.config.splits.rules_for(&layout.path);
        let list = self
            .client
            .parts(opened, rules)
            .map_err(self.read_failed(layout))?;
        for warning in &list.warnings {
            self.reports.warn(&layout.path, warning);
        }
        Ok(list)
    }

    pub(super) fn read_failed(&self, layout: &Layout) -> impl Fn(Error) -> Errno {
        move |error| self.reports.read_failure(layout, &error)
    }
}
