//! The fast compressor: one guess at each position, and any match is taken.
//!
//! Whether a guess is right cannot be predicted, so the search does not branch on it. That makes
//! each probe wait for the one before, and probes in other segments of the input fill the wait.

use std::hint::select_unpredictable as pick;

use super::writer::{MAX_DISTANCE, Writer};
use super::{CHUNK, bytes_at, common_in_chunks, common_len, hash};

/// No match within a segment can be too far away.
const MAX_SEGMENT: usize = MAX_DISTANCE + 1;
const SEGMENTS_AT_ONCE: usize = 3;

const HASH_BITS: u32 = 13;
const MIN_LEN: usize = 4;
const MAX_MATCHES: usize = (MAX_SEGMENT / MIN_LEN).next_power_of_two();

/// After each this many literals in a row, probes are one byte further apart.
const PATIENCE: usize = 32;

/// A match grows backward by at most this much.
const LOOK_BACK: usize = 8;

pub struct Greedy(Box<[Segment; SEGMENTS_AT_ONCE]>);

/// A piece of the input that is searched by itself.
struct Segment {
    /// A copy, after `LOOK_BACK` zeros. At this size no 16-bit position needs a bounds check.
    padded: [u8; LOOK_BACK + (1 << 16) + CHUNK],
    len: usize,
    /// For each hash of four bytes, the last position probed that had it.
    last_seen: [u16; 1 << HASH_BITS],
    matches: [Match; MAX_MATCHES],
}

#[derive(Clone, Copy)]
#[repr(align(8))]
struct Match {
    start: u16,
    source: u16,
    len: u16,
}

/// How far the search of a segment has come. Apart from it, so that it can live in registers.
#[derive(Clone, Copy)]
struct Cursor {
    position: usize,
    last_match_end: usize,
    matches: usize,
}

impl Greedy {
    pub fn new() -> Self {
        Self(Box::new([Segment::EMPTY; _]))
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
            for (segment, cursor) in std::iter::zip(&*self.0, cursors) {
                segment.write(cursor.matches, offset, writer);
                offset += segment.len;
            }
        }
    }
}

#[inline(never)]
fn search(segments: &mut [Segment; SEGMENTS_AT_ONCE]) -> [Cursor; SEGMENTS_AT_ONCE] {
    // An empty slot points to position 0, which must not be matched with itself.
    let mut cursors = [Cursor {
        position: 1,
        last_match_end: 0,
        matches: 0,
    }; SEGMENTS_AT_ONCE];
    let [a, b, c] = segments;
    let [in_a, in_b, in_c] = &mut cursors;
    while a.probe(in_a) | b.probe(in_b) | c.probe(in_c) {}
    cursors
}

impl Segment {
    const EMPTY: Self = Self {
        padded: [0; _],
        len: 0,
        last_seen: [0; _],
        matches: [Match {
            start: 0,
            source: 0,
            len: 0,
        }; _],
    };

    fn load(&mut self, piece: &[u8]) {
        self.len = piece.len();
        if !piece.is_empty() {
            self.padded[LOOK_BACK..][..piece.len()].copy_from_slice(piece);
            self.last_seen.fill(0);
        }
    }

    /// Tries one position and moves on. False once the segment is done.
    #[inline(always)]
    fn probe(&mut self, cursor: &mut Cursor) -> bool {
        let position = cursor.position;
        if position + CHUNK > self.len {
            return false;
        }
        let bytes = &self.padded[LOOK_BACK..];
        let start = position as u16;
        let here = bytes_at(bytes, start.into());
        let slot = hash(u32::from_le_bytes(*bytes_at(here, 0)), HASH_BITS);
        let source = std::mem::replace(&mut self.last_seen[slot], start);
        let mut len = common_in_chunks(here, bytes_at(bytes, source.into()));
        if len == CHUNK {
            len += self.longer(source.into(), position);
        }
        // A miss is written too, and then overwritten.
        self.matches[cursor.matches % MAX_MATCHES] = Match {
            start,
            source,
            len: len as u16,
        };
        let hit = len >= MIN_LEN;
        let stride = 1 + (position - cursor.last_match_end) / PATIENCE;
        cursor.position += pick(hit, len, stride);
        cursor.last_match_end = pick(hit, cursor.position, cursor.last_match_end);
        cursor.matches += usize::from(hit);
        true
    }

    /// How far a match goes on after its first chunk.
    #[inline(always)]
    fn longer(&self, source: usize, start: usize) -> usize {
        let bytes = &self.padded[LOOK_BACK + CHUNK..LOOK_BACK + self.len];
        common_len(&bytes[source..], &bytes[start..])
    }

    /// Writes the first `count` matches of a segment that starts at `offset` in the input.
    #[inline(never)]
    fn write(&self, count: usize, offset: usize, writer: &mut Writer<'_, '_>) {
        let before = |position| u64::from_le_bytes(*bytes_at(&self.padded, position));
        for found in &self.matches[..count] {
            let (start, source) = (usize::from(found.start), usize::from(found.source));
            // The probes may have missed where the match really starts.
            let earlier = ((before(start) ^ before(source)).leading_zeros() as usize / 8)
                .min(source)
                .min(writer.literals_before(offset + start));
            let len = usize::from(found.len) + earlier;
            writer.push(offset + start - earlier, len, start - source);
        }
    }
}
