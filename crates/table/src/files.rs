//! From paths, URLs and globs to files, for all who read them with no mount.
//!
//! No file is opened to learn what it holds: its reader learns that from the first request.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_core::client::{Client, Source};
use lzofs_core::{names, options};
use lzofs_format::error::{Error, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{
    Folder, Found, Location, Profile, Scheme, Status, is_volume_name, without_later_volumes,
};

use crate::expanded;
use crate::left_out::{Reason, Warnings};
use crate::managed::is_inside_partition;
use crate::outage::Outages;
use crate::partitions::{self, Partition};
use crate::selection::{Pattern, Selection};
use crate::ticket;
use crate::tree::walk::{Walk, Walked};
use crate::tree::{Tree, Views};

/// An error with the name of the file or folder that it is about.
pub type Named<T> = std::result::Result<T, (PathBuf, Error)>;

/// What to look for in a folder. A file that is named by itself always counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Each file that holds rows of a table, once.
    Table,
    /// Every file with an LZO suffix.
    LzoFiles,
    /// Those of them for which Hadoop has an index.
    Indexable,
}

#[derive(Clone)]
pub struct DataFile {
    /// With any secret that the source had.
    pub location: Location,
    pub status: Status,
    pub profile: Profile,
    /// For [`ticket::redeem`]. Only a table's file has one.
    pub ticket: String,
    /// Its path below the source, or below a glob's fixed folder; its name if it is the source.
    pub below_source: PathBuf,
    /// The `k=v` folders in which the source's own path ends.
    source_partitions: Arc<Path>,
}

impl DataFile {
    pub fn partition(&self) -> Partition {
        let below = self.below_source.parent().unwrap_or("".as_ref());
        partitions::in_folders(&self.source_partitions.join(below))
    }

    /// The folder above its partitions.
    pub fn table(&self) -> PathBuf {
        let path = self.location.name();
        let top = path.ancestors().nth(self.below_source.iter().count());
        let below = self.below_source.parent().unwrap_or("".as_ref());
        partitions::table_of(top.unwrap_or(&path), below)
    }

    /// Opens the version that was listed, [as a table holds it](Client::recognize).
    pub fn open(&self, client: &Client, is_read_from_start: bool) -> Result<Source> {
        ticket::redeem(client, &self.location, &self.ticket, is_read_from_start)
    }
}

/// What one source holds.
pub struct SourceFiles<'a> {
    pub source: &'a Location,
    /// In the order of their paths. A failure stands for a file, or for all the files of a folder.
    pub files: Vec<Named<DataFile>>,
    /// It is a folder, and holds nothing that was wanted.
    pub is_empty_folder: bool,
    pub left_out: Vec<(PathBuf, Reason)>,
    /// The source, or a glob's fixed folder, or the folder of the one file.
    pub folder: Location,
    pattern: Option<Pattern>,
    is_one_file: bool,
    /// The folders below `folder` that hold writes of Hive.
    transactional: HashSet<PathBuf>,
}

impl SourceFiles<'_> {
    pub fn is_whole_folder(&self) -> bool {
        !self.is_one_file && self.pattern.is_none()
    }

    /// Whether files in a folder `below` its own could be among them.
    pub fn reaches(&self, below: &Path) -> bool {
        !self.is_one_file
            && self
                .pattern
                .as_ref()
                .is_none_or(|all| all.may_take_below(below))
    }

    /// The names of a file's folders, as far as those that Hive puts inside a partition.
    pub fn folder_without_writes(&self, file: &DataFile) -> PathBuf {
        let mut folder = PathBuf::new();
        for name in file.below_source.parent().into_iter().flatten() {
            if is_inside_partition(name, self.transactional.contains(&folder)) {
                break;
            }
            folder.push(name);
        }
        folder
    }
}

/// The files that each source names, or holds, or matches as a glob if nothing has that very name.
///
/// With `outages`, a walk goes on after a failure until its storage is plainly down. Without, it ends.
/// What a table leaves out is logged, if it could hold rows.
pub fn find_files<'a>(
    client: &Arc<Client>,
    sources: &'a [Location],
    wanted: Wanted,
    selection: &Selection,
    outages: Option<&Outages>,
) -> Vec<SourceFiles<'a>> {
    let mut selection = selection.clone();
    if wanted == Wanted::Indexable {
        // A running job's files would be moved away from their indexes.
        selection.excludes.extend(options::glob("_temporary"));
    }
    let mut search = Search {
        client,
        wanted,
        selection: &selection,
        warnings: Warnings::default(),
        outages,
        seen: (wanted == Wanted::Table && sources.len() > 1).then(HashSet::new),
    };
    let expanded =
        (wanted == Wanted::Table).then(|| expanded::left_out(client, sources, &selection));
    let (expanded, mut all) = (expanded.unwrap_or_default(), Vec::new());
    for source in without_later_volumes(sources, &client.remotes()) {
        let mut found = SourceFiles {
            source,
            files: Vec::new(),
            is_empty_folder: false,
            left_out: Vec::new(),
            folder: source.clone(),
            pattern: None,
            is_one_file: false,
            transactional: HashSet::new(),
        };
        if let Some((path, &reason)) = source
            .as_path()
            .and_then(|path| expanded.get_key_value(path))
        {
            let (folder, name) = (
                path.parent().unwrap_or(path),
                path.file_name().unwrap_or_default(),
            );
            search.warnings.note_left_out(folder, name.as_ref(), reason);
            found.left_out.push((path.clone(), reason));
        } else if let Err(error) = search.fill(&mut found) {
            found.files.push(Err((source.name(), error)));
        }
        let is_last = outages.is_none() && found.files.iter().any(Named::is_err);
        all.push(found);
        if is_last {
            break;
        }
    }
    search.warnings.log(|_| true);
    all
}

/// All the files of some tables, or the first failure.
pub fn table_files(
    client: &Arc<Client>,
    sources: &[Location],
    selection: &Selection,
) -> Named<Vec<DataFile>> {
    let found = find_files(client, sources, Wanted::Table, selection, None);
    let mut files = Vec::from_iter(found.into_iter().flat_map(|found| found.files));
    // The failure that ended the walk comes before the folders that were left because of it.
    files.sort_by_key(|file| matches!(file, Err((_, Error::Interrupted))));
    files.into_iter().collect()
}

struct Search<'a> {
    client: &'a Arc<Client>,
    wanted: Wanted,
    selection: &'a Selection,
    outages: Option<&'a Outages>,
    warnings: Warnings,
    /// The files that earlier sources gave, however their paths were spelled.
    seen: Option<HashSet<(Option<Scheme>, PathBuf)>>,
}

impl Search<'_> {
    /// What a source leads to or, for a glob, its fixed folder and the rest.
    fn locate(&self, source: &Location) -> Result<(Location, Found, Option<Pattern>)> {
        let find = |place: &Location| place.find(&self.client.remotes(), Links::ToFiles);
        match find(source) {
            Err(absent @ Error::Absent(_)) => {
                let (folder, pattern) = Pattern::split(source)?.ok_or(absent)?;
                find(&folder).map(|found| (folder, found, Some(pattern)))
            }
            found => Ok((source.clone(), found?, None)),
        }
    }

    fn fill(&mut self, into: &mut SourceFiles<'_>) -> Result<()> {
        let outage = self.outages.map(|all| all.at(&into.source.name()));
        let outage = outage.unwrap_or_default();
        let (top, found, pattern) = outage.attempt(|| self.locate(into.source))?;
        let is_table = self.wanted == Wanted::Table;
        let views = (!is_table).then_some(Views::PLAIN);
        let tree = Tree::new(self.client, found, views, self.selection).without_codec_views();
        into.is_one_file = tree.only.is_some();
        let above = top.above().filter(|_| into.is_one_file);
        into.folder = above.unwrap_or_else(|| top.clone());
        if into.folder.with_secrets().is_empty() {
            into.folder = Location::Path(".".into());
        }
        // Only the storage knows where `..` leads.
        let typed = into.folder.absolute()?.name();
        let is_plain = top.as_path().is_none() || typed.iter().all(|name| name != "..");
        let folder = if is_plain {
            &typed
        } else {
            tree.root.address()
        };
        let source_partitions: Arc<Path> = partitions::at_end_of(folder).into();
        let describe = |location, folder: &dyn Folder, path: &Path, status| {
            let name = path.file_name().unwrap_or_default();
            let ticket = is_table.then(|| ticket::issue(folder, name, status));
            Ok::<_, Error>(DataFile {
                location,
                status,
                profile: folder.profile(),
                ticket: ticket.transpose()?.unwrap_or_default(),
                below_source: path.to_owned(),
                source_partitions: Arc::clone(&source_partitions),
            })
        };
        if let Some(name) = &tree.only {
            if !tree.is_excluded(&*tree.root, name.as_bytes())? {
                let status = tree.root.stat(name)?.ok_or(ErrorKind::NotFound)?;
                let file = describe(top.clone(), &*tree.root, name.as_ref(), status)?;
                if is_table {
                    Client::check_seekable(&*tree.root.open(name)?)?;
                }
                into.files.push(Ok(file));
            }
        } else {
            let look = |folder: &dyn Folder, path: &Path, status| {
                if let Some(reason) = self.passes_over(&tree, folder, path) {
                    return Ok(Err(reason));
                }
                let location = top.join(path);
                describe(location, folder, path, status).map(Ok)
            };
            let gives_up = |error: &Error| {
                outage.note(error);
                self.outages.is_none() || outage.is_down()
            };
            let walk = Walk {
                tree: &tree,
                pattern: pattern.as_ref(),
                look: &look,
                gives_up: &gives_up,
            };
            let walked = outage.watch(|| walk.run());
            self.take_in(walked, into);
            into.is_empty_folder = into.files.is_empty() && pattern.is_none();
            if into.files.is_empty() && pattern.is_some() {
                return Err(Error::new(ErrorKind::NotFound, "no data file matches"));
            }
        }
        self.drop_repeats(&mut into.files, &top, tree.root.address());
        into.pattern = pattern;
        Ok(())
    }

    /// Why a file in a folder is not one of those wanted.
    fn passes_over(&self, tree: &Tree, folder: &dyn Folder, path: &Path) -> Option<Reason> {
        let os_name = path.file_name().unwrap_or_default();
        let name = os_name.as_bytes();
        match self.wanted {
            Wanted::Table => None,
            // A rotated file, or the first volume of a set whose name a real file has.
            Wanted::LzoFiles
                if is_volume_name(os_name) && !matches!(folder.is_volume(os_name), Ok(true)) =>
            {
                None
            }
            _ if !names::is_source_name(name) => Some(match tree.is_misnamed(folder, name) {
                true => Reason::Misnamed,
                false => Reason::NoLzoSuffix,
            }),
            Wanted::Indexable if !names::may_have_index(name) => Some(Reason::HasNoIndex),
            Wanted::Indexable | Wanted::LzoFiles => None,
        }
    }

    fn take_in(&mut self, walked: Walked<DataFile>, into: &mut SourceFiles<'_>) {
        let top = &into.folder.name();
        for folder in walked.transactional {
            self.warnings.note_writes(top, &folder);
            into.transactional.insert(folder);
        }
        for (path, reason) in walked.left_out {
            self.warnings.note_left_out(top, &path, reason);
            into.left_out.push((top.join(path), reason));
        }
        let named = |(path, file): (PathBuf, Result<_>)| {
            file.map_err(|error| (into.folder.join(&path).name(), error))
        };
        into.files = walked.files.into_iter().map(named).collect();
    }

    fn drop_repeats(&mut self, files: &mut Vec<Named<DataFile>>, top: &Location, address: &Path) {
        // One storage has several spellings, such as `s3:` and `s3a:`.
        let (scheme, folder) = match top {
            Location::Url(url) => (Some(url.scheme), address.iter().skip(1).collect()),
            Location::Path(_) => (None, address.to_owned()),
        };
        // The address of a web URL lacks its query string, which may be what names the file.
        if let Some(seen) = self.seen.as_mut().filter(|_| scheme != Some(Scheme::Web)) {
            let mut is_new =
                |file: &DataFile| seen.insert((scheme, folder.join(&file.below_source)));
            files.retain(|file| file.as_ref().map_or(true, &mut is_new));
        }
    }
}
