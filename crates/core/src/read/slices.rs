//! The answer to a read: slices of cached blocks, copied only when they must be let go.

use std::io::IoSlice;
use std::ops::{Deref, Range};

use lzofs_format::AlignedBytes;

use super::Decoded;

/// Well below the kernel's limit on the slices of one write.
const MAX_PINNED: usize = 64;

/// Some bytes of a decoded block, whose memory it holds.
#[derive(Clone)]
pub struct Slice {
    pub block: Decoded,
    pub range: Range<usize>,
}

impl Slice {
    pub fn whole(block: Decoded) -> Self {
        let range = 0..block.len();
        Self { block, range }
    }
}

impl Deref for Slice {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.block[self.range.clone()]
    }
}

#[derive(Default)]
pub struct Slices {
    /// Read from a file that needs no decoding. Comes first.
    stored: AlignedBytes,
    /// Comes before all that is pinned.
    copied: Vec<u8>,
    pinned: Vec<Slice>,
}

impl From<Vec<u8>> for Slices {
    fn from(copied: Vec<u8>) -> Self {
        Self {
            copied,
            ..Self::default()
        }
    }
}

impl From<AlignedBytes> for Slices {
    fn from(stored: AlignedBytes) -> Self {
        Self {
            stored,
            ..Self::default()
        }
    }
}

impl Slices {
    pub fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.copied.is_empty() && self.pinned.is_empty()
    }

    pub fn slices(&self) -> Vec<IoSlice<'_>> {
        let pinned = self.pinned.iter().map(Slice::deref);
        let all = [&self.stored[..], &self.copied].into_iter().chain(pinned);
        all.filter(|s| !s.is_empty()).map(IoSlice::new).collect()
    }

    pub(super) fn push(&mut self, block: Decoded, range: Range<usize>) {
        if self.pinned.len() == MAX_PINNED {
            self.unpin();
        }
        self.pinned.push(Slice { block, range });
    }

    pub(super) fn unpin(&mut self) {
        for slice in self.pinned.drain(..) {
            self.copied.extend_from_slice(&slice);
        }
    }
}
