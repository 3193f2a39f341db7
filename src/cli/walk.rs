//! Examining the `.lzo` files under some paths, several at a time.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use walkdir::WalkDir;

use super::failure::Failure;
use super::report::{self, Finding, Report};
use crate::vfs::is_source_name;

/// A file with its size, or a path that could not be looked at.
type Item = (PathBuf, Result<u64, String>);

/// A path that is given counts whatever its name. Below it, links to folders are not followed.
fn find(roots: &[PathBuf]) -> Vec<Item> {
    let size_of = |path: &Path| {
        path.metadata()
            .map(|meta| meta.len())
            .map_err(|e| e.to_string())
    };
    let walks = roots.iter().flat_map(|root| {
        let entries = WalkDir::new(root).sort_by_file_name().into_iter();
        entries.map(move |entry| (root, entry))
    });
    let items = walks.filter_map(|(root, entry)| match entry {
        Ok(entry) => {
            let path = entry.path();
            let is_wanted = match entry.depth() {
                0 => !path.is_dir(),
                _ => is_source_name(entry.file_name().as_bytes()) && path.is_file(),
            };
            is_wanted.then(|| (path.to_owned(), size_of(path)))
        }
        Err(error) => {
            let path = error.path().unwrap_or(root).to_owned();
            let cause = error
                .io_error()
                .map_or_else(|| error.to_string(), io::Error::to_string);
            Some((path, Err(cause)))
        }
    });
    items.collect()
}

/// Reports on every file in order. `examine` may advance the progress it is given, in compressed
/// bytes; `failed` describes a file that could not be examined.
pub fn examine_all(
    roots: &[PathBuf],
    threads: usize,
    as_json: bool,
    examine: impl Fn(&Path, &mut dyn FnMut(u64)) -> io::Result<Finding> + Sync,
    failed: impl Fn(String) -> Finding + Sync,
) -> Result<(), Failure> {
    let items = find(roots);
    let bar = report::progress(Some(items.iter().flat_map(|item| &item.1).sum()));
    let next_item = AtomicUsize::new(0);
    let output = Mutex::new((Report::new(as_json), 0, BTreeMap::new()));
    let work = || loop {
        let number = next_item.fetch_add(1, Ordering::Relaxed);
        let Some((path, size)) = items.get(number) else {
            return;
        };
        let finding = size.clone().and_then(|size| {
            with_share(&bar, size, |advance| examine(path, advance)).map_err(|e| e.to_string())
        });
        let (report, reported, waiting) = &mut *output.lock();
        waiting.insert(number, finding.unwrap_or_else(&failed));
        while let Some(finding) = waiting.remove(reported) {
            bar.suspend(|| report.add(&items[*reported].0, finding));
            *reported += 1;
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            // A thread that cannot start only leaves more work to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    drop(bar);
    output.into_inner().0.finish()
}

/// Moves the bar by exactly `share`, however far `work` gets.
fn with_share<T>(bar: &ProgressBar, share: u64, work: impl FnOnce(&mut dyn FnMut(u64)) -> T) -> T {
    let mut left = share;
    let result = work(&mut |bytes| {
        bar.inc(bytes.min(left));
        left = left.saturating_sub(bytes);
    });
    bar.inc(left);
    result
}
