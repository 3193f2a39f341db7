//! What the NameNode's entry says about a file's length, version and readers.

use std::num::NonZeroU64;
use std::time::Duration;

use lzofs_storage::Mark;
use tokio::time::{Instant, sleep};

use super::cluster::Place;
use super::messages::{Block, Entry, Located};
use super::open_block;
use crate::backend::{Attempt, Item, READ, Remedy, SEARCH};
use crate::retry::Meter;

/// With one last attempt, this stays within the 60 seconds for which any read is retried.
pub const DATA_NODE_PATIENCE: Duration = Duration::from_secs(45);
const PAUSE: Duration = Duration::from_millis(500);

/// Asks DataNodes only if the file is still being written, and tries again until the `deadline`.
/// Their silence then fails this one file, and not the listing that it is in.
pub async fn item_of(place: &Place, entry: &Entry, deadline: Instant) -> Item {
    let public_rights = public_rights(entry);
    if entry.is_folder() {
        return Item {
            public_rights,
            ..Item::folder()
        };
    }
    let blocks = entry.blocks.as_ref();
    let (size, failure) = match blocks.and_then(|blocks| blocks.open()) {
        None => (entry.length, None),
        Some(open) => match visible_length_by(deadline, place, open).await {
            Ok(length) => (open.offset.saturating_add(length), None),
            Err(fault) => {
                let what = "the file is still being written, and its length is unknown";
                let most = open.offset.saturating_add(entry.block_size);
                (most, Some(fault.error.about(what)))
            }
        },
    };
    let millis = entry.modified_millis;
    let modified = ((millis / 1000) as i64, (millis % 1000) as u32 * 1_000_000);
    let last = blocks.and_then(|blocks| Some(&blocks.last.as_ref()?.block));
    let last_block = last.map_or((0, 0), |block| (block.id, block.generation));
    let id = NonZeroU64::new(entry.file_id);
    let mark = id.map(|id| Mark::of_file(id, last_block, size, modified));
    Item {
        tag: tag(entry, last).into(),
        public_rights,
        failure,
        ..Item::file(size, modified, mark.unwrap_or_else(Mark::unique))
    }
}

async fn visible_length_by(deadline: Instant, place: &Place, open: &Located) -> Attempt<u64> {
    loop {
        match open_block::visible_length(place, open).await {
            Err(fault) if fault.remedy == Remedy::Waiting && Instant::now() < deadline => {
                tracing::debug!("trying again: {fault}");
                sleep(PAUSE).await;
                Meter::current().note_progress();
            }
            length => return length,
        }
    }
}

/// What has become of the block that was the last of some version of a file.
#[derive(PartialEq, Eq)]
pub enum LastBlock {
    /// So that version's bytes are still the start of the file.
    Untouched,
    /// It has a new generation, which an append gives it, and so does a truncation.
    Reopened,
    Gone,
}

pub fn last_block_of(item_tag: &str, now: &Entry) -> LastBlock {
    let blocks = now.blocks.iter();
    let blocks = blocks.flat_map(|blocks| blocks.last.iter().chain(&blocks.all));
    let mut blocks = blocks.map(|located| &located.block);
    let mut candidates = blocks.clone().map(Some).chain([None]);
    if candidates.any(|block| tag(now, block) == item_tag) {
        LastBlock::Untouched
    } else if blocks.any(|block| item_tag.starts_with(&format!("{} {} ", now.file_id, block.id))) {
        LastBlock::Reopened
    } else {
        LastBlock::Gone
    }
}

fn tag(entry: &Entry, last: Option<&Block>) -> String {
    match last {
        Some(block) => format!("{} {} {}", entry.file_id, block.id, block.generation),
        None => format!(
            "{} {} {}",
            entry.file_id, entry.length, entry.modified_millis
        ),
    }
}

/// Local users are not matched with HDFS's, so any of them may be the owner, in the group, or one
/// whom an ACL shuts out.
fn public_rights(entry: &Entry) -> u32 {
    let mode = entry.permission.mode;
    match entry.has_acl() {
        true => 0,
        false => mode >> 6 & mode >> 3 & mode & (READ | SEARCH),
    }
}
