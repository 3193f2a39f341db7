//! The bytes that stand for a match or for literals.

use std::hint::select_unpredictable as pick;

pub const MIN_LEN: usize = 3;
pub const MAX_DISTANCE: usize = 49151;
pub const END_MARKER: [u8; 3] = [17, 0, 0];

const SHORT_MAX_LEN: u16 = 8;
const SHORT_MAX_DISTANCE: u16 = 2048;
const NEAR_MAX_DISTANCE: u16 = 16384;

/// The longest that fit in an opcode, with no bytes to extend it.
const NEAR_MAX_LEN: u16 = 33;
const FAR_MAX_LEN: u16 = 9;
const RUN_MAX_LEN: usize = 18;

/// At any distance, [`encode`] takes a match this long.
pub const MAX_ENCODED_LEN: u16 = FAR_MAX_LEN + 255;

/// This many literals fit in the spare bits of the match before them.
pub const MAX_TRAILING: usize = 3;
const MAX_OPENING: usize = 238;

/// The bytes that a match takes in the stream.
#[inline(always)]
pub fn match_cost(len: u16, distance: u16) -> u32 {
    let excess = len.saturating_sub(max_len(distance));
    3 - u32::from(is_short(len, distance)) + u32::from(excess.div_ceil(255))
}

/// The bytes that the last of `count` literals in a row adds to the stream.
#[inline(always)]
pub fn literal_cost(count: usize) -> u32 {
    1 + u32::from(count == MAX_TRAILING + 1 || count % 255 == RUN_MAX_LEN + 1)
}

#[inline(always)]
fn is_short(len: u16, distance: u16) -> bool {
    (len <= SHORT_MAX_LEN) & (distance <= SHORT_MAX_DISTANCE)
}

#[inline(always)]
fn max_len(distance: u16) -> u16 {
    pick(distance > NEAR_MAX_DISTANCE, FAR_MAX_LEN, NEAR_MAX_LEN)
}

/// A match whose length needs at most one extra byte, as little-endian words, and how many of
/// their bytes count. Has no branches and no overflow checks, so that a loop can be vectorized.
#[inline(always)]
pub fn encode(len: u16, distance: u16, trailing: u16) -> ([u16; 2], u16) {
    let (short, far) = (is_short(len, distance), distance > NEAR_MAX_DISTANCE);
    let offset = distance.wrapping_sub(u16::from(!far));
    let form = pick(far, 16 | (distance >> 12 & 8), 32);
    let word = offset << 2 | trailing;
    let excess = len.saturating_sub(max_len(distance));
    let extended = excess > 0;
    let low = pick(
        short,
        len.wrapping_sub(1) << 5 | word & 31 | (offset >> 3) << 8,
        form | pick(extended, excess << 8, len.wrapping_sub(2) | word << 8),
    );
    let high = pick(extended, word, word >> 8);
    let size = pick(short, 2u16, 3).wrapping_add(extended.into());
    ([low, high], size)
}

/// Writes any match at `at`, and returns where it ends. May write two bytes beyond that.
#[inline(always)]
pub fn put_match(stream: &mut [u8], mut at: usize, len: usize, distance: u16) -> usize {
    let zeros = len.saturating_sub(usize::from(max_len(distance)) + 1) / 255;
    let (words, size) = encode((len - 255 * zeros) as u16, distance, 0);
    let [[opcode, b1], [b2, b3]] = words.map(u16::to_le_bytes);
    stream[at] = opcode;
    at = put_zeros(stream, at + 1, zeros);
    stream[at..][..3].copy_from_slice(&[b1, b2, b3]);
    at + usize::from(size) - 1
}

/// Writes any number of literals at `at`, which is 0 or the end of a match. Returns where they end.
#[inline(always)]
pub fn put_literals(stream: &mut [u8], mut at: usize, literals: &[u8]) -> usize {
    match literals.len() {
        0 => return at,
        count @ ..=MAX_OPENING if at == 0 => {
            stream[0] = 17 + count as u8;
            at = 1;
        }
        count @ ..=MAX_TRAILING => stream[at - 2] |= count as u8,
        count @ ..=RUN_MAX_LEN => {
            stream[at] = count as u8 - 3;
            at += 1;
        }
        count => {
            let zeros = (count - RUN_MAX_LEN - 1) / 255;
            stream[at] = 0;
            at = put_zeros(stream, at + 1, zeros);
            stream[at] = (count - RUN_MAX_LEN - 255 * zeros) as u8;
            at += 1;
        }
    }
    stream[at..][..literals.len()].copy_from_slice(literals);
    at + literals.len()
}

/// Each adds 255 to a length.
#[inline(always)]
fn put_zeros(stream: &mut [u8], at: usize, count: usize) -> usize {
    // There are seldom any, and `fill` is a call.
    if count > 0 {
        stream[at..][..count].fill(0);
    }
    at + count
}
