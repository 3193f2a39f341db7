//! The fast compressor: one guess for each position, and the first match is taken.
//!
//! Whether a guess is right cannot be predicted, so the search does not branch on it. That makes
//! each probe wait for the one before, and probes in other segments of the input fill the wait.

use std::hint::select_unpredictable as pick;
use std::iter::zip;

use bytemuck::Zeroable;

use super::compare::{CHUNK, bytes_at, common_len, first_difference, hash};
use super::instruction::MAX_DISTANCE;
use super::writer::{Matches, Writer};
use crate::lzo1x::cpu::with_avx2;

/// No match within a segment can be too far away.
const MAX_SEGMENT: usize = MAX_DISTANCE + 1;
const SEGMENTS_AT_ONCE: usize = 3;

const HASH_BITS: u32 = 13;
const MIN_LEN: usize = 4;
const MAX_MATCHES: usize = (MAX_SEGMENT / MIN_LEN).next_power_of_two();

/// How many positions in a row one probe looks at.
const GUESSES: usize = 3;

/// A probe reads no further than this.
const PROBE_REACH: usize = GUESSES + CHUNK;

/// How many probes share one stride.
const ROUND: usize = 16;

/// After each this many literals in a row, probes are one byte further apart.
const PATIENCE: usize = 16;

pub struct Greedy(Box<[Segment; SEGMENTS_AT_ONCE]>);

/// A piece of the input that is searched by itself.
#[derive(Zeroable)]
struct Segment {
    /// A copy. At this size no 16-bit position needs a bounds check.
    bytes: [u8; (1 << 16) + PROBE_REACH],
    len: usize,
    /// Probes start below this.
    limit: u16,
    /// How far the search moves on from the last position of a probe that finds nothing.
    stride: usize,
    /// For each hash of four bytes, the last position probed that had it.
    last_seen: [u16; 1 << HASH_BITS],
    matches: Matches<MAX_MATCHES>,
}

/// How far the search of a segment has come. Apart from it, so that it can live in registers.
#[derive(Clone, Copy)]
struct Cursor {
    position: usize,
    matches: usize,
}

impl Greedy {
    pub fn new() -> Self {
        // Too large to pass through the stack of a small thread.
        Self(bytemuck::zeroed_box())
    }

    pub fn compress(&mut self, input: &[u8], writer: &mut Writer<'_, '_>) {
        let segment_count = input.len().div_ceil(MAX_SEGMENT).max(1);
        let segment_len = input.len().div_ceil(segment_count).max(1);
        let mut offset = 0;
        for group in input.chunks(segment_len * SEGMENTS_AT_ONCE) {
            let mut pieces = group.chunks(segment_len);
            for segment in self.0.iter_mut() {
                segment.load(pieces.next().unwrap_or_default());
            }
            let cursors = search(&mut self.0);
            for (segment, cursor) in zip(&*self.0, cursors) {
                writer.push_all(offset, &segment.matches, cursor.matches);
                offset += segment.len;
            }
        }
    }
}

fn search(segments: &mut [Segment; SEGMENTS_AT_ONCE]) -> [Cursor; SEGMENTS_AT_ONCE] {
    // An empty slot points to position 0, which must not be matched with itself.
    let mut cursors = [Cursor {
        position: 1,
        matches: 0,
    }; SEGMENTS_AT_ONCE];
    while zip(&*segments, cursors).any(|(segment, cursor)| cursor.position < segment.limit.into()) {
        for (segment, cursor) in zip(&mut *segments, cursors) {
            let literals = cursor.position - segment.matches.end_of(cursor.matches);
            segment.stride = 1 + literals / PATIENCE;
        }
        cursors = with_avx2(
            #[inline(always)]
            || round(segments, cursors),
        );
    }
    cursors
}

#[inline(always)]
fn round(
    [a, b, c]: &mut [Segment; SEGMENTS_AT_ONCE],
    [mut in_a, mut in_b, mut in_c]: [Cursor; SEGMENTS_AT_ONCE],
) -> [Cursor; SEGMENTS_AT_ONCE] {
    for _ in 0..ROUND {
        a.probe(&mut in_a);
        b.probe(&mut in_b);
        c.probe(&mut in_c);
    }
    [in_a, in_b, in_c]
}

impl Segment {
    fn load(&mut self, piece: &[u8]) {
        self.len = piece.len();
        self.limit = piece.len().saturating_sub(PROBE_REACH) as u16;
        if !piece.is_empty() {
            self.bytes[..piece.len()].copy_from_slice(piece);
            self.last_seen.fill(0);
        }
    }

    /// Records a match at one of the next few positions, if there is one, and moves on.
    #[inline(always)]
    fn probe(&mut self, cursor: &mut Cursor) {
        let first = cursor.position;
        if first >= self.limit.into() {
            return;
        }
        let quad = |position| u32::from_le_bytes(*bytes_at(&self.bytes, position));
        let mut guesses = [(0, 0); GUESSES];
        for (start, guess) in zip(first.., &mut guesses) {
            let slot = &mut self.last_seen[hash(quad(start), HASH_BITS)];
            *guess = (start, usize::from(std::mem::replace(slot, start as u16)));
        }
        // The earliest guess that is right, or else the last.
        let [earlier @ .., (mut start, mut source)] = guesses;
        for guess in earlier.into_iter().rev() {
            let right = quad(guess.0) == quad(guess.1);
            (start, source) = (pick(right, guess.0, start), pick(right, guess.1, source));
        }

        let len = first_difference(bytes_at(&self.bytes, start), bytes_at(&self.bytes, source))
            .unwrap_or_else(|| self.long_len(start, source));
        // A miss is written too, and then overwritten.
        let index = cursor.matches % MAX_MATCHES;
        self.matches.set(index, start, len, start - source);
        let hit = len >= MIN_LEN;
        cursor.position = start + pick(hit, len, self.stride);
        cursor.matches += usize::from(hit);
    }

    /// The length of a match that fills its first chunk.
    #[cold]
    #[inline(never)]
    fn long_len(&self, start: usize, source: usize) -> usize {
        let bytes = &self.bytes[CHUNK..self.len];
        CHUNK + common_len(&bytes[source..], &bytes[start..])
    }
}
