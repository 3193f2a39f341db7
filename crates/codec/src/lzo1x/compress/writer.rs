//! Turns matches, and the literals between them, into a stream.

use std::hint::select_unpredictable as pick;

use bytemuck::Zeroable;

use super::instruction::{
    END_MARKER, MAX_ENCODED_LEN, MAX_TRAILING, encode, put_literals, put_match,
};
use crate::lzo1x::cpu::with_avx2;

/// How many steps are encoded before any of them is written.
const BATCH: usize = 256;

/// A usual step copies this many literals, whatever their number.
const LITERAL_COPY: usize = 16;

/// With this much room, no offset that fits in a byte needs a bounds check.
const STEP_ROOM: usize = 256 + LITERAL_COPY;

/// Up to `N` matches in the order of the input, with one array for each field.
#[derive(Zeroable)]
pub struct Matches<const N: usize> {
    /// Counted from some base in the input. A match ends within 16 bits of it too.
    start: [u16; N],
    len: [u16; N],
    distance: [u16; N],
}

impl<const N: usize> Matches<N> {
    #[inline(always)]
    pub fn set(&mut self, index: usize, start: usize, len: usize, distance: usize) {
        self.start[index] = start as u16;
        self.len[index] = len as u16;
        self.distance[index] = distance as u16;
    }

    /// Where the first `count` matches end.
    #[inline(always)]
    pub fn end_of(&self, count: usize) -> usize {
        let last = count.checked_sub(1);
        last.map_or(0, |last| usize::from(self.start[last] + self.len[last]))
    }
}

pub struct Writer<'input, 'stream> {
    input: &'input [u8],
    /// The input below this is in the stream.
    covered: usize,
    stream: &'stream mut [u8],
    written: usize,
}

impl<'input, 'stream> Writer<'input, 'stream> {
    pub fn new(input: &'input [u8], buffer: &'stream mut Vec<u8>) -> Self {
        // The worst step is a match of 3 and 4 literals, in 8 bytes.
        let room = input.len() + input.len() / 7 + 2 * STEP_ROOM;
        if buffer.len() < room {
            *buffer = vec![0; room];
        }
        Self {
            input,
            covered: 0,
            stream: buffer,
            written: 0,
        }
    }

    /// How many literals would come before a match at `start`.
    pub fn literals_before(&self, start: usize) -> usize {
        start - self.covered
    }

    /// Writes the literals up to `start` and the match there.
    pub fn push(&mut self, start: usize, len: usize, distance: usize) {
        self.literals_to(start);
        self.written = put_match(self.stream, self.written, len, distance as u16);
        self.covered += len;
    }

    /// Does what [`Self::push`] would for the first `count` matches, several times as fast.
    pub fn push_all<const N: usize>(&mut self, base: usize, matches: &Matches<N>, count: usize) {
        let Some(last) = count.checked_sub(1) else {
            return;
        };
        let Matches {
            start,
            len,
            distance,
        } = matches;
        self.literals_to(base + usize::from(start[0]));
        for first in (0..last).step_by(BATCH) {
            let (start, len, distance) = (&start[first..count], &len[first..], &distance[first..]);
            with_avx2(
                #[inline(always)]
                || self.put_steps(base, start, len, distance),
            );
        }
        self.covered = base + usize::from(start[last]);
        self.push(self.covered, len[last].into(), distance[last].into());
    }

    /// Writes the rest of the input as literals, and ends the stream.
    pub fn finish(mut self) -> &'stream [u8] {
        self.literals_to(self.input.len());
        self.stream[self.written..][..END_MARKER.len()].copy_from_slice(&END_MARKER);
        &self.stream[..self.written + END_MARKER.len()]
    }

    fn literals_to(&mut self, end: usize) {
        self.written = put_literals(self.stream, self.written, &self.input[self.covered..end]);
        self.covered = end;
    }

    /// Writes a batch of matches, each with the literals up to the next.
    ///
    /// Which form a step takes cannot be predicted. So one loop, which the compiler vectorizes,
    /// encodes them all without a branch, and a second only copies.
    #[inline(always)]
    fn put_steps(&mut self, base: usize, start: &[u16], len: &[u16], distance: &[u16]) {
        let count = start[1..].len().min(BATCH);
        let (start, next) = (&start[..count], &start[1..][..count]);
        let (len, distance) = (&len[..count], &distance[..count]);
        let mut steps = Steps::zeroed();
        for i in 0..count {
            let end = start[i].wrapping_add(len[i]);
            let literals = next[i].wrapping_sub(end);
            let run = literals > MAX_TRAILING as u16;
            let (words, size) = encode(len[i], distance[i], pick(run, 0, literals));
            let header = size.wrapping_add(run.into());
            let usual = (literals <= LITERAL_COPY as u16) & (len[i] <= MAX_ENCODED_LEN);
            [steps.low[i], steps.high[i]] = words;
            steps.match_end[i] = end;
            steps.run_opcode[i] = literals.wrapping_sub(3) as u8;
            steps.run_at[i] = size as u8;
            steps.literals_at[i] = header as u8;
            steps.size[i] = pick(usual, header.wrapping_add(literals), 0) as u8;
        }

        let input = &self.input[base..];
        let total = self.stream.len();
        let mut rest = &mut self.stream[self.written..];
        for i in 0..count {
            let (end, size) = (usize::from(steps.match_end[i]), steps.size[i]);
            if let Some(literals) = input.get(end..end + LITERAL_COPY)
                && size > 0
            {
                let room = &mut rest[..STEP_ROOM];
                room[..2].copy_from_slice(&steps.low[i].to_le_bytes());
                room[2..4].copy_from_slice(&steps.high[i].to_le_bytes());
                // Where there is no run, the literals overwrite this.
                room[usize::from(steps.run_at[i])] = steps.run_opcode[i];
                room[steps.literals_at[i].into()..][..LITERAL_COPY].copy_from_slice(literals);
                rest = &mut rest[size.into()..];
            } else {
                rest = put_any_step(rest, len[i], distance[i], &input[end..next[i].into()]);
            }
        }
        self.written = total - rest.len();
    }
}

/// A batch of encoded steps, with one array for each field.
#[derive(Zeroable)]
struct Steps {
    /// The match's two words. One array of both would halve the steps encoded at a time.
    low: [u16; BATCH],
    high: [u16; BATCH],
    /// Where the literals start in the input.
    match_end: [u16; BATCH],
    run_opcode: [u8; BATCH],
    run_at: [u8; BATCH],
    literals_at: [u8; BATCH],
    /// Zero if the step is not a usual one.
    size: [u8; BATCH],
}

/// Returns the room that is left.
#[cold]
#[inline(never)]
fn put_any_step<'a>(room: &'a mut [u8], len: u16, distance: u16, literals: &[u8]) -> &'a mut [u8] {
    let match_end = put_match(room, 0, len.into(), distance);
    let end = put_literals(room, match_end, literals);
    &mut room[end..]
}
