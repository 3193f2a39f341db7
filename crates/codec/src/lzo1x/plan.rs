//! Works out, for every byte in a window of input, the step that would start there.
//!
//! Most of the answers are never used. But they do not depend on each other, so the compiler
//! computes a vector of them at a time, and that is cheaper than parsing only the real steps.

use std::hint::select_unpredictable as pick;
use std::ops::Range;

use super::parse::Parser;

/// In a match length or an advance: the plan does not cover this step.
pub const UNPLANNED: u8 = u8::MAX;

/// The most bytes a planned step has before its literals: four for the match, two for a run.
const MAX_HEADER: usize = 6;

/// Every planned position has this much input from it on: a header, and literals rounded up.
const INPUT_MARGIN: usize = MAX_HEADER + 256;

/// Long enough that replanning is rare, short enough that plans leave the L1 cache to matches.
const WINDOW: usize = 1024;

/// Windows are a multiple of the widest vector, so the loops need no scalar remainder.
const VECTOR: usize = 64;

/// A step from inside the window can land this far beyond it.
const OVERSHOOT: usize = 256;

const SLOTS: usize = WINDOW + OVERSHOOT;

/// After this many literals in a row, only a short window is planned.
const LONG_RUN: usize = 128;

/// One array for each field of [`Step`], indexed from the start of the window.
#[repr(C, align(64))]
pub struct Plan {
    match_len: [u8; SLOTS],
    literals: [u8; SLOTS],
    advance: [u8; SLOTS],
    distance: [u16; SLOTS],
    /// Scratch space for the distances' two bytes.
    distance_low: [u8; WINDOW],
    distance_high: [u8; WINDOW],
    window: Range<usize>,
}

/// A match and the literals after it.
///
/// Unless `match_len` or `advance` is [`UNPLANNED`], the step starts inside the window, is what
/// the parser would read there, and has a match that does not overlap itself.
#[derive(Clone, Copy)]
pub struct Step {
    pub match_len: u8,
    pub distance: u16,
    pub literals: u8,
    /// The step's length in the input, which ends with its literals.
    pub advance: u8,
}

impl Plan {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            match_len: [UNPLANNED; SLOTS],
            literals: [0; SLOTS],
            advance: [0; SLOTS],
            distance: [0; SLOTS],
            distance_low: [0; WINDOW],
            distance_high: [0; WINDOW],
            window: 0..0,
        }
    }

    /// The positions in the input that are planned.
    #[inline(always)]
    pub fn window(&self) -> &Range<usize> {
        &self.window
    }

    /// The step `index` bytes after the start of the window.
    ///
    /// # Safety
    ///
    /// `index` is inside the window, or one step's advance from an index that is.
    #[inline(always)]
    pub unsafe fn step(&self, index: usize) -> Step {
        // SAFETY: the window has at most `WINDOW` slots and an advance is below `OVERSHOOT`.
        unsafe { std::hint::assert_unchecked(index < SLOTS) };
        Step {
            match_len: self.match_len[index],
            distance: self.distance[index],
            literals: self.literals[index],
            advance: self.advance[index],
        }
    }

    /// Moves the window to where `parser` is. It is empty if that is too near the end of the input.
    #[inline(always)]
    pub fn fill(&mut self, parser: Parser<'_>) {
        let start = parser.position;
        let input = &parser.input[start..];
        // One long run suggests data that hardly compresses, where the next would skip the plan.
        let wanted = if parser.last_literals >= LONG_RUN {
            VECTOR
        } else {
            WINDOW
        };
        let len = input.len().saturating_sub(INPUT_MARGIN).min(wanted) / VECTOR * VECTOR;
        self.window = start..start + len;
        self.match_len[len..][..OVERSHOOT].fill(UNPLANNED);
        if len == 0 {
            return;
        }

        prefetch(&input[len..]);

        // One bounds check left in a loop would halve the decoder's speed, so every slice is
        // first cut to exactly `len`.
        let shifted = |by: usize| &input[by..][..len];
        let (b0, b1, b2) = (shifted(0), shifted(1), shifted(2));
        let (b3, b4, b5) = (shifted(3), shifted(4), shifted(5));
        let (match_len, distance) = (&mut self.match_len[..len], &mut self.distance[..len]);
        let (literals, advance) = (&mut self.literals[..len], &mut self.advance[..len]);
        let low = &mut self.distance_low[..len];
        let high = &mut self.distance_high[..len];
        for i in 0..len {
            let step = step_at([b0[i], b1[i], b2[i], b3[i], b4[i], b5[i]]);
            match_len[i] = step.match_len;
            literals[i] = step.literals;
            advance[i] = step.advance;
            [low[i], high[i]] = step.distance;
        }
        // One 16-bit value in the loop above would halve the positions it handles at a time.
        for i in 0..len {
            distance[i] = u16::from_le_bytes([low[i], high[i]]);
        }
    }
}

/// Fetches the next window while this one is decoded. Planning reads in bursts, which the
/// processor's own prefetcher does not keep up with.
#[inline(always)]
fn prefetch(input: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..=WINDOW).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(input.as_ptr().wrapping_add(offset).cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = input;
}

/// A [`Step`] in bytes alone.
struct NarrowStep {
    match_len: u8,
    /// Little-endian.
    distance: [u8; 2],
    literals: u8,
    advance: u8,
}

/// Has no branches and no overflow checks, or its loop would not be vectorized.
#[inline(always)]
fn step_at([opcode, b1, b2, b3, b4, b5]: [u8; MAX_HEADER]) -> NarrowStep {
    let short = opcode >= 64;
    let far = opcode < 32;

    let field = opcode & pick(far, 7, 31);
    let extended = !short & (field == 0);
    let long_len = pick(
        extended,
        nonzero_plus(b1, pick(far, 8, 32)),
        field.wrapping_add(1),
    );
    let len_less_one = pick(short, opcode >> 5, long_len);

    let (word_low, word_high) = (pick(extended, b2, b1), pick(extended, b3, b2));
    let low = pick(
        short,
        (opcode >> 2 & 7) | b1 << 3,
        word_low >> 2 | word_high << 6,
    );
    let high = pick(short, b1 >> 5, word_high >> 2);
    let far_base = pick(far, pick(opcode & 8 == 0, 64, 128), 0);

    let trailing = pick(short, opcode, word_low) & 3;
    let next = pick(short, b2, pick(extended, b4, b3));
    let after_next = pick(short, b3, pick(extended, b5, b4));
    let run = (trailing == 0) & (next < 16);
    let long_run = run & (next == 0);
    let literals = pick(
        long_run,
        nonzero_plus(after_next, 18),
        pick(run, next.wrapping_add(3), trailing),
    );

    let header = pick(short, 2u8, 3)
        .wrapping_add(u8::from(extended))
        .wrapping_add(u8::from(run))
        .wrapping_add(u8::from(long_run));

    // Leaving out `far_base` turns away a few harmless far matches, and with them the end marker.
    let overlaps = (high == 0) & (low < len_less_one);
    // What an opcode below 16 means depends on the step before.
    let unplanned = overlaps | (opcode < 16);
    let match_len = pick(unplanned, UNPLANNED, len_less_one.saturating_add(1));
    // Only a far match holds its distance as it is. The others hold one less.
    let carry = !far & (low == u8::MAX);
    NarrowStep {
        match_len,
        distance: [
            low.wrapping_add(u8::from(!far)),
            (high | far_base).wrapping_add(u8::from(carry)),
        ],
        literals,
        advance: header.saturating_add(literals),
    }
}

/// `byte + base`, or [`UNPLANNED`] if that is too big or a zero says the length goes on.
#[inline(always)]
fn nonzero_plus(byte: u8, base: u8) -> u8 {
    byte.wrapping_sub(1).saturating_add(base.wrapping_add(1))
}
