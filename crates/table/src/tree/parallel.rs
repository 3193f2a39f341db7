//! Asking a folder about many of its files at once.

use std::sync::OnceLock;

use lzofs_storage::Folder;
use lzofs_threads::map_in_parallel;

/// A thread pays off only for this many local files.
const FILES_PER_THREAD: usize = 512;

/// Asks `folder` about each item, as many at once as its storage is good for.
pub(super) fn ask_each<T: Sync, A: Send + Sync, E: Send + Sync>(
    folder: &dyn Folder,
    items: &[T],
    ask: impl Fn(&T) -> Result<A, E> + Sync,
) -> Result<Vec<A>, E> {
    let threads = match folder.profile() {
        profile if profile.is_metered => profile.connections.min(items.len().div_ceil(4)),
        _ if items.len() < 2 * FILES_PER_THREAD => 1,
        _ => lzofs_threads::cores().min(items.len() / FILES_PER_THREAD),
    };
    let failure = OnceLock::new();
    let answers = map_in_parallel(items, threads, |item| {
        let answer = failure.get().is_none().then(|| ask(item))?;
        answer.map_err(|error| failure.set(error)).ok()
    });
    let answers = answers.into_iter().flatten().collect();
    failure.into_inner().map_or(Ok(answers), Err)
}
