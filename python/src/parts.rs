//! Naming the parts of a file or a table, and opening one by its name in any process.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs::cli::keywords::Keywords;
use lzofs_core::client::Client;
use lzofs_core::split::Extent;
use lzofs_core::tree::{Tree, Visit, Walked};
use lzofs_format::cuts::Cuts;
use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{Folder, Found, Location, Status};
use lzofs_threads::interrupt;
use pyo3::prelude::*;

use crate::call::{self, call, warn};
use crate::content::Which;
use crate::errors;
use crate::reader::Reader;

/// Smaller splits hold too few of lzop's blocks for a search, so every reader would scan.
const MIN_SEARCHED_SPLIT: u64 = 1 << 20;

/// The header's length, and the start and end of the records.
type Bounds = (u64, u64, u64);

/// The location, the version's tag, the number of parts, and their bounds if a scan found them.
type ListedFile = (OsString, String, u64, Option<Vec<Bounds>>);

struct Lister {
    keywords: Keywords,
    client: Arc<Client>,
    tree: Tree,
}

impl Lister {
    fn file(
        &self,
        location: OsString,
        folder: &Arc<dyn Folder>,
        name: &OsStr,
        status: Status,
    ) -> Result<ListedFile> {
        interrupt::check()?;
        let (path, profile) = (folder.address().join(name), folder.profile());
        let rules = self.keywords.splits.rules_for(&path);
        let cuts = Cuts::new(status.size(), rules.size);
        let can_search = profile.is_metered && !rules.needs_context() && !self.keywords.must_scan;
        if cuts.last_range == 0 || can_search && cuts.size >= MIN_SEARCHED_SPLIT {
            let tag = status.version.portable_tag(profile);
            return Ok((location, tag, cuts.last_range + 1, None));
        }
        let file = self.client.indexed(&self.client.open(folder, name)?)?;
        let list = self.client.parts(&file, rules)?;
        warn(&path, &[file.layout.warnings(), list.warnings].concat());
        let bounds = |part: &Extent| (part.header_len, part.body.start, part.body.end);
        Ok((
            location,
            file.layout.status.version.portable_tag(profile),
            list.parts.len() as u64,
            Some(list.parts.iter().map(bounds).collect()),
        ))
    }

    /// lzop keeps its input, which a table shows in place of the source that has the same rows.
    fn source_in_place_of(
        &self,
        folder: &Arc<dyn Folder>,
        name: &OsStr,
        status: Status,
    ) -> Result<(OsString, Status)> {
        if let Some(source) = self.tree.source_behind(&**folder, name.as_bytes())? {
            let opened = self.client.open(folder, OsStr::from_bytes(&source))?;
            if self.client.layout(&opened)?.size() == status.size() {
                return Ok((opened.name().to_owned(), opened.entry.status));
            }
        }
        let cause =
            "it is not an LZO file, so its rows would be lost; pass exclude to leave it out";
        Err(Damage::new(Outcome::Unreadable, 0, cause).into())
    }

    /// Fails with the path, below `root`, of the first entry that does.
    fn table(
        &self,
        address: &Path,
        root: &Arc<dyn Folder>,
    ) -> std::result::Result<Vec<ListedFile>, (PathBuf, Error)> {
        let list = |folder: &Arc<dyn Folder>, path: &Path, status, kind| {
            let name = path.file_name().unwrap_or_default();
            let (name, status) = match kind {
                Walked::Lzo | Walked::Misnamed => (name.to_owned(), status),
                Walked::Other => self.source_in_place_of(folder, name, status)?,
            };
            let location = address.join(path.with_file_name(&name));
            self.file(location.into(), folder, &name, status)
        };
        let (mut files, mut failure) = (Vec::new(), None);
        self.tree.walk(root, &mut |visit| match visit {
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

#[pyfunction]
pub fn list_parts(
    py: Python<'_>,
    source: OsString,
    flags: Vec<OsString>,
) -> PyResult<Vec<ListedFile>> {
    let (source, keywords) = (call::location(&source)?, call::keywords(&flags)?);
    let address = match &source {
        Location::Path(path) => path.clone(),
        Location::Url(url) => url.with_secrets().into(),
    };
    let listed = call(py, &source.name(), || {
        let lister = Lister {
            client: Client::sharing_maps(keywords.settings.clone()),
            tree: keywords.tree(None),
            keywords,
        };
        match source.find(&lister.client.remotes, Links::ToFiles)? {
            Found::Folder(root) => Ok(lister.table(&address, &root)),
            Found::File(folder, name) => {
                let object = folder.open(&name)?;
                Client::check_seekable(&*object)?;
                let file = lister.file(address.into(), &folder, &name, *object.status())?;
                Ok(Ok(vec![file]))
            }
        }
    })?;
    listed.map_err(|(path, error)| errors::to_python(py, &error, &source.name().join(path)))
}

#[pyfunction]
pub fn open_part(
    py: Python<'_>,
    location: OsString,
    tag: String,
    number: u64,
    count: u64,
    bounds: Option<Bounds>,
    flags: Vec<OsString>,
) -> PyResult<Reader> {
    let (location, keywords) = (call::location(&location)?, call::keywords(&flags)?);
    let extent = match bounds {
        _ if count == 1 => Which::Whole,
        Some((header_len, start, end)) => Which::Listed(Extent {
            compressed: 0..0,
            header_len,
            body: start..end,
        }),
        None => Which::OfRange {
            range: number,
            rules: keywords.splits.rules_for(&location.name()),
            must_scan: keywords.must_scan,
        },
    };
    call(py, &location.name(), || {
        Reader::of_extent(location, keywords.settings, Some(tag), extent)
    })
}
