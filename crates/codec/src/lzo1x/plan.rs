//! The steps for a window of input, which moves through a block.

use std::ops::Range;

use super::parse::Parser;
use super::steps::{LeapPlanner, OVERSHOOT, Planner, Steps, UNPLANNED, WINDOW};
use super::width::WIDE;

/// The most bytes a planned step has before its literals: four for the match, two for a run.
pub const MAX_HEADER: usize = 6;

/// Every planned position has this much input from it on: a header, and literals rounded up.
const INPUT_MARGIN: usize = MAX_HEADER + 256;

/// Every planned position has this much input before it, where the load of its literals can start.
pub const INPUT_LEAD: usize = WIDE;

/// Windows are a multiple of the widest vector, so the loops need no scalar remainder.
const VECTOR: usize = 64;

/// After this many literals in a row, only a short window is planned.
const BARELY_COMPRESSED: usize = 128;

pub struct Plan {
    /// Indexed from the start of the window.
    steps: Steps,
    window: Range<usize>,
    has_leaps: bool,
    planner: Planner,
}

impl Plan {
    #[inline(always)]
    pub fn new(planner: Planner) -> Self {
        Self {
            steps: bytemuck::Zeroable::zeroed(),
            planner,
            window: 0..0,
            has_leaps: false,
        }
    }

    /// The positions in the input that are planned.
    #[inline(always)]
    pub fn window(&self) -> &Range<usize> {
        &self.window
    }

    /// The slots that a step from inside the window can lead to are marked as unplanned, in `total`
    /// and `match_len`. Their other fields are stale.
    #[inline(always)]
    pub fn steps(&self) -> &Steps {
        &self.steps
    }

    /// Moves the window to where `parser` is. It is empty if that is too near either end of the input.
    #[inline(always)]
    pub fn fill(&mut self, parser: Parser<'_>) {
        let start = parser.position;
        let input = &parser.input[start..];
        let wanted = if start < INPUT_LEAD {
            0
        } else if parser.last_literals >= BARELY_COMPRESSED {
            // One long run suggests data that hardly compresses, where the next would skip the plan.
            VECTOR
        } else {
            WINDOW
        };
        let len = input.len().saturating_sub(INPUT_MARGIN).min(wanted) / VECTOR * VECTOR;
        self.window = start..start + len;
        self.has_leaps = false;
        self.steps.match_len[len..][..OVERSHOOT].fill(UNPLANNED);
        self.steps.total[len..][..OVERSHOOT].fill(UNPLANNED);
        if len == 0 {
            return;
        }

        prefetch(&input[len..]);
        (self.planner)(input, len, &mut self.steps);
    }

    /// Plans the window's leaps, unless it is too short to repay that. Says whether it has them.
    #[inline(always)]
    pub fn add_leaps(&mut self, planner: LeapPlanner) -> bool {
        if !self.has_leaps && self.window.len() > VECTOR {
            planner(self.window.len(), &mut self.steps);
            self.has_leaps = true;
        }
        self.has_leaps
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
