//! One version of one file: its block map, and what reading it has revealed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use lzofs_format::error::{Damage, Outcome, Tolerance};
use lzofs_format::{BlockMap, STANDARD_BLOCK};
use lzofs_storage::{Object, Status, Version};
use lzofs_threads::Budget;

use super::CacheId;
use super::latency::Latency;
use super::stream::Summary;
use crate::crc::Verdict;

const MAX_SUSPECTS: usize = 16;
const MAX_SUSPECT_BYTES: usize = 8 << 20;

pub struct Layout {
    /// For messages.
    pub path: PathBuf,
    pub status: Status,
    pub map: BlockMap,
    /// Of the `.crc` beside a file without checksums.
    pub crc: Option<Box<(Version, Verdict)>>,
    /// Differs between two scans that found different blocks, or another `.crc`.
    pub digest: u32,
    pub(super) id: CacheId,
    pub(super) latency: Latency,
    /// Memory that readers hold while they wait for the storage, which may hang.
    pub(super) unfinished_reads: OnceLock<Budget>,
    tolerance: Tolerance,
    storage_warnings: Box<[String]>,
    /// Blocks whose length is out of line. Each is decoded before anything after it is served.
    suspects: Vec<usize>,
    cleared_suspects: AtomicU32,
    first_wrong_length: AtomicUsize,
    outdated: AtomicBool,
}

impl Layout {
    pub fn new(
        path: PathBuf,
        file: &dyn Object,
        map: BlockMap,
        crc: Option<(Version, Verdict)>,
        tolerance: Tolerance,
    ) -> Self {
        let mut digest = DefaultHasher::new();
        (map.digest(), crc.as_ref().map(|crc| crc.0)).hash(&mut digest);
        Self {
            path,
            status: *file.status(),
            digest: digest.finish() as u32,
            crc: crc.map(Box::new),
            suspects: suspects(&map),
            map,
            id: CacheId::unique(),
            latency: Latency::new(file.profile().latency),
            unfinished_reads: OnceLock::new(),
            tolerance,
            storage_warnings: file.warnings().into(),
            cleared_suspects: AtomicU32::new(0),
            first_wrong_length: AtomicUsize::new(usize::MAX),
            outdated: AtomicBool::new(false),
        }
    }

    /// The damage that a reader meets after the last whole block, and the bytes it stands for.
    pub fn lost_tail(&self) -> Option<(&Damage, u32)> {
        self.map.ending.loss(self.tolerance)
    }

    /// What reading all of it as a stream would find, unless a block is corrupt.
    pub fn summary(&self) -> Summary {
        let crc = self.crc.as_ref().map(|crc| crc.1.clone());
        Summary {
            storage_warnings: self.storage_warnings.to_vec(),
            ..Summary::of(&self.map, crc.unwrap_or_default())
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.summary().warnings(self.tolerance)
    }

    /// Counts the lost tail, so that a reader who trusts the size still meets the error.
    pub fn size(&self) -> u64 {
        self.map.content_len + self.lost_tail().map_or(0, |(_, lost)| u64::from(lost))
    }

    /// The block that holds `position`; `None` past a clean end.
    pub fn block_at(&self, position: u64) -> Result<Option<usize>, Damage> {
        match (self.map.block_at(position), self.lost_tail()) {
            (None, Some((damage, _))) => Err(damage.clone()),
            (index, _) => Ok(index),
        }
    }

    /// Whether the file turned out to have been rewritten since the block map was built.
    pub fn is_outdated(&self) -> bool {
        self.outdated.load(Relaxed)
    }

    pub(super) fn mark_outdated(&self) {
        self.outdated.store(true, Relaxed);
    }

    pub(super) fn mark_wrong_length(&self, index: usize) {
        self.first_wrong_length.fetch_min(index, Relaxed);
    }

    /// Fails for a block with a wrong length and for all later ones, which it misplaces.
    pub(super) fn check_placement(&self, index: usize) -> Result<(), Damage> {
        let culprit = self.first_wrong_length.load(Relaxed);
        if index < culprit {
            return Ok(());
        }
        let cause = "the block's length is wrong, which misplaces all later blocks";
        let offset = self.map.block(culprit).offset;
        Err(Damage::new(Outcome::Corrupt, offset, cause))
    }

    pub(super) fn open_suspect_before(&self, index: usize) -> Option<usize> {
        let cleared = self.cleared_suspects.load(Acquire);
        let next = self.suspects.get(cleared.trailing_ones() as usize);
        next.copied().filter(|&suspect| suspect < index)
    }

    /// Notes that a block has been decoded, whatever came of it.
    pub(super) fn clear_suspect(&self, index: usize) {
        if let Ok(position) = self.suspects.binary_search(&index) {
            self.cleared_suspects.fetch_or(1 << position, Release);
        }
    }

    /// Whether a block's payload has the length of its neighbours' content, and its own content
    /// does not. A stored block with a wrong length looks like that.
    pub(super) fn seems_stored(&self, index: usize) -> bool {
        let payload_len = self.map.block(index).frame.payload_len;
        has_odd_length(&self.map, index) && is_usual_length(&self.map, index, payload_len)
    }
}

/// Whether a block has a length that its writer is unlikely to have chosen.
pub(super) fn has_odd_length(map: &BlockMap, index: usize) -> bool {
    !is_usual_length(map, index, map.block(index).frame.decoded_len)
}

fn is_usual_length(map: &BlockMap, index: usize, len: usize) -> bool {
    let len_of =
        |index: usize| (index < map.block_count()).then(|| map.block(index).frame.decoded_len);
    let usual = [
        Some(STANDARD_BLOCK),
        len_of(index.wrapping_sub(1)),
        len_of(index + 1),
    ];
    usual.contains(&Some(len))
}

/// Empty for a writer of uneven blocks, where a length says nothing.
fn suspects(map: &BlockMap) -> Vec<usize> {
    let before_last = 0..map.block_count().saturating_sub(1);
    let odd = before_last.filter(|&index| has_odd_length(map, index));
    let odd: Vec<usize> = odd.take(MAX_SUSPECTS + 1).collect();
    let cost: usize = odd.iter().map(|&i| map.block(i).frame.payload_len).sum();
    match odd.len() <= MAX_SUSPECTS && cost <= MAX_SUSPECT_BYTES {
        true => odd,
        false => Vec::new(),
    }
}
