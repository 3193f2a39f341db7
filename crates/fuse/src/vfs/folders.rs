//! The storage's folders behind the nodes. Each request opens them anew from the root.

use std::cell::{OnceCell, RefCell};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use lzofs_format::error::Error;
use lzofs_storage::{Folder, Status, Version};
use lzofs_table::NameFilter;
use rustix::io::Errno;

use super::known_folder::{CheckedRights, KnownFolder};
use super::nodes::Node;
use super::reports::Reports;
use super::{Result, Vfs, error};

pub struct OpenFolder<'a> {
    pub place: Arc<KnownFolder>,
    pub storage: Arc<dyn Folder>,
    reports: &'a Reports,
    /// A request asks about a source once for its name and again for each view.
    last_found: RefCell<Option<(OsString, Status)>>,
    /// The place's latest listing, if that still holds.
    listed: OnceCell<Option<Arc<(Version, NameFilter)>>>,
}

impl OpenFolder<'_> {
    /// Logs a failure about an entry, and gives its errno.
    pub fn failed(&self, name: &OsStr) -> impl Fn(Error) -> Errno {
        move |error| {
            self.reports
                .failure(&self.storage.address().join(name), &error)
        }
    }

    /// Like [`Folder::stat`], without the calls whose answer is known.
    pub fn stat(&self, name: &OsStr) -> lzofs_format::error::Result<Option<Status>> {
        if let Some((last, status)) = &*self.last_found.borrow()
            && last == name
        {
            return Ok(Some(*status));
        }
        if self
            .listed()
            .is_some_and(|listed| listed.rules_out(name.as_bytes()))
        {
            return Ok(None);
        }
        let status = self.storage.stat(name)?;
        if let Some(status) = status {
            self.last_found.replace(Some((name.to_owned(), status)));
        }
        Ok(status)
    }

    /// For when what was found has proved outdated.
    pub fn look_afresh(&self) {
        self.last_found.take();
    }

    pub fn status(&self, name: &OsStr) -> Result<Status> {
        let status = match name == "." {
            true => self.storage.status().map(Some),
            false => self.stat(name),
        };
        status.map_err(self.failed(name))?.ok_or(Errno::NOENT)
    }

    fn listed(&self) -> Option<&NameFilter> {
        let listed = self.listed.get_or_init(|| {
            let listed = self.place.listed.lock().clone()?;
            (self.storage.status().ok()?.version == listed.0).then_some(listed)
        });
        listed.as_ref().map(|listed| &listed.1)
    }
}

impl Vfs {
    /// Whichever folder is at that place now.
    pub(super) fn folder(&self, place: &Arc<KnownFolder>) -> Result<OpenFolder<'_>> {
        let storage = self.root.folder(&place.path).map_err(|error| {
            let path = self.root.address().join(&place.path);
            error::of_known_path(self.reports.failure(&path, &error))
        })?;
        Ok(OpenFolder {
            place: Arc::clone(place),
            storage,
            reports: &self.reports,
            last_found: RefCell::default(),
            listed: OnceCell::new(),
        })
    }

    /// The folder that holds what a folder node shows.
    pub(super) fn folder_behind(&self, node: &Node) -> Result<OpenFolder<'_>> {
        self.checked_folder(node.contents()?)
    }

    /// The folder that a node was found in.
    pub(super) fn folder_of(&self, node: &Node) -> Result<OpenFolder<'_>> {
        self.checked_folder(&node.folder)
    }

    fn checked_folder(&self, place: &Arc<KnownFolder>) -> Result<OpenFolder<'_>> {
        let folder = self.folder(place)?;
        self.check_place(place, || folder.status(".".as_ref()))?;
        Ok(folder)
    }

    /// Fails unless the kernel's checks of `place` hold for the folder that has this status.
    pub(super) fn check_place(
        &self,
        place: &KnownFolder,
        status: impl FnOnce() -> Result<Status>,
    ) -> Result<()> {
        let Some(then) = *place.checked.lock() else {
            return Ok(());
        };
        let identity = status()?.version.identity;
        let holds = then.identity == identity
            || self
                .rights_along(&place.path)
                .is_some_and(|now| now.identity == identity && place.adopt(Some(now)));
        holds.then_some(()).ok_or(Errno::STALE)
    }

    /// Each folder is opened from the one above, so that no swap can splice two paths.
    fn rights_along(&self, path: &Path) -> Option<CheckedRights> {
        let (mut folder, mut checked) = (Arc::clone(&self.root), None);
        for name in path {
            folder = folder.folder(name.as_ref()).ok()?;
            let above = checked.map_or(KnownFolder::ROOT_RIGHTS, |above: CheckedRights| {
                above.rights
            });
            checked = Some(CheckedRights::of(&*folder, above)?);
        }
        checked
    }
}
