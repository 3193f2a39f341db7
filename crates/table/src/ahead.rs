//! Opening later files while earlier ones are read, since each remote open waits for a reply.

use std::collections::VecDeque;
use std::sync::Arc;

use lzofs_core::client::{Client, Source};
use lzofs_format::error::Result;
use lzofs_threads::interrupt;

/// Each takes up to 1 MiB of the cache, which has at least 64.
const MAX_FILES_AHEAD: usize = 32;

/// Each of `files` in turn, with what `open` has made of it on another thread.
pub fn open_ahead<T: Clone + Send + 'static, I: Iterator<Item = T>>(
    client: &Arc<Client>,
    mut files: I,
    open: fn(&T, &Client) -> Result<Source>,
) -> impl Iterator<Item = (T, Result<Source>)> + use<T, I> {
    let (client, mut opening, mut ahead) = (Arc::clone(client), VecDeque::new(), 1);
    std::iter::from_fn(move || {
        opening.extend(files.by_ref().take(ahead - opening.len()).map(|file| {
            let (own_file, own_client) = (file.clone(), Arc::clone(&client));
            (
                file,
                client.awaited.start(move || open(&own_file, &own_client)),
            )
        }));
        // A reader that leaves after a few rows has cost only a few files.
        ahead = MAX_FILES_AHEAD.min(2 * ahead);
        let (file, source) = opening.pop_front()?;
        Some((file, interrupt::receive(&source).flatten()))
    })
}
