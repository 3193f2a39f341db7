//! The client's sources, block maps and parts, with their failures logged and turned into errnos.

use std::ffi::OsStr;
use std::sync::Arc;

use lzofs_core::client::Source;
use lzofs_core::read::Layout;
use lzofs_core::split::PartList;
use lzofs_format::cuts::compressed_ranges;
use lzofs_format::error::Error;
use lzofs_storage::Status;
use rustix::io::Errno;

use super::folders::OpenFolder;
use super::{Result, Vfs, error};

impl Vfs {
    pub(super) fn open_source(&self, folder: &OpenFolder<'_>, name: &OsStr) -> Result<Source> {
        let opened = self.client.open(&folder.storage, name);
        opened.map_err(folder.failed(name))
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
