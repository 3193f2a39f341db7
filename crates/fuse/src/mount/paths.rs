//! The source and the mount point, checked and made ready before mounting.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lzofs_storage::{Location, shown};

use super::{about, mountinfo, unmount};
use crate::vfs::Config;

/// The canonical source and mount point. Clears a dead mount that is in the way.
pub fn checked(config: &Config) -> io::Result<(Location, PathBuf)> {
    let source = config.root.as_path().map(|source| {
        checked_source(source, config.allow_other).map_err(|error| {
            let advice = "give a readable folder that holds the .lzo files, or one such file";
            io::Error::other(format!("the source {}: {error}; {advice}", shown(source)))
        })
    });
    let source = source.transpose()?;
    let mountpoint = canonical_once_created(&std::path::absolute(&config.mountpoint)?)?;
    if mountinfo::lzofs_device(&mountpoint)?.is_some() {
        if !unmount::is_dead(&mountpoint) {
            return Err(io::Error::other(
                "an lzofs mount is already there; unmount it first",
            ));
        }
        unmount::detach(&mountpoint, true).map_err(about("cannot clear the dead mount there"))?;
    }
    let Some(source) = source else {
        return Ok((config.root.clone(), mountpoint));
    };
    if is_within(&source, &mountpoint) || is_within(&mountpoint, &source) {
        return Err(io::Error::other(format!(
            "the mount point and the source {} contain one another; pick a mount point outside it",
            shown(&source)
        )));
    }
    Ok((Location::Path(source), mountpoint))
}

/// The daemon would wait for its own answers.
pub fn check_index_dir(index_dir: &Path, mountpoint: &Path) -> io::Result<()> {
    let is_inside = |path: &Path| {
        canonical_once_created(path)
            .is_ok_and(|path| path.starts_with(mountpoint) || is_within(&path, mountpoint))
    };
    match index_dir.ancestors().any(is_inside) {
        true => Err(io::Error::other(format!(
            "the index store {} is inside the mount point; give another --index-dir, or none",
            shown(index_dir)
        ))),
        false => Ok(()),
    }
}

/// Runs `mount` once the mount point exists. A failure leaves no new folder behind.
pub fn with_mountpoint<T>(
    mountpoint: &Path,
    mount: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    if mountpoint.exists() && !mountpoint.is_dir() {
        return Err(io::Error::other("the mount point is not a folder"));
    }
    let is_missing = |folder: &&Path| !folder.exists();
    let missing: Vec<&Path> = mountpoint.ancestors().take_while(is_missing).collect();
    fs::create_dir_all(mountpoint)
        .map_err(about("cannot create the mount point"))
        .and_then(|()| mount())
        .inspect_err(|_| {
            for folder in missing {
                let _ = fs::remove_dir(folder);
            }
        })
}

fn checked_source(given: &Path, allow_other: bool) -> io::Result<PathBuf> {
    let source = fs::canonicalize(given)?;
    if !source.is_file() {
        // Fails unless it is a folder that this user may enter.
        return fs::metadata(source.join(".")).map(|_| source);
    }
    let given = std::path::absolute(given)?;
    match (given.parent(), given.file_name()) {
        // A link to a file gives the views its own name, where links are followed at all.
        (Some(folder), Some(name)) if !allow_other => Ok(fs::canonicalize(folder)?.join(name)),
        _ => Ok(source),
    }
}

fn canonical_once_created(path: &Path) -> io::Result<PathBuf> {
    match (mountinfo::canonical(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
            match fs::read_link(path) {
                Ok(target) => canonical_once_created(&parent.join(target)),
                Err(_) => Ok(canonical_once_created(parent)?.join(name)),
            }
        }
        (result, ..) => result,
    }
}

/// By identity, since a bind mount gives a folder a second path.
fn is_within(inner: &Path, outer: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|meta| (meta.dev(), meta.ino()));
    let outer = identity(outer);
    outer.is_some() && inner.ancestors().any(|folder| identity(folder) == outer)
}
