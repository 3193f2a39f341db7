//! Reading one version of a file.
//!
//! A file that replaces this one gets new blocks, so reading by block ties a read to its version.
//! Only truncating and appending changes a block's bytes, and a DataNode serves such a block as if
//! nothing had happened. So the NameNode is asked about the file again as the reading goes on.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs_native::file::FileReader;
use lzofs_format::error::{Error, Result};

use super::cluster::Place;
use super::faults::{fault, request};
use super::items::still_holds;
use super::messages::{Entry, Located};
use super::open_block;
use crate::backend::{Attempt, Chunks, Fault, Item, Ranges};
use crate::retry::Meter;

/// Asking before every read would put hundreds of requests a second on a shared NameNode.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(250);

pub struct HdfsFile {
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
    pub fn new(place: Result<Place>, item: &Item) -> Self {
        Self {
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
        let entry = place.entry_with_blocks().await?;
        let entry = entry.filter(|entry| still_holds(entry, &self.item.tag));
        let summary = summary(&entry.ok_or(Error::Changed)?);
        if finished_length < self.item.size
            && open.as_ref().map(|open| open.offset) != Some(finished_length)
        {
            return Err(Fault::passing("the file's last blocks are not finished"));
        }
        Ok(Locations {
            finished,
            open,
            summary,
        })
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
        let border = locations.finished.file_length() as u64;
        let (start, end) = (range.start.min(border), range.end.min(border));
        let meter = Meter::current();
        meter.count_request();
        let finished = (start < end).then(|| {
            let chunks =
                (locations.finished).read_range_stream(start as usize, (end - start) as usize);
            chunks.map_err(fault)
        });
        let open = locations.open.clone().filter(|_| range.end > border);
        let open = open.map(|open| {
            let range = range.start.max(border) - border..range.end - border;
            stream::once(async move { open_block::read(&place.cluster, &open, range).await })
        });
        let (finished, open) = (stream::iter(finished), stream::iter(open));
        Ok(finished.flatten().chain(open.flatten()).boxed())
    }
}
