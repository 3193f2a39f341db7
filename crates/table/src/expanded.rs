//! Sources that a shell has made of `t/*`. Each is named by itself, so none would be left out, and
//! the rows of a replaced write or of `_temporary` would count.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_format::error::Result;
use lzofs_storage::local::Links;
use lzofs_storage::{FileType, Location};

use crate::{Reason, Selection, Tree};

/// Those of the local `sources` that their folder leaves out, where they name all that it holds.
pub fn left_out(
    client: &Arc<Client>,
    sources: &[Location],
    selection: &Selection,
) -> BTreeMap<PathBuf, Reason> {
    let mut families: BTreeMap<&Path, HashSet<&OsStr>> = BTreeMap::new();
    for path in sources.iter().filter_map(Location::as_path) {
        if let Some((parent, name)) = path.parent().zip(path.file_name()) {
            families.entry(parent).or_default().insert(name);
        }
    }
    let of_family = |(parent, names): (&Path, HashSet<&OsStr>)| -> Result<Vec<_>> {
        let found = Location::Path(parent.join(".")).find(&client.remotes(), Links::ToFiles)?;
        let tree = Tree::new(client, found, None, selection).without_codec_views();
        let is_whole = tree.root.list()?.iter().all(|entry| {
            let is_folder = entry.file_type == FileType::Directory;
            names.contains(&*entry.name)
                || Reason::of_name(entry.name.as_bytes(), is_folder).is_some()
        });
        let shown = is_whole
            .then(|| tree.list(&*tree.root, &|_, _| {}))
            .transpose()?;
        let left_out = shown.into_iter().flat_map(|shown| shown.remarks.left_out);
        // Naming a hidden file is how to read it, and a first volume stands for its set.
        let applies =
            |why: &Reason| !matches!(why, Reason::Hidden | Reason::Volume | Reason::Excluded);
        Ok(Vec::from_iter(
            left_out
                .filter(|(_, why)| applies(why))
                .map(|(name, why)| (parent.join(name), why)),
        ))
    };
    // A folder that cannot be listed was not expanded.
    let families = families.into_iter().filter(|(_, names)| names.len() > 1);
    families.flat_map(of_family).flatten().collect()
}
