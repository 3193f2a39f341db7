//! Encodes matches, and the literals between them, as a stream.

use std::hint::select_unpredictable as pick;

pub const MIN_LEN: usize = 3;
pub const MAX_DISTANCE: usize = 49151;

const SHORT_MAX_LEN: usize = 8;
const SHORT_MAX_DISTANCE: usize = 2048;
const NEAR_MAX_DISTANCE: usize = 16384;

/// The longest that fit in an opcode, with no bytes to extend it.
const NEAR_MAX_LEN: usize = 33;
const FAR_MAX_LEN: usize = 9;
const RUN_MAX_LEN: usize = 18;

/// This many literals fit in the spare bits of the match before them.
const MAX_TRAILING: usize = 3;
const MAX_OPENING: usize = 238;
const END_MARKER: [u8; 3] = [17, 0, 0];

/// A usual step copies this many literals, whatever their number.
const LITERAL_COPY: usize = 16;
/// A usual step writes no more than this, counting from the match before it.
const STEP_ROOM: usize = 32;

/// The bytes that a match takes in the stream.
#[inline(always)]
pub fn match_cost(len: usize, distance: usize) -> usize {
    let max_len = pick(distance > NEAR_MAX_DISTANCE, FAR_MAX_LEN, NEAR_MAX_LEN);
    3 - usize::from(is_short(len, distance)) + len.saturating_sub(max_len).div_ceil(255)
}

/// The bytes that the last of `count` literals in a row adds to the stream.
#[inline(always)]
pub fn literal_cost(count: usize) -> usize {
    1 + usize::from(count == MAX_TRAILING + 1 || count % 255 == RUN_MAX_LEN + 1)
}

#[inline(always)]
fn is_short(len: usize, distance: usize) -> bool {
    (len <= SHORT_MAX_LEN) & (distance <= SHORT_MAX_DISTANCE)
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
        // The worst step is 4 literals and a match of 3, in 8 bytes.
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
    #[inline(always)]
    pub fn literals_before(&self, start: usize) -> usize {
        start - self.covered
    }

    /// Writes the literals up to `start` and the match there. The usual cases share one path,
    /// since the choice among them cannot be predicted.
    #[inline(always)]
    pub fn push(&mut self, start: usize, len: usize, distance: usize) {
        debug_assert!(len >= MIN_LEN && (1..=MAX_DISTANCE.min(start)).contains(&distance));
        let count = self.literals_before(start);
        if count <= LITERAL_COPY
            && let Some(literals) = self.input[self.covered..].first_chunk::<LITERAL_COPY>()
            && let Some(room) = self.stream.get_mut(self.written.wrapping_sub(2)..)
            && let Some(room) = room.first_chunk_mut::<STEP_ROOM>()
        {
            let run = count > MAX_TRAILING;
            room[0] |= pick(run, 0, count as u8);
            room[2] = (count as u8).wrapping_sub(3);
            room[2 + usize::from(run)..][..LITERAL_COPY].copy_from_slice(literals);
            self.written += usize::from(run) + count;
        } else {
            let literals = &self.input[self.covered..start];
            self.written = put_literals(self.stream, self.written, literals);
        }
        self.covered = start + len;

        let far = distance > NEAR_MAX_DISTANCE;
        let offset = distance - usize::from(!far);
        let form = pick(far, 16 | (distance >> 12 & 8), 32);
        let word = (offset << 2) as u16;
        let max_len = pick(far, FAR_MAX_LEN, NEAR_MAX_LEN);
        if len <= max_len {
            let short = is_short(len, distance);
            let instruction = pick(
                short,
                (len - 1) << 5 | (offset & 7) << 2 | (offset >> 3) << 8,
                form | (len - 2) | usize::from(word) << 8,
            );
            self.put((instruction as u32).to_le_bytes());
            self.written -= 1 + usize::from(short);
        } else {
            self.written = put_extended(self.stream, self.written, form as u8, len - max_len);
            self.put(word.to_le_bytes());
        }
    }

    /// Writes the rest of the input as literals, and ends the stream.
    pub fn finish(mut self) -> &'stream [u8] {
        self.written = put_literals(self.stream, self.written, &self.input[self.covered..]);
        self.put(END_MARKER);
        &self.stream[..self.written]
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.stream[self.written..self.written + N].copy_from_slice(&bytes);
        self.written += N;
    }
}

/// Writes any number of literals at `at`, and returns where they end.
#[inline(never)]
fn put_literals(stream: &mut [u8], mut at: usize, literals: &[u8]) -> usize {
    match literals.len() {
        0 => {}
        count @ ..=MAX_OPENING if at == 0 => {
            stream[0] = 17 + count as u8;
            at = 1;
        }
        count @ ..=MAX_TRAILING => stream[at - 2] |= count as u8,
        count @ ..=RUN_MAX_LEN => {
            stream[at] = count as u8 - 3;
            at += 1;
        }
        count => at = put_extended(stream, at, 0, count - RUN_MAX_LEN),
    }
    stream[at..][..literals.len()].copy_from_slice(literals);
    at + literals.len()
}

/// Writes an opcode whose length is `excess` more than it can hold, and returns where that ends.
#[inline(always)]
fn put_extended(stream: &mut [u8], mut at: usize, opcode: u8, mut excess: usize) -> usize {
    stream[at] = opcode;
    while excess > 255 {
        at += 1;
        stream[at] = 0;
        excess -= 255;
    }
    stream[at + 1] = excess as u8;
    at + 2
}
