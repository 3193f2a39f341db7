//! Finding the files below a folder, depth first and in order of name.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{FileType, Folder, Status};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{for_each_in_parallel, interrupt};

use super::parallel::ask_each;
use super::{Target, Tree, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walked {
    /// A source; in a table, whatever is decoded.
    Lzo,
    /// It starts with lzop's magic, but has no source's name. A table has none of these.
    Misnamed,
    /// In a table, this is data that passes through.
    Other,
}

pub enum Visit<'a> {
    /// A regular file, or in a table any link, with its path below the root.
    File(&'a Arc<dyn Folder>, PathBuf, Status, Walked),
    /// The walk goes on past a folder that it cannot list.
    Failure(PathBuf, Error),
}

enum Item {
    File(Status, Walked),
    Folder,
    Gone,
}

type Items = Vec<(Box<[u8]>, Item)>;

impl Tree {
    /// Links to folders are not followed.
    pub fn walk(&self, visit: &mut dyn FnMut(Visit<'_>)) {
        // Only the folder at hand is open, however deep the tree.
        let mut stack = vec![(PathBuf::new(), None)];
        let mut ahead = HashMap::new();
        while let Some((path, rest)) = stack.pop() {
            let listed = self.root.folder(&path).and_then(|folder| match rest {
                Some(rest) => Ok((folder, rest)),
                None => (ahead.remove(&path))
                    .unwrap_or_else(|| self.items(&*folder))
                    .map(|items| (folder, items.into_iter())),
            });
            let (folder, mut items) = match listed {
                Ok(listed) => listed,
                Err(error) => {
                    visit(Visit::Failure(path, error));
                    continue;
                }
            };
            while let Some((name, item)) = items.next() {
                let child = path.join(Path::new(OsStr::from_bytes(&name)));
                match item {
                    Item::File(status, kind) => visit(Visit::File(&folder, child, status, kind)),
                    Item::Gone => {}
                    Item::Folder => {
                        if !ahead.contains_key(&child) {
                            ahead.extend(self.list_at_once(&child, items.as_slice()));
                        }
                        stack.extend([(path, Some(items)), (child, None)]);
                        break;
                    }
                }
            }
        }
    }

    /// Lists a remote folder together with the next folders among the names `beside` it.
    fn list_at_once(
        &self,
        first: &Path,
        beside: &[(Box<[u8]>, Item)],
    ) -> Vec<(PathBuf, Result<Items>)> {
        let profile = self.root.profile();
        // Other threads would not hear that this one has given up.
        if !profile.is_metered || interrupt::check().is_err() {
            return Vec::new();
        }
        let folders = beside.iter().filter(|item| matches!(item.1, Item::Folder));
        let next = folders.map(|item| first.with_file_name(OsStr::from_bytes(&item.0)));
        let paths = std::iter::once(first.to_owned()).chain(next);
        let paths: Vec<_> = paths.take(profile.connections).collect();
        let listed = Mutex::new(Vec::new());
        for_each_in_parallel(paths.len(), paths.len(), |at| {
            let items = (self.root.folder(&paths[at])).and_then(|folder| self.items(&*folder));
            listed.lock().push((paths[at].clone(), items));
        });
        listed.into_inner()
    }

    fn items(&self, folder: &dyn Folder) -> Result<Items> {
        let targets = match self.is_table {
            true => self.list(folder, &|_, _| {})?.names,
            false => (self.entries(folder)?.into_iter())
                .map(|(name, kind)| (name, Target::Real(kind)))
                .collect(),
        };
        let mut items = ask_each(folder, &targets, |(name, target)| {
            let name: &[u8] = match target {
                Target::View(_, source) => source,
                _ => name,
            };
            Ok((Box::from(name), self.item(folder, name, target)?))
        })?;
        items.sort_unstable_by(|a: &(Box<[u8]>, _), b| a.0.cmp(&b.0));
        Ok(items)
    }

    fn item(&self, folder: &dyn Folder, name: &[u8], target: &Target) -> Result<Item> {
        let status = match target.file_type() {
            FileType::Directory => return Ok(Item::Folder),
            FileType::RegularFile => folder.stat(OsStr::from_bytes(name))?,
            // A mount shows it, and an engine may find rows behind it.
            FileType::Symlink if self.is_table => {
                let link = folder.stat(OsStr::from_bytes(name))?;
                return Ok(link.map_or(Item::Gone, |link| Item::File(link, Walked::Other)));
            }
            _ => None,
        };
        let Some(status) = status.filter(Status::is_file) else {
            return Ok(Item::Gone);
        };
        let is_decoded = matches!(target, Target::View(..)) || names::is_source_name(name);
        // Each look at a remote file is a request, and these have known formats.
        let is_known = name.ends_with(b".crc")
            || names::is_untrusted_index(name)
            || matches!(folder.is_volume(OsStr::from_bytes(name)), Ok(true));
        let kind = match self.is_table {
            _ if is_decoded => Walked::Lzo,
            // Whoever opens a file that cannot be read hears why.
            true if self.is_lzop(folder, name).unwrap_or(true) => Walked::Lzo,
            // These are only counted, which is no reason to fail.
            false if !is_known && self.is_lzop(folder, name).unwrap_or(false) => Walked::Misnamed,
            _ => Walked::Other,
        };
        Ok(Item::File(status, kind))
    }
}
