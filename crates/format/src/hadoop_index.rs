//! hadoop-lzo's `.lzo.index`: the offset of each block of the first member, and nothing else.

use std::ffi::{OsStr, OsString};
use std::ops::Range;

use super::BlockMap;
use crate::Container;
use crate::error::{Damage, Tolerance};

const ENTRY_LEN: u64 = 8;

/// Why a file may not get a real index.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error(transparent)]
    Damaged(Damage),
    #[error("it has {0} members, and Hadoop would read only the first")]
    SeveralMembers(usize),
    #[error("it holds LzoCodec framing, for which Hadoop has no index")]
    NotLzop,
}

/// Whether an index may be put beside a file with this content. No other module decides that.
pub fn check_indexable(map: &BlockMap, tolerance: impl Into<Tolerance>) -> Result<(), Obstacle> {
    match (map.ending.loss(tolerance), map.member_count()) {
        (Some((damage, _)), _) => Err(Obstacle::Damaged(damage.clone())),
        _ if map.container() == Some(Container::Hadoop) => Err(Obstacle::NotLzop),
        (None, 0 | 1) => Ok(()),
        (None, members) => Err(Obstacle::SeveralMembers(members)),
    }
}

pub fn encoded_len(map: &BlockMap) -> u64 {
    match map.container() {
        Some(Container::Lzop) => map.first_member_blocks() as u64 * ENTRY_LEN,
        _ => 0,
    }
}

pub fn encode_offsets(offsets: impl Iterator<Item = u64>) -> impl Iterator<Item = u8> {
    offsets.flat_map(u64::to_be_bytes)
}

pub fn encode(map: &BlockMap) -> Vec<u8> {
    encode_range(map, 0..u64::MAX)
}

/// The bytes of the index that lie in `range`.
pub fn encode_range(map: &BlockMap, range: Range<u64>) -> Vec<u8> {
    let end = range.end.min(encoded_len(map));
    let start = range.start.min(end);
    let entries = &map.entries[(start / ENTRY_LEN) as usize..end.div_ceil(ENTRY_LEN) as usize];
    encode_offsets(entries.iter().map(|entry| entry.offset))
        .skip((start % ENTRY_LEN) as usize)
        .take((end - start) as usize)
        .collect()
}

pub fn index_name(source_name: &OsStr) -> OsString {
    [source_name, ".index".as_ref()].into_iter().collect()
}
