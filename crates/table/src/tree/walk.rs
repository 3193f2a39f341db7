//! Finding the files below a folder. Many remote folders are listed at once.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{FileType, Folder, Status};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{for_each_in_parallel, interrupt};

use super::parallel::ask_each;
use super::{Target, Tree};
use crate::left_out::Reason;
use crate::selection::Pattern;

/// Folders are taken so many at a time, and what lies below them next, so that a storage need not
/// keep the listings of a whole depth.
const BATCH: usize = 1024;

/// What a caller makes of a file, or why it leaves the file out.
pub(crate) type Looked<T> = Result<std::result::Result<T, Reason>>;

/// Paths are those below the root, in order.
pub(crate) struct Walked<T> {
    /// A failure stands for a file, or for all the files of a folder.
    pub files: Vec<(PathBuf, Result<T>)>,
    pub left_out: Vec<(PathBuf, Reason)>,
    /// The folders that hold writes of Hive.
    pub transactional: Vec<PathBuf>,
}

pub(crate) struct Walk<'a, T> {
    pub tree: &'a Tree,
    pub pattern: Option<&'a Pattern>,
    /// Gets each regular file.
    pub look: &'a (dyn Fn(&dyn Folder, &Path, Status) -> Looked<T> + Sync),
    /// Once it says so of a failure, the folders that are left fail with `Interrupted`.
    pub gives_up: &'a (dyn Fn(&Error) -> bool + Sync),
}

impl<T: Send + Sync> Walk<'_, T> {
    /// Links to folders are not followed.
    pub fn run(&self) -> Walked<T> {
        let profile = self.tree.root.profile();
        let threads = if profile.is_metered {
            profile.connections
        } else {
            1
        };
        let found = Mutex::new(Walked {
            files: Vec::new(),
            left_out: Vec::new(),
            transactional: Vec::new(),
        });
        let has_given_up = AtomicBool::new(false);
        // In reverse order, so that the first comes off the end.
        let mut pending = vec![PathBuf::new()];
        while !pending.is_empty() {
            let mut batch = pending.split_off(pending.len().saturating_sub(BATCH));
            batch.reverse();
            if profile.is_metered && !has_given_up.load(Relaxed) {
                let families = Vec::from_iter(batch.chunk_by(|a, b| a.parent() == b.parent()));
                // The listings themselves meet any failure again.
                for_each_in_parallel(families.len(), threads, |at| {
                    drop(self.announce(families[at]))
                });
            }
            let below = Mutex::new(Vec::new());
            for_each_in_parallel(batch.len(), threads, |at| {
                let visited = match has_given_up.load(Relaxed) {
                    true => Err(Error::Interrupted),
                    false => self.visit(&batch[at], &found),
                };
                match visited {
                    Ok(folders) => below.lock().extend(folders),
                    Err(error) => {
                        has_given_up.fetch_or((self.gives_up)(&error), Relaxed);
                        found.lock().files.push((batch[at].clone(), Err(error)));
                    }
                }
            });
            let mut below = below.into_inner();
            below.sort_unstable_by(|a: &PathBuf, b| b.cmp(a));
            pending.append(&mut below);
        }
        let mut found = found.into_inner();
        found.files.sort_by(|a, b| a.0.cmp(&b.0));
        found.left_out.sort_by(|a, b| a.0.cmp(&b.0));
        found
    }

    fn may_take_below(&self, folder: &Path) -> bool {
        self.pattern.is_none_or(|all| all.may_take_below(folder))
    }

    fn takes_file(&self, path: &Path) -> bool {
        self.pattern.is_none_or(|all| all.takes_file(path))
    }

    /// Adds a folder's files to `found`, and returns its subfolders. Only the folder at hand is open,
    /// however deep the tree.
    fn visit(&self, path: &Path, found: &Mutex<Walked<T>>) -> Result<Vec<PathBuf>> {
        interrupt::check()?;
        let folder = self.tree.root.folder(path)?;
        let (targets, remarks) = if self.tree.is_table {
            let shown = self.tree.list(&*folder, &|_, _| {})?;
            (shown.names, shown.remarks)
        } else {
            let admitted = self.tree.admit(&*folder)?;
            let real = |(name, file_type)| (name, Target::Real(file_type));
            (
                admitted.entries.into_iter().map(real).collect(),
                admitted.remarks,
            )
        };
        let (mut folders, mut files, mut left_out) = (Vec::new(), Vec::new(), remarks.left_out);
        for (name, target) in &targets {
            let name = OsStr::from_bytes(match target {
                Target::View(_, source) => source,
                _ => name,
            });
            match target.file_type() {
                FileType::Directory => folders.push(path.join(name)),
                FileType::RegularFile => files.push(path.join(name)),
                // In a table, that is among the faults.
                FileType::Symlink => {}
                _ if self.tree.is_table => left_out.push((name.into(), Reason::NotAFile)),
                _ => {}
            }
        }
        folders.retain(|folder| self.may_take_below(folder));
        files.retain(|file| self.takes_file(file));
        let looked = ask_each(&*folder, &files, |file| {
            let status = folder.stat(file.file_name().unwrap_or_default())?;
            let look = |status| (self.look)(&*folder, file, status);
            status.filter(Status::is_file).map(look).transpose()
        })?;

        let mut found = found.lock();
        for (file, looked) in files.into_iter().zip(looked) {
            match looked {
                Some(Ok(made)) => found.files.push((file, Ok(made))),
                Some(Err(reason)) => found.left_out.push((file, reason)),
                None => {}
            }
        }
        let is_in_reach = |path: &Path| self.takes_file(path) || self.may_take_below(path);
        let left_out = left_out
            .into_iter()
            .map(|(name, why)| (path.join(name), why));
        (found.left_out).extend(left_out.filter(|(path, _)| is_in_reach(path)));
        let faults = remarks.faults.into_iter();
        let faults = faults.map(|(name, error)| (path.join(name), Err(error)));
        (found.files).extend(faults.filter(|(path, _)| is_in_reach(path)));
        (found.transactional).extend(remarks.has_writes.then(|| path.to_owned()));
        Ok(folders)
    }

    /// Lets a bucket fetch all that lies below some sibling folders in a few flat listings.
    fn announce(&self, siblings: &[PathBuf]) -> Result<()> {
        match siblings {
            [first, _, ..] if !self.rules_out_some_below(first)? => {
                let names = Vec::from_iter(siblings.iter().filter_map(|path| path.file_name()));
                let parent = self.tree.root.folder(first.parent().unwrap_or(first))?;
                parent.expect_walk(&names)
            }
            _ => Ok(()),
        }
    }

    /// Whether a flat listing would take in folders that a glob rules out. The first folder at each
    /// depth stands for the others.
    fn rules_out_some_below(&self, folder: &Path) -> Result<bool> {
        let selection = &self.tree.selection;
        let globs = selection.includes.iter().chain(&selection.excludes);
        let globs = Vec::from_iter(globs.chain(self.pattern.map(|pattern| &pattern.whole)));
        let mut next = (!globs.is_empty()).then(|| folder.to_owned());
        while let Some(path) = next.take() {
            let folder = self.tree.root.folder(&path)?;
            let entries = folder.list()?.into_iter();
            for entry in entries.filter(|entry| entry.file_type == FileType::Directory) {
                let (name, child) = (entry.name.to_string_lossy(), path.join(&*entry.name));
                // `hr=03` rules out other hours, though this day may have no other.
                let key = name.find('=').map(|at| &name[..=at]);
                let names_key = |key| {
                    let levels = globs.iter().flat_map(|glob| glob.glob().glob().split('/'));
                    let mut values = levels.filter_map(|level| level.strip_prefix(key));
                    values.any(|value| value != "*")
                };
                let reason =
                    self.tree
                        .reason_in_name(&*folder, name.as_bytes(), entry.file_type)?;
                if key.is_some_and(names_key)
                    || reason == Some(Reason::Excluded)
                    || !self.may_take_below(&child)
                {
                    return Ok(true);
                }
                next = next.or(reason.is_none().then_some(child));
            }
        }
        Ok(false)
    }
}
