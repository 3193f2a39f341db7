//! HDFS, over its own protocol.
//!
//! `hdfs-native` reads finished blocks and writes files. It hides three things without which bytes
//! would be wrong or missing: a file's id, whether a file is still being written, and the block
//! that is being written. So this module asks the NameNode about files by itself ([`cluster`]), and
//! reads that one block by itself ([`open_block`]).

mod channel;
mod cluster;
mod draft;
mod faults;
mod file;
mod items;
mod messages;
mod mounts;
mod open_block;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use lzofs_format::error::{Error, Result};
use lzofs_storage::Url;
use tokio::time::Instant;

use crate::backend::{Attempt, Backend, Item, Multipart, Page, Ranges};
use crate::keys::absent;
use cluster::Place;
use draft::Draft;
use faults::request;
use file::{HdfsFile, Tails};
use items::{DATA_NODE_PATIENCE, item_of};
use messages::Entry;
use mounts::Mounts;

/// How many files of a listing are measured at once, if they are still being written.
const MEASURED_AT_ONCE: usize = 16;

struct Hdfs {
    mounts: Mounts,
    tails: Arc<Tails>,
}

pub async fn connect(url: &Url) -> Result<Arc<dyn Backend>> {
    let (mounts, tails) = (Mounts::of(url).await?, Arc::default());
    Ok(Arc::new(Hdfs { mounts, tails }))
}

async fn list_page(
    folder: &Place,
    prefix: &str,
    after: Option<&str>,
    most: Option<usize>,
) -> Attempt<Page> {
    let mut listing = folder.listing(after.unwrap_or_default()).await?;
    listing.entries.truncate(most.unwrap_or(usize::MAX));
    let last = listing.entries.last().filter(|_| listing.remaining > 0);
    let next = last.map(|entry| entry.name().into_owned());
    let items = items_of(folder, prefix, listing.entries).await;
    Ok(Page { items, next })
}

/// The names that start with `stem` and a dot. A listing is in order, and can start after any name.
async fn list_alike(folder: &Place, prefix: &str, stem: &str) -> Attempt<Page> {
    let (start, just_before) = (format!("{stem}."), format!("{stem}-\x7f"));
    let is_alike = |entry: &Entry| entry.name().starts_with(&start);
    if !(folder.page(&just_before, false).await?.entries.iter()).any(is_alike) {
        return Ok(Page::default());
    }
    let mut listing = folder.listing(&just_before).await?;
    if listing.remaining > 0 && listing.entries.last().is_none_or(is_alike) {
        return Ok(too_many());
    }
    listing.entries.retain(is_alike);
    let items = items_of(folder, prefix, listing.entries).await;
    Ok(Page { items, next: None })
}

/// Leaves the caller to ask for each name by itself.
fn too_many() -> Page {
    Page {
        items: Vec::new(),
        next: Some(String::new()),
    }
}

async fn items_of(folder: &Place, prefix: &str, entries: Vec<Entry>) -> Vec<(String, Item)> {
    let deadline = Instant::now() + DATA_NODE_PATIENCE;
    let items = stream::iter(entries).map(|entry| async move {
        let item = item_of(&folder.join(&entry.name()), &entry, deadline).await;
        let slash = if item.is_folder { "/" } else { "" };
        (format!("{prefix}{}{slash}", entry.name()), item)
    });
    items.buffered(MEASURED_AT_ONCE).collect().await
}

#[async_trait]
impl Backend for Hdfs {
    fn is_flat(&self) -> bool {
        false
    }

    fn has_permissions(&self) -> bool {
        true
    }

    async fn list(&self, prefix: &str, page: Option<&str>, most: Option<usize>) -> Attempt<Page> {
        if let Some(stem) = prefix.strip_suffix('.') {
            let (prefix, stem) = stem.split_at(stem.rfind('/').map_or(0, |slash| slash + 1));
            let key = prefix.trim_end_matches('/');
            return match self.mounts.names_below(key).is_empty() {
                true => list_alike(&self.mounts.place(key)?, prefix, stem).await,
                false => Ok(too_many()),
            };
        }
        let key = prefix.trim_end_matches('/');
        let links = self.mounts.names_below(key);
        let listed = async { list_page(&self.mounts.place(key)?, prefix, page, most).await };
        let mut listed = match listed.await {
            Err(fault) if !links.is_empty() && matches!(fault.error, Error::Absent(_)) => {
                Page::default()
            }
            listed => listed?,
        };
        let is_link = |key: &str| links.contains(key[prefix.len()..].trim_end_matches('/'));
        listed.items.retain(|(key, _)| !is_link(key));
        for name in links.iter().filter(|_| page.is_none()) {
            let key = format!("{prefix}{name}");
            match self.head(&key).await {
                Ok(item) if item.is_folder => listed.items.push((key + "/", item)),
                Ok(item) => listed.items.push((key, item)),
                Err(fault) if matches!(fault.error, Error::Absent(_)) => {}
                // Whoever enters it gets the error.
                Err(_) => listed.items.push((key + "/", Item::folder())),
            }
        }
        Ok(listed)
    }

    async fn head(&self, key: &str) -> Attempt<Item> {
        if !self.mounts.names_below(key).is_empty() {
            return Ok(Item::folder());
        }
        let place = self.mounts.place(key)?;
        let mut entry = place.entry().await?;
        if !entry.is_folder() {
            entry = place.entry_with_blocks().await?.ok_or_else(absent)?;
        }
        Ok(item_of(&place, &entry, Instant::now() + DATA_NODE_PATIENCE).await)
    }

    fn open(self: Arc<Self>, key: &str, item: &Item) -> Box<dyn Ranges> {
        Box::new(HdfsFile::new(self.mounts.place(key), item, &self.tails))
    }

    async fn begin(self: Arc<Self>, key: &str) -> Attempt<Arc<dyn Multipart>> {
        Ok(Arc::new(Draft::create(self.mounts.place(key)?).await?))
    }

    async fn remove(&self, key: &str) -> Attempt<()> {
        let place = self.mounts.place(key)?;
        place.entry().await?;
        let client = place.cluster.writing_client()?;
        request(client.delete(&place.path, false)).await.map(drop)
    }
}
