//! What the mount adds to the library's tables and parts: log lines, and real indexes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::io::Errno;

use super::folders::OpenFolder;
use super::reports::Reports;
use super::{Result, Vfs, error};
use crate::archive::{Library, Opened};
use crate::error::Error;
use crate::index::hadoop::{self, Existing};
use crate::read::Content;
use crate::split::{self, PartList};
use crate::storage::Status;
use crate::sys::interrupt;
use crate::tree::names;

pub fn observe(library: &Library, reports: Arc<Reports>, writes_index: bool) {
    let observer = move |opened: &Opened, content: &crate::error::Result<Content>| match content {
        Ok(content) => {
            for warning in content.summary().warnings(false) {
                reports.warn(&opened.path, &warning);
            }
            if writes_index && let Err(error) = write_index(opened, content) {
                reports.error(
                    &opened.path,
                    "index",
                    format!("cannot write its index: {error}"),
                );
            }
            if let Some(damage) = content.table.ending.damage() {
                reports.read_failure(content, &damage.clone().into());
            }
        }
        Err(Error::Changed) => {}
        Err(error) => {
            let message = format!("cannot be indexed: {error}");
            reports.error(&opened.path, opened.entry.status.version, message);
        }
    };
    let _ = library.observer.set(Box::new(observer));
}

fn write_index(opened: &Opened, content: &Content) -> crate::error::Result<()> {
    let (folder, name) = (&*opened.folder, opened.name());
    let is_current = |now: Status| now.version == content.status.version;
    let index = hadoop::encode(&content.table);
    // A file of zero bytes is most likely about to be written.
    if hadoop::check_indexable(&content.table, false).is_ok()
        && content.status.size() > 0
        && names::may_have_index(name.as_bytes())
        && folder.stat(name)?.is_some_and(is_current)
        && hadoop::compare(folder, name, &index)? != Existing::Current
    {
        hadoop::write(folder, name, &content.status, &index)?;
    }
    Ok(())
}

impl Vfs {
    pub(super) fn open_source(&self, folder: &OpenFolder<'_>, name: &OsStr) -> Result<Opened> {
        let opened = self.library.open(&folder.storage, name);
        opened.map_err(folder.failed(name))
    }

    /// Only where that is free, and not if it means waiting, as for a lease.
    pub(super) fn open_source_at_once(
        &self,
        folder: &OpenFolder<'_>,
        name: &OsStr,
    ) -> Result<Opened> {
        match folder.storage.profile().is_metered {
            true => Err(Errno::AGAIN),
            false => interrupt::scope(|| true, || self.open_source(folder, name)),
        }
    }

    pub(super) fn known_content(
        &self,
        folder: &OpenFolder<'_>,
        name: &OsStr,
        status: Status,
    ) -> Result<Option<Arc<Content>>> {
        let content = self.library.known(&*folder.storage, name, status.version);
        content.map_err(folder.failed(name))
    }

    /// Waits for this one file's scan, ahead of the queue.
    pub(super) fn content(&self, folder: &OpenFolder<'_>, opened: &Opened) -> Result<Arc<Content>> {
        if opened.entry.content.get().is_none() {
            self.backlog.promote(&folder.place.path);
        }
        // The observer has logged a failure.
        self.library
            .content(opened)
            .map_err(|error| error::of_read(&error))
    }

    /// Needs no decoding, unlike the parts.
    pub(super) fn split_count(&self, content: &Content) -> Result<usize> {
        let ranges = split::compressed_ranges(&content.table, self.config.splits.rules.size);
        Ok(ranges.map_err(self.read_failed(content))?.len())
    }

    pub(super) fn parts(&self, opened: &Opened, content: &Content) -> Result<Arc<PartList>> {
        let rules = self.config.splits.rules_for(&content.path);
        let list = self
            .library
            .kept_parts(opened, rules)
            .map_err(self.read_failed(content))?;
        for warning in &list.warnings {
            self.reports.warn(&content.path, warning);
        }
        Ok(list)
    }

    pub(super) fn read_failed(&self, content: &Content) -> impl Fn(Error) -> Errno {
        move |error| self.reports.read_failure(content, &error)
    }

    /// In a table, a real file hides the source beside it, on the belief that it is lzop's input.
    pub(super) fn check_kept_input(
        &self,
        folder: &OpenFolder<'_>,
        name: &OsStr,
        size: u64,
    ) -> Result<()> {
        let source = self
            .namespace
            .source_behind(&*folder.storage, name.as_bytes());
        let Some(source) = source.map_err(folder.failed(name))? else {
            return Ok(());
        };
        let opened = self.open_source(folder, OsStr::from_bytes(&source));
        match opened.and_then(|opened| self.content(folder, &opened)) {
            Ok(content) if content.size() != size => {
                let message = format!(
                    "its content has {} bytes, but the real file that is shown in its place has \
                     {size}; rename one of them if they hold different rows",
                    content.size()
                );
                self.reports.warn(&content.path, &message);
            }
            Err(Errno::INTR) => return Err(Errno::INTR),
            // The real file reads all the same.
            Ok(_) | Err(_) => {}
        }
        Ok(())
    }
}
