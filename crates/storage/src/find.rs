//! From a path or a URL to the folder behind it.

use std::ffi::OsString;
use std::sync::Arc;

use lzofs_format::error::Result;

use crate::volumes::Joined;
use crate::{Folder, Found, Location, Remotes, local};

impl Location {
    /// Returns once the storage has said what is there. A set of volumes counts as a file.
    pub fn find(&self, remotes: &Remotes, links: local::Links) -> Result<Found> {
        let found = match self {
            Self::Path(path) => local::find(path, links),
            Self::Url(url) => remotes.sites()?.find(url),
        };
        Ok(match found? {
            Found::Folder(folder) => Found::Folder(Arc::new(Joined::new(folder))),
            Found::File(folder, name) => {
                let (folder, name) = Joined::file(folder, name)?;
                Found::File(folder, name)
            }
        })
    }

    /// Like [`parent`](Self::parent), for a file to read. A first volume leads to its set.
    pub fn to_read(&self, remotes: &Remotes) -> Result<(Arc<dyn Folder>, OsString)> {
        let (folder, name) = self.parent(remotes)?;
        Joined::file(folder, name)
    }

    /// The folder that holds a file, which need not exist, and the file's name.
    pub fn parent(&self, remotes: &Remotes) -> Result<(Arc<dyn Folder>, OsString)> {
        match self {
            Self::Path(path) => local::parent(path, local::Links::ToFiles),
            Self::Url(url) => remotes.sites()?.parent(url),
        }
    }
}
