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

use crate::backend::{Attempt, Backend, Item, Multipart, Page, Ranges};
use crate::keys::absent;
use cluster::Place;
use draft::Draft;
use faults::request;
use file::HdfsFile;
use items::item_of;
use mounts::Mounts;

/// How many files of a listing are measured at once, if they are still being written.
const MEASURED_AT_ONCE: usize = 16;

struct Hdfs(Mounts);

pub async fn connect(url: &Url) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Hdfs(Mounts::of(url).await?)))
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
    let items = stream::iter(listing.entries).map(|entry| async move {
        let item = item_of(&folder.join(&entry.name()), &entry).await;
        let slash = if item.is_folder { "/" } else { "" };
        (format!("{prefix}{}{slash}", entry.name()), item)
    });
    let items = items.buffered(MEASURED_AT_ONCE).collect().await;
    Ok(Page { items, next })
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
        let key = prefix.trim_end_matches('/');
        let links = self.0.names_below(key);
        let listed = async { list_page(&self.0.place(key)?, prefix, page, most).await };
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
        if !self.0.names_below(key).is_empty() {
            return Ok(Item::folder());
        }
        let place = self.0.place(key)?;
        let mut entry = place.entry().await?;
        if !entry.is_folder() {
            entry = place.entry_with_blocks().await?.ok_or_else(absent)?;
        }
        Ok(item_of(&place, &entry).await)
    }

    fn open(self: Arc<Self>, key: &str, item: &Item) -> Box<dyn Ranges> {
        Box::new(HdfsFile::new(self.0.place(key), item))
    }

    async fn begin(self: Arc<Self>, key: &str) -> Attempt<Arc<dyn Multipart>> {
        Ok(Arc::new(Draft::create(self.0.place(key)?).await?))
    }

    async fn remove(&self, key: &str) -> Attempt<()> {
        let place = self.0.place(key)?;
        place.entry().await?;
        let client = place.cluster.writing_client()?;
        request(client.delete(&place.path, false)).await.map(drop)
    }
}
