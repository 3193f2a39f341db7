//! The answer to a read: slices of cached blocks, copied only when they must be let go.

use std::io::IoSlice;
use std::ops::Range;

use super::Decoded;

/// Well below the kernel's limit on the slices of one write.
const MAX_PINNED: usize = 64;

#[derive(Default)]
pub struct Pieces {
    /// Comes before all that is pinned.
    copied: Vec<u8>,
    pinned: Vec<(Decoded, Range<usize>)>,
}

impl From<Vec<u8>> for Pieces {
    fn from(copied: Vec<u8>) -> Self {
        Self {
            copied,
            pinned: Vec::new(),
        }
    }
}

impl Pieces {
    pub fn is_empty(&self) -> bool {
        self.copied.is_empty() && self.pinned.is_empty()
    }

    pub fn slices(&self) -> Vec<IoSlice<'_>> {
        let pinned = self
            .pinned
            .iter()
            .map(|(block, range)| &block[range.clone()]);
        let all = std::iter::once(&self.copied[..]).chain(pinned);
        all.filter(|s| !s.is_empty()).map(IoSlice::new).collect()
    }

    pub(super) fn push(&mut self, block: Decoded, range: Range<usize>) {
        if self.pinned.len() == MAX_PINNED {
            self.unpin();
        }
        self.pinned.push((block, range));
    }

    pub(super) fn unpin(&mut self) {
        for (block, range) in self.pinned.drain(..) {
            self.copied.extend_from_slice(&block[range]);
        }
    }
}
