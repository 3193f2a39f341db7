//! Finding the data files of a table, for those who read them with no mount.
//!
//! It lists all folders of one depth at once, and opens no file to learn what it holds: its reader
//! learns that from the first request.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{FileType, Folder, Found, Location, Profile, Status};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{for_each_in_parallel, interrupt};

use super::ticket;
use crate::client::Client;
use crate::options::Options;
use crate::selection::Pattern;
use crate::tree::{Target, Tree};

/// An error with the name of the file or folder that it is about.
pub type Named<T> = std::result::Result<T, (PathBuf, Error)>;

pub struct TableFile {
    /// With any secret that the table's location had.
    pub location: Location,
    pub status: Status,
    pub profile: Profile,
    /// For [`ticket::redeem`].
    pub ticket: String,
}

/// The file at `source`, or the data files below that folder, or those that it matches as a glob if
/// nothing has that very name. They are in the order of their paths.
pub fn table_files(
    client: &Arc<Client>,
    source: &Location,
    options: &Options,
) -> Named<Vec<TableFile>> {
    let (remotes, failed) = (client.remotes(), |error| (source.name(), error));
    let (mut top, mut pattern) = (source.clone(), None);
    let mut found = source.find(&remotes, Links::ToFiles);
    if let Err(Error::Absent(_)) = found
        && let Some((folder, rest)) = Pattern::split(source).map_err(failed)?
    {
        found = folder.find(&remotes, Links::ToFiles);
        (top, pattern) = (folder, Some(rest));
    }
    let root = match found.map_err(failed)? {
        Found::Folder(root) => root,
        Found::File(folder, name) => return one_file(top, &*folder, &name).map_err(failed),
    };
    let tree = Tree::new(client, Found::Folder(root), None, &options.excludes);
    let tree = tree
        .including(options.includes.clone())
        .without_codec_views();
    let finder = Finder { top, tree, pattern };
    let files = finder.all()?;
    match files.is_empty() && finder.pattern.is_some() {
        true => Err(failed(Error::new(
            ErrorKind::NotFound,
            "no data file matches",
        ))),
        false => Ok(files),
    }
}

fn one_file(location: Location, folder: &dyn Folder, name: &OsStr) -> Result<Vec<TableFile>> {
    let object = folder.open(name)?;
    Client::check_seekable(&*object)?;
    let status = *object.status();
    let ticket = ticket::issue(folder, name, status)?;
    Ok(vec![TableFile {
        location,
        status,
        profile: folder.profile(),
        ticket,
    }])
}

/// Its paths are those below the root.
struct Finder {
    top: Location,
    tree: Tree,
    pattern: Option<Pattern>,
}

#[derive(Default)]
struct Findings {
    files: Vec<(PathBuf, TableFile)>,
    folders: Vec<PathBuf>,
}

impl Finder {
    fn all(&self) -> Named<Vec<TableFile>> {
        let profile = self.tree.root.profile();
        let threads = if profile.is_metered {
            profile.connections
        } else {
            1
        };
        let (findings, failure) = (Mutex::new(Findings::default()), OnceLock::new());
        let mut level = vec![PathBuf::new()];
        while !level.is_empty() && failure.get().is_none() {
            for_each_in_parallel(level.len(), threads, |at| {
                if failure.get().is_none()
                    && let Err(error) = self.look_into(&level[at], &findings)
                {
                    let _ = failure.set(error);
                }
            });
            level = std::mem::take(&mut findings.lock().folders);
        }
        if let Some((path, error)) = failure.into_inner() {
            return Err((self.top.name().join(path), error));
        }
        let mut files = findings.into_inner().files;
        files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }

    fn look_into(&self, path: &Path, findings: &Mutex<Findings>) -> Named<()> {
        let failed = |error| (path.to_owned(), error);
        interrupt::check().map_err(failed)?;
        let folder = self.tree.root.folder(path).map_err(failed)?;
        for (name, target) in self.tree.list(&*folder, &|_, _| {}).map_err(failed)?.names {
            let name = OsStr::from_bytes(match &target {
                Target::View(_, source) => source,
                _ => &name,
            });
            let (child, file_type) = (path.join(name), target.file_type());
            if !self.selects(&child, file_type) {
                continue;
            }
            if file_type == FileType::Directory {
                findings.lock().folders.push(child);
                continue;
            }
            let file = self.file(&*folder, name, &child);
            let file = file.map_err(|error| (child.clone(), error))?;
            findings.lock().files.extend(file.map(|file| (child, file)));
        }
        Ok(())
    }

    fn selects(&self, path: &Path, file_type: FileType) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| match file_type {
            FileType::Directory => pattern.may_take_below(path),
            _ => pattern.takes_file(path),
        })
    }

    /// `None` for what is gone, or can hold no rows.
    fn file(&self, folder: &dyn Folder, name: &OsStr, path: &Path) -> Result<Option<TableFile>> {
        let status = match folder.stat(name)? {
            Some(status) if status.is_file() => status,
            Some(status) if status.file_type() == FileType::Symlink => {
                let cause = "it is a link to no file, and rows behind it would be lost; exclude it to read the rest";
                return Err(Damage::new(Outcome::Unreadable, 0, cause).into());
            }
            _ => return Ok(None),
        };
        let location = Location::parse(Path::new(&with_secrets(&self.top)).join(path).as_os_str())?;
        let ticket = ticket::issue(folder, name, status)?;
        Ok(Some(TableFile {
            location,
            status,
            profile: folder.profile(),
            ticket,
        }))
    }
}

/// The text that [`Location::parse`] takes back.
pub fn with_secrets(location: &Location) -> OsString {
    match location {
        Location::Path(path) => path.into(),
        Location::Url(url) => url.with_secrets().into(),
    }
}
