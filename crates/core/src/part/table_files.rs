//! Finding the data files of a table, for those who read them with no mount.
//!
//! No file is opened to learn what it holds: its reader learns that from the first request.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{Folder, Found, Location, Profile, Status};

use super::ticket;
use crate::client::Client;
use crate::selection::{Pattern, Selection};
use crate::tree::{Named, Tree};

pub struct TableFile {
    /// With any secret that the table's location had.
    pub location: Location,
    pub status: Status,
    pub profile: Profile,
    /// For [`ticket::redeem`].
    pub ticket: String,
}

impl TableFile {
    fn new(location: Location, folder: &dyn Folder, name: &OsStr, status: Status) -> Result<Self> {
        Ok(Self {
            location,
            status,
            profile: folder.profile(),
            ticket: ticket::issue(folder, name, status)?,
        })
    }
}

/// The file at `source`, or the data files below that folder, or those that it matches as a glob if
/// nothing has that very name. They are in the order of their paths.
pub fn table_files(
    client: &Arc<Client>,
    source: &Location,
    selection: &Selection,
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
    let tree = Tree::new(client, Found::Folder(root), None, selection).without_codec_views();
    let look = |folder: &Arc<dyn Folder>, path: &Path, status: Status| {
        if !status.is_file() {
            let cause = "it is a link to no file, and rows behind it would be lost; exclude it to read the rest";
            return Err(Damage::new(Outcome::Unreadable, 0, cause).into());
        }
        let location = Location::parse(Path::new(top.with_secrets()).join(path).as_os_str())?;
        let name = path.file_name().unwrap_or_default();
        TableFile::new(location, &**folder, name, status).map(Some)
    };
    let mut found = tree.walk(pattern.as_ref(), look, |_| true);
    if found.is_empty() && pattern.is_some() {
        let error = Error::new(ErrorKind::NotFound, "no data file matches");
        return Err(failed(error));
    }
    // The failure that ended the walk comes before the folders that were left because of it.
    found.sort_by_key(|(_, file)| matches!(file, Err(Error::Interrupted)));
    let named = |(path, file): (_, Result<_>)| file.map_err(|error| (top.name().join(path), error));
    found.into_iter().map(named).collect()
}

fn one_file(location: Location, folder: &dyn Folder, name: &OsStr) -> Result<Vec<TableFile>> {
    let object = folder.open(name)?;
    Client::check_seekable(&*object)?;
    TableFile::new(location, folder, name, *object.status()).map(|file| vec![file])
}
