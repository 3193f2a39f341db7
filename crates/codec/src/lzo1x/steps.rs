//! The step that would start at each byte of some input, worked out with no branch.
//!
//! Most of the answers are never used. But they do not depend on each other, so a vector of them
//! is computed at a time, and that is cheaper than parsing only the real steps.

use std::hint::select_unpredictable as pick;

/// Long enough that replanning is rare, short enough that plans leave the L1 cache to matches.
pub const WINDOW: usize = 1024;
/// A step from inside the window can land this far beyond it.
pub const OVERSHOOT: usize = 256;
pub const SLOTS: usize = WINDOW + OVERSHOOT;

/// How many bytes after its first a step depends on.
pub const LOOKAHEAD: usize = 4;

/// More than the distance of any match.
pub const REACH: usize = 1 << 16;

/// The most literals of a run that is not a long one.
pub const MAX_SHORT_RUN: u8 = 18;
/// With a longer match, a total could be mistaken for [`LONG_RUN`].
pub const MAX_PLANNED_MATCH: u8 = LONG_RUN - 1 - MAX_SHORT_RUN;

/// In a match length and its total: this step is left to the careful decoder.
pub const UNPLANNED: u8 = u8::MAX;
/// In a total: the length of the step's run is in the byte that the step advances to.
pub const LONG_RUN: u8 = u8::MAX;

/// One array for each field of a step, by where it starts. A step is planned if its match is no
/// longer than [`MAX_PLANNED_MATCH`]. It is then what the parser would read there, and a match
/// that fits in a wide store does not overlap itself. No total is less than its match length.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Steps {
    pub match_len: [u8; SLOTS],
    /// The step's length in the output: its match and its literals.
    pub total: [u8; SLOTS],
    /// The step's length in the input, which ends with its literals.
    pub advance: [u8; SLOTS],
    /// [`REACH`] less the distance. A load can add that to an address, but could not subtract.
    pub source: [u16; SLOTS],
    /// The advance of a step that fits in a wide store, plus that of the next one.
    pub leap: [u8; SLOTS],
    /// Scratch space for the sources' two bytes.
    source_low: [u8; WINDOW],
    source_high: [u8; WINDOW],
}

/// Plans the first `len` positions of `input`: a multiple of 64, and at most a [`WINDOW`].
/// A planner is safe code, but a lane's unchecked copies trust what it writes to be as [`Steps`] says.
pub type Planner = fn(input: &[u8], len: usize, &mut Steps);

/// Adds the leaps to the first `len` positions, which a [`Planner`] has planned. It is trusted too.
pub type LeapPlanner = fn(len: usize, &mut Steps);

/// A [`Planner`] that the compiler vectorizes, for the instruction set of its caller.
#[inline(always)]
pub fn plan(input: &[u8], len: usize, steps: &mut Steps) {
    // Spares the loops a scalar remainder.
    let len = len / 64 * 64;
    // One bounds check left in a loop would halve the decoder's speed, so every slice is first cut
    // to exactly `len`.
    let shifted = |by: usize| &input[by..][..len];
    let (b0, b1, b2) = (shifted(0), shifted(1), shifted(2));
    let (b3, b4) = (shifted(3), shifted(4));
    let (match_len, source) = (&mut steps.match_len[..len], &mut steps.source[..len]);
    let (total, advance) = (&mut steps.total[..len], &mut steps.advance[..len]);
    let low = &mut steps.source_low[..len];
    let high = &mut steps.source_high[..len];
    for i in 0..len {
        let step = step_at([b0[i], b1[i], b2[i], b3[i], b4[i]]);
        match_len[i] = step.match_len;
        total[i] = step.total;
        advance[i] = step.advance;
        [low[i], high[i]] = step.source;
    }
    // One 16-bit value in the loop above would halve the positions it handles at a time.
    for i in 0..len {
        source[i] = u16::from_le_bytes([low[i], high[i]]);
    }
}

/// A step in bytes alone.
struct NarrowStep {
    match_len: u8,
    /// Little-endian.
    source: [u8; 2],
    total: u8,
    advance: u8,
}

/// Has no branches and no overflow checks, or its loop would not be vectorized.
#[inline(always)]
fn step_at([opcode, b1, b2, b3, b4]: [u8; 1 + LOOKAHEAD]) -> NarrowStep {
    let short = opcode >= 64;
    let far = opcode < 32;

    let largest_field = pick(far, 7, 31);
    let field = opcode & largest_field;
    let extended = !short & (field == 0);
    let long_len = (field | only_if(extended, nonzero_plus(b1, largest_field))).saturating_add(1);
    let len_less_one = pick(short, opcode >> 5, long_len);

    let (word_low, word_high) = (pick(extended, b2, b1), pick(extended, b3, b2));
    let low = pick(
        short,
        (opcode >> 2 & 7) | b1 << 3,
        word_low >> 2 | word_high << 6,
    );
    let high = pick(short, b1 >> 5, word_high >> 2);
    let far_base = only_if(far, ((opcode & 8) << 3).wrapping_add(64));

    let trailing = pick(short, opcode, word_low) & 3;
    let next = pick(short, b2, pick(extended, b4, b3));
    let run = (trailing == 0) & (next < 16);
    let long_run = run & (next == 0);
    let count = trailing | only_if(run, next.wrapping_add(3));
    let header = pick(short, 2u8, 3)
        .wrapping_add(u8::from(extended))
        .wrapping_add(u8::from(run));

    // Leaving out `far_base` turns away a few harmless far matches, and with them the end marker.
    let overlaps = (high == 0) & (low < len_less_one);
    // What an opcode below 16 means depends on the step before.
    let unplanned = overlaps | (opcode < 16);
    let match_len = pick(unplanned, UNPLANNED, len_less_one.saturating_add(1));
    // Only a far match holds its distance as it is. The others hold one less, so inverting their
    // bits is enough to negate them.
    let carry = far & (low == 0);
    NarrowStep {
        match_len,
        source: [
            (!low).wrapping_add(u8::from(far)),
            (!(high | far_base)).wrapping_add(u8::from(carry)),
        ],
        total: pick(long_run, LONG_RUN, match_len.saturating_add(count)),
        advance: header.wrapping_add(pick(long_run, 0, count)),
    }
}

/// Where one of two values is always zero, joining them with `|` is quicker than picking one.
#[inline(always)]
fn only_if(condition: bool, byte: u8) -> u8 {
    pick(condition, byte, 0)
}

/// `byte + base`, or [`UNPLANNED`] if that is too big or a zero says the length goes on.
#[inline(always)]
fn nonzero_plus(byte: u8, base: u8) -> u8 {
    byte.wrapping_sub(1).saturating_add(base.wrapping_add(1))
}
