//! The LZO1X compressors. Each finds matches in its own way, and `writer.rs` encodes them.

mod best;
mod greedy;
mod instruction;
#[cfg(test)]
mod tests;
mod writer;

use std::hint::select_unpredictable as pick;

use best::Best;
use greedy::Greedy;
use writer::Writer;

/// How hard a [`Compressor`] looks for matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Stands in for `lzop -1` to `-6`.
    Fast,
    /// Stands in for `lzop -7` to `-9`. Any other level counts as the nearest of those.
    Best(u8),
}

/// Turns blocks into LZO1X streams, reusing its memory from one to the next.
pub struct Compressor {
    search: Search,
    stream: Vec<u8>,
}

enum Search {
    Greedy(Greedy),
    Best(Best),
}

impl Compressor {
    pub fn new(effort: Effort) -> Self {
        let search = match effort {
            Effort::Fast => Search::Greedy(Greedy::new()),
            Effort::Best(level) => Search::Best(Best::new(level)),
        };
        Self {
            search,
            stream: Vec::new(),
        }
    }

    /// The stream for `input`, which may be the longer of the two. Earlier calls do not affect it.
    pub fn compress(&mut self, input: &[u8]) -> &[u8] {
        let mut writer = Writer::new(input, &mut self.stream);
        match &mut self.search {
            Search::Greedy(greedy) => greedy.compress(input, &mut writer),
            Search::Best(best) => best.compress(input, &mut writer),
        }
        writer.finish()
    }
}

/// How many bytes [`first_difference`] compares.
const CHUNK: usize = 16;

/// How many bytes `a` and `b` start with in common.
#[inline(always)]
fn common_len(a: &[u8], b: &[u8]) -> usize {
    let mut len = 0;
    for (a, b) in std::iter::zip(a.as_chunks().0, b.as_chunks().0) {
        if let Some(common) = first_difference(a, b) {
            return len + common;
        }
        len += CHUNK;
    }
    let rest = std::iter::zip(&a[len..], &b[len..]);
    len + rest.take_while(|(a, b)| a == b).count()
}

#[inline(always)]
fn first_difference(a: &[u8; CHUNK], b: &[u8; CHUNK]) -> Option<usize> {
    let differing =
        |at| u64::from_le_bytes(*bytes_at(a, at)) ^ u64::from_le_bytes(*bytes_at(b, at));
    let low = differing(0);
    let (bits, skipped) = pick(low == 0, (differing(8), 8), (low, 0));
    (bits != 0).then(|| skipped + bits.trailing_zeros() as usize / 8)
}

/// The `N` bytes of `bytes` from `start` on.
#[inline(always)]
fn bytes_at<const N: usize>(bytes: &[u8], start: usize) -> &[u8; N] {
    let array = bytes[start..start + N].try_into();
    array.expect("the range has `N` bytes")
}

/// A slot in a table of `1 << bits`.
#[inline(always)]
fn hash(word: u32, bits: u32) -> usize {
    const GOLDEN_RATIO: u32 = 0x9e37_79b1;
    (word.wrapping_mul(GOLDEN_RATIO) >> (32 - bits)) as usize
}
