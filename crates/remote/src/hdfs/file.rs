//! Reading one version of a file.
//!
//! A file that replaces this one gets new blocks, so reading by block ties a read to its version.
//! Only truncating and appending changes a block's bytes, and a DataNode serves such a block as if
//! nothing had happened. So the NameNode is asked about the file again as the reading goes on.
//!
//! The NameNode does not tell an append from a truncation and then an append. The version's last
//! bytes do, since a truncation takes those first. So their checksum is kept from the first read on.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs_native::file::FileReader;
use lru::LruCache;
use lzofs_format::error::{Error, Result};
use lzofs_threads::sync::Mutex;

use super::cluster::Place;
use super::faults::{fault, request};
use super::items::{LastBlock, last_block_of};
use super::messages::{Entry, Located};
use super::open_block;
use crate::backend::{Attempt, Chunks, Fault, Item, Ranges};
use crate::retry::Meter;

/// Asking before every read would put hundreds of requests a second on a shared NameNode.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(250);

const TAIL: u64 = 4096;
/// A first read of up to this much that reaches the end saves the request for the tail.
const SMALL_READ: u64 = 1 << 20;
const REMEMBERED_TAILS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// By the tag and the size of a version, the checksum of its last bytes.
pub struct Tails(Mutex<LruCache<(Box<str>, u64), u32>>);

impl Default for Tails {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(REMEMBERED_TAILS)))
    }
}

pub struct HdfsFile {
    tails: Arc<Tails>,
    /// Its own copy, since `tails` may forget.
    tail: OnceLock<u32>,
    place: Result<Place>,
    item: Item,
    /// With the time when it was last known to hold.
    located: tokio::sync::Mutex<Option<(Locations, Instant)>>,
}

struct Locations {
    finished: FileReader,
    /// The block after those, if the version reaches into it.
    open: Option<Arc<Located>>,
    summary: Summary,
}

/// Any truncation, append or replacement changes it.
type Summary = (u64, u64, u64);

fn summary(entry: &Entry) -> Summary {
    (entry.file_id, entry.length, entry.modified_millis)
}

impl HdfsFile {
    pub fn new(place: Result<Place>, item: &Item, tails: &Arc<Tails>) -> Self {
        let known = tails.0.lock().get(&(item.tag.clone(), item.size)).copied();
        Self {
            tails: Arc::clone(tails),
            tail: known.map_or_else(OnceLock::new, OnceLock::from),
            place,
            item: item.clone(),
            located: tokio::sync::Mutex::default(),
        }
    }

    async fn locate(&self, place: &Place) -> Attempt<Locations> {
        let finished = request(place.cluster.reading_client()?.read(&place.path)).await?;
        let finished_length = finished.file_length() as u64;
        let open = match finished_length < self.item.size {
            true => place.last_block().await?.last.map(Arc::new),
            false => None,
        };
        // Asked last, so that it vouches for the answers above.
        let entry = place.entry_with_blocks().await?.ok_or(Error::Changed)?;
        let is_reopened = match last_block_of(&self.item.tag, &entry) {
            LastBlock::Untouched => false,
            LastBlock::Reopened if self.may_have_grown(place, &entry).await? => true,
            LastBlock::Reopened | LastBlock::Gone => return Err(Error::Changed.into()),
        };
        if finished_length < self.item.size
            && open.as_ref().map(|open| open.offset) != Some(finished_length)
        {
            return Err(Fault::passing("the file's last blocks are not finished"));
        }
        let locations = Locations {
            finished,
            open,
            summary: summary(&entry),
        };
        if is_reopened {
            self.read_to_the_end(place, &locations, u64::MAX).await?;
        }
        Ok(locations)
    }

    /// Whether a file whose last block was reopened is long enough for that to have been an append.
    async fn may_have_grown(&self, place: &Place, entry: &Entry) -> Attempt<bool> {
        let size = self.item.size;
        Ok(
            match entry.blocks.as_ref().and_then(|blocks| blocks.open()) {
                Some(open) if open.offset < size => {
                    open.offset + open_block::visible_length(place, open).await? >= size
                }
                Some(_) => true,
                // Only the tail tells an append of nothing from a rewrite of as many bytes.
                None => entry.length > size || entry.length == size && self.tail.get().is_some(),
            },
        )
    }

    /// Reads from `start` or from the tail, whichever comes first. Fails unless the tail is the
    /// same as ever.
    async fn read_to_the_end(&self, place: &Place, at: &Locations, start: u64) -> Attempt<Bytes> {
        let (size, tail_len) = (self.item.size, self.item.size.min(TAIL));
        let chunks = at.read(place.clone(), start.min(size - tail_len)..size);
        let bytes = chunks.try_collect::<Vec<_>>().await?.concat();
        if (bytes.len() as u64) < tail_len.max(size.saturating_sub(start)) {
            return Err(Fault::passing("the DataNode's reply was cut short"));
        }
        let sum = crc32fast::hash(&bytes[bytes.len() - tail_len as usize..]);
        if *self.tail.get_or_init(|| sum) != sum {
            return Err(Error::Changed.into());
        }
        self.tails.0.lock().put((self.item.tag.clone(), size), sum);
        Ok(bytes.into())
    }
}

#[async_trait]
impl Ranges for HdfsFile {
    async fn read(&self, range: Range<u64>, is_retry: bool) -> Attempt<Chunks> {
        let place = self.place.clone()?;
        let mut located = self.located.lock().await;
        let mut kept = located.take();
        if is_retry
            || kept
                .as_ref()
                .is_some_and(|(_, at)| at.elapsed() > ASK_AGAIN_AFTER)
        {
            let now = summary(&place.entry().await?);
            let unchanged = kept.filter(|(locations, _)| !is_retry && locations.summary == now);
            kept = unchanged.map(|(locations, _)| (locations, Instant::now()));
        }
        let (locations, _) = match kept {
            Some(kept) => located.insert(kept),
            None => located.insert((self.locate(&place).await?, Instant::now())),
        };
        if self.tail.get().is_none() {
            let is_enough = range.end == self.item.size && range.end - range.start <= SMALL_READ;
            let start = if is_enough { range.start } else { u64::MAX };
            let bytes = self.read_to_the_end(&place, locations, start).await?;
            if is_enough {
                let wanted = bytes.slice(bytes.len() - (range.end - range.start) as usize..);
                return Ok(stream::iter([Ok(wanted)]).boxed());
            }
        }
        Ok(locations.read(place, range))
    }
}

impl Locations {
    fn read(&self, place: Place, range: Range<u64>) -> Chunks {
        let border = self.finished.file_length() as u64;
        let (start, end) = (range.start.min(border), range.end.min(border));
        let meter = Meter::current();
        meter.count_request();
        let finished = (start < end).then(|| {
            let chunks = self
                .finished
                .read_range_stream(start as usize, (end - start) as usize);
            chunks.map_err(fault)
        });
        let open = self.open.clone().filter(|_| range.end > border);
        let open = open.map(|open| {
            let range = range.start.max(border) - border..range.end - border;
            stream::once(async move { open_block::read(&place.cluster, &open, range).await })
        });
        let (finished, open) = (stream::iter(finished), stream::iter(open));
        finished.flatten().chain(open.flatten()).boxed()
    }
}
