//! Finding the files below a folder. The remote folders of one depth are all listed at once.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{FileType, Folder, Status};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{for_each_in_parallel, interrupt};

use super::parallel::ask_each;
use super::{Target, Tree};
use crate::selection::Pattern;

enum Item<T> {
    File(PathBuf, T),
    Folder(PathBuf),
}

impl Tree {
    /// What `look` makes of each regular file, and in a table of each link to no file, in the order
    /// of their paths. Paths are those below the root, and links to folders are not followed.
    ///
    /// A failure takes the place of all its folder's files. Once `gives_up` says so of one, the
    /// folders that are left fail with `Interrupted`.
    pub(crate) fn walk<T: Send + Sync>(
        &self,
        pattern: Option<&Pattern>,
        look: impl Fn(&Arc<dyn Folder>, &Path, Status) -> Result<Option<T>> + Sync,
        gives_up: impl Fn(&Error) -> bool + Sync,
    ) -> Vec<(PathBuf, Result<T>)> {
        let threads = match self.root.profile() {
            profile if profile.is_metered => profile.connections,
            _ => 1,
        };
        let (found, has_given_up) = (Mutex::new(Vec::new()), AtomicBool::new(false));
        let mut level = vec![PathBuf::new()];
        while !level.is_empty() {
            let below = Mutex::new(Vec::new());
            for_each_in_parallel(level.len(), threads, |at| {
                let items = match has_given_up.load(Relaxed) {
                    true => Err((level[at].clone(), Error::Interrupted)),
                    false => self.items(&level[at], pattern, &look),
                };
                match items {
                    Ok(items) => items.into_iter().flatten().for_each(|item| match item {
                        Item::File(path, file) => found.lock().push((path, Ok(file))),
                        Item::Folder(path) => below.lock().push(path),
                    }),
                    Err((path, error)) => {
                        has_given_up.fetch_or(gives_up(&error), Relaxed);
                        found.lock().push((path, Err(error)));
                    }
                }
            });
            level = below.into_inner();
        }
        let mut found = found.into_inner();
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found
    }

    /// Only the folder at hand is open, however deep the tree.
    fn items<T: Send + Sync>(
        &self,
        path: &Path,
        pattern: Option<&Pattern>,
        look: impl Fn(&Arc<dyn Folder>, &Path, Status) -> Result<Option<T>> + Sync,
    ) -> std::result::Result<Vec<Option<Item<T>>>, (PathBuf, Error)> {
        let failed = |error| (path.to_owned(), error);
        interrupt::check().map_err(failed)?;
        let folder = self.root.folder(path).map_err(failed)?;
        let targets = match self.is_table {
            true => self.list(&*folder, &|_, _| {}).map_err(failed)?.names,
            false => (self.entries(&*folder).map_err(failed)?.0.into_iter())
                .map(|(name, kind)| (name, Target::Real(kind)))
                .collect(),
        };
        ask_each(&*folder, &targets, |(name, target)| {
            let name = OsStr::from_bytes(match target {
                Target::View(_, source) => source,
                _ => name,
            });
            let child = path.join(name);
            // A mount shows a table's link, and an engine may find rows behind it.
            let is_wanted =
                |kind| kind == FileType::RegularFile || kind == FileType::Symlink && self.is_table;
            if target.file_type() == FileType::Directory {
                let is_taken = pattern.is_none_or(|pattern| pattern.may_take_below(&child));
                return Ok(is_taken.then_some(Item::Folder(child)));
            }
            if is_wanted(target.file_type())
                && pattern.is_none_or(|pattern| pattern.takes_file(&child))
                && let Some(status) = folder.stat(name).map_err(failed)?
                && is_wanted(status.file_type())
            {
                let file = look(&folder, &child, status).map_err(|error| (child.clone(), error))?;
                return Ok(file.map(|file| Item::File(child, file)));
            }
            Ok(None)
        })
    }
}
