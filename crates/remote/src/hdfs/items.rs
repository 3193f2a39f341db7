//! What the NameNode's entry says about a file's length, version and readers.

use std::num::NonZeroU64;

use lzofs_storage::Mark;

use super::cluster::Place;
use super::messages::{Block, Entry};
use super::open_block;
use crate::backend::{Item, READ, SEARCH};

/// Asks DataNodes only if the file is still being written.
pub async fn item_of(place: &Place, entry: &Entry) -> Item {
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
        Some(open) => match open_block::visible_length(place, open).await {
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

/// Whether the bytes of the item with this tag are still the start of the file. They are while it
/// has the block that was its last: a truncation removes that block or gives it a new generation.
pub fn still_holds(entry: &Entry, item_tag: &str) -> bool {
    let blocks = entry.blocks.iter();
    let blocks = blocks.flat_map(|blocks| blocks.last.iter().chain(&blocks.all));
    let mut candidates = blocks.map(|located| Some(&located.block)).chain([None]);
    candidates.any(|block| tag(entry, block) == item_tag)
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
