//! Naming the parts of a file or a table, so that any process can open one.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_format::cuts::Cuts;
use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{Folder, Found, Location, Status};
use lzofs_threads::interrupt;

use super::reader::may_search;
use super::{PartId, Portion};
use crate::client::Client;
use crate::options::Options;
use crate::split::{Extent, PartList};
use crate::tree::{Tree, Visit, Walked};
use crate::warn_about;

/// Smaller splits hold too few of lzop's blocks for a search, so every reader would scan.
const MIN_SEARCHED_SPLIT: u64 = 1 << 20;

pub struct ListedFile {
    /// A path or a URL, with any secret that the listed one had.
    pub location: OsString,
    /// The [`portable_tag`](lzofs_storage::Version::portable_tag) of the version that was listed.
    pub version: String,
    pub part_count: u64,
    /// If it took a scan to find the parts.
    pub scanned: Option<Arc<PartList>>,
}

impl Portion {
    /// Of part `number` of a [`ListedFile`] that has `count` parts, with its extent if that was found.
    pub fn listed(
        location: &Location,
        number: u64,
        count: u64,
        extent: Option<Extent>,
        options: &Options,
    ) -> Self {
        match extent {
            _ if count == 1 => Self::Whole,
            Some(extent) => Self::Found(extent),
            None => Self::Named {
                id: PartId::OfRange(number),
                rules: options.splits.rules_for(&location.name()),
                must_scan: options.must_scan,
            },
        }
    }
}

/// The file at `source`, or each file of the table there, in order. Fails with the first file that
/// does, and its name.
pub fn list_parts(
    source: &Location,
    options: &Options,
) -> std::result::Result<Vec<ListedFile>, (PathBuf, Error)> {
    let lister = Lister {
        client: Client::shared(&options.settings),

        options,
    };
    let address: &Path = match source {
        Location::Path(path) => path,
        Location::Url(url) => url.with_secrets().as_ref(),
    };
    let failed = |error| (source.name(), error);
    match source
        .find(&lister.client.remotes(), Links::ToFiles)
        .map_err(failed)?
    {
        root @ Found::Folder(_) => lister
            .table(
                address,
                &Tree::new(&lister.client, root, None, &options.excludes),
            )
            .map_err(|(path, error)| (source.name().join(path), error)),
        Found::File(folder, name) => {
            let object = folder.open(&name).map_err(failed)?;
            Client::check_seekable(&*object).map_err(failed)?;
            let file = lister.file(address.into(), &folder, &name, *object.status());
            Ok(vec![file.map_err(failed)?])
        }
    }
}

/// lzop keeps its input, which a table shows in place of the source that has the same rows.
fn source_in_place_of(
    tree: &Tree,
    folder: &dyn Folder,
    name: &OsStr,
) -> Result<(OsString, Status)> {
    if let Some(source) = tree
        .same_source(folder, name.as_bytes())?
        .map(OsString::from_vec)
        && let Some(status) = folder.stat(&source)?
    {
        return Ok((source, status));
    }
    let cause = "it is not an LZO file, so its rows would be lost; pass exclude to leave it out";
    Err(Damage::new(Outcome::Unreadable, 0, cause).into())
}

struct Lister<'a> {
    client: Arc<Client>,

    options: &'a Options,
}

impl Lister<'_> {
    fn file(
        &self,
        location: OsString,
        folder: &Arc<dyn Folder>,
        name: &OsStr,
        mut status: Status,
    ) -> Result<ListedFile> {
        interrupt::check()?;
        let (path, profile) = (folder.address().join(name), folder.profile());
        let rules = self.options.splits.rules_for(&path);
        let cuts = Cuts::new(status.size(), rules.size);
        let is_searched =
            may_search(profile, rules, self.options.must_scan) && cuts.size >= MIN_SEARCHED_SPLIT;
        let mut scanned = None;
        if cuts.last_range > 0 && !is_searched {
            let source = self.client.open(folder, name)?;
            let list = scanned.insert(self.client.parts(&source, rules)?);
            warn_about(&path, &self.client.layout(&source)?.warnings());
            warn_about(&path, &list.warnings);
            status = source.known.status;
        }
        Ok(ListedFile {
            location,
            version: status.version.portable_tag(profile),
            part_count: scanned
                .as_ref()
                .map_or(cuts.last_range + 1, |list| list.parts.len() as u64),
            scanned,
        })
    }

    /// Fails with a path below the root.
    fn table(
        &self,
        address: &Path,
        tree: &Tree,
    ) -> std::result::Result<Vec<ListedFile>, (PathBuf, Error)> {
        let list = |folder: &Arc<dyn Folder>, path: &Path, status, kind| {
            let name = path.file_name().unwrap_or_default();
            let (name, status) = match kind {
                Walked::Lzo | Walked::Misnamed => (name.to_owned(), status),
                Walked::Other => source_in_place_of(tree, &**folder, name)?,
            };
            let location = address.join(path.with_file_name(&name));
            self.file(location.into(), folder, &name, status)
        };
        let (mut files, mut failure) = (Vec::new(), None);
        tree.walk(&mut |visit| match visit {
            _ if failure.is_some() => {}
            Visit::Failure(path, error) => failure = Some((path, error)),
            Visit::File(folder, path, status, kind) => match list(folder, &path, status, kind) {
                Ok(file) => files.push(file),
                Err(error) => failure = Some((path, error)),
            },
        });
        failure.map_or(Ok(files), Err)
    }
}
