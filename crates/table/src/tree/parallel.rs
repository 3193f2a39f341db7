//! Asking a folder about many of its files at once.

use std::sync::OnceLock;

use lzofs_storage::Folder;
use lzofs_threads::for_each_in_parallel;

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
    let answers: Vec<OnceLock<A>> = items.iter().map(|_| OnceLock::new()).collect();
    let failure = OnceLock::new();
    for_each_in_parallel(items.len(), threads, |at| {
        if failure.get().is_none() {
            match ask(&items[at]) {
                Ok(answer) => drop(answers[at].set(answer)),
                Err(error) => drop(failure.set(error)),
            }
        }
    });
    let answers = answers.into_iter().filter_map(OnceLock::into_inner);
    failure
        .into_inner()
        .map_or_else(|| Ok(answers.collect()), Err)
}
