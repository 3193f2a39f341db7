//! Takes planned steps with fixed-size copies. No other code of the decoder goes without bounds
//! checks.
//!
//! A step is *in bounds* if its match starts inside the output, and it is clear of the output's end.
//! A lane that began [midway](Lane::is_midway) through its block need not check that for each step.
//! No distance reaches the start of the output, which only gets further away. And there is room for
//! all the usual steps of a window, which is checked again before each unusual one.

use std::ptr;

use super::blend::Blend;
use super::careful::Decoding;
use super::plan::{INPUT_LEAD, MAX_HEADER, Plan};
use super::steps::{
    LONG_RUN, LeapPlanner, MAX_PLANNED_MATCH, MAX_SHORT_RUN, OVERSHOOT, Planner, REACH, SLOTS,
    Steps, WINDOW,
};
use super::width::{NARROW, WIDE, Width};
use crate::{DecodeError, Job};

/// The largest byte after a long run's opcode that keeps the step shorter than [`OVERSHOOT`].
const MAX_RUN_EXTENSION: u8 = (OVERSHOOT - 1 - MAX_HEADER) as u8 - MAX_SHORT_RUN;

/// A planned step writes no further than this: a match and literals, each rounded up to 256.
const OUTPUT_MARGIN: usize = 512;

/// The most that one unusual step, and then all the usual ones of a window, add to the output. Each
/// step takes at least two bytes of input.
const WINDOW_OUTPUT: usize = OUTPUT_MARGIN + WINDOW / 2 * WIDE;

/// A block being decoded, with the plan that is made for it alone.
pub struct Block<'a> {
    decoding: Decoding<'a>,
    plan: Plan,
    width: Width,
    pub result: &'a mut Result<(), DecodeError>,
}

impl<'a> Block<'a> {
    /// Takes the first steps, which are too near the start of the input to be planned.
    #[inline(always)]
    pub fn open(job: &'a mut Job<'_>, planner: Planner) -> Self {
        let mut decoding = Decoding::open(job.input, job.output);
        while decoding.outcome.is_none() && decoding.parser.position < INPUT_LEAD {
            decoding.step();
        }
        Self {
            decoding,
            plan: Plan::new(planner),
            width: Width::default(),
            result: &mut job.result,
        }
    }

    #[inline(always)]
    pub fn finish_carefully(&mut self) -> Result<(), DecodeError> {
        loop {
            match self.decoding.outcome {
                Some(outcome) => return outcome,
                None => self.decoding.step(),
            }
        }
    }
}

#[derive(PartialEq)]
enum Step {
    /// Taken with one store, since it fits in one.
    Usual,
    /// Taken with bigger copies.
    Unusual,
    /// Left to the careful decoder or to the next plan.
    Refused,
}

/// A block's progress through one window, copied out so that it can live in registers.
pub struct Lane<'a, 'block> {
    block: &'a mut Block<'block>,
    /// Where the plan's window starts in the input.
    window: *const u8,
    /// Where the next step starts in `window`. In the window, or one step beyond it.
    index: usize,
    /// Where the next step starts in the output.
    to: *mut u8,
    /// The address [`REACH`] bytes after the start of the output.
    floor: usize,
    /// The address [`OUTPUT_MARGIN`] bytes before the end of the output.
    limit: usize,
    /// Where the last step started in `window`, or [`SLOTS`] before the first.
    previous: usize,
}

impl<'a, 'block> Lane<'a, 'block> {
    /// Plans ahead if need be. `None` once the block is over or near the end of either buffer.
    #[inline(always)]
    pub fn enter(block: &'a mut Block<'block>) -> Option<Self> {
        let (decoding, plan) = (&mut block.decoding, &mut block.plan);
        let parser = decoding.parser;
        let limit = decoding.output.len().saturating_sub(OUTPUT_MARGIN);
        if decoding.outcome.is_some() || decoding.written >= limit {
            return None;
        }
        if !plan.window().contains(&parser.position) {
            plan.fill(parser);
            if plan.window().is_empty() {
                return None;
            }
            block.width.start_window();
        }
        let output = decoding.output.as_mut_ptr();
        // Where addresses have 32 bits, a buffer may lie so high that the sums below would wrap.
        output.addr().checked_add(decoding.output.len() + REACH)?;
        Some(Self {
            // Taken from the whole input, since a load can start before the window.
            window: parser.input.as_ptr().wrapping_add(plan.window().start),
            index: parser.position - plan.window().start,
            to: output.wrapping_add(decoding.written),
            floor: output.addr() + REACH,
            limit: output.addr() + limit,
            previous: SLOTS,
            block,
        })
    }

    #[inline(always)]
    pub fn is_narrow(&self) -> bool {
        self.block.width.is_narrow()
    }

    /// Whether no match can start before the output, and no usual step of this window can come near
    /// its end.
    #[inline(always)]
    fn is_midway(&self) -> bool {
        self.to.addr() >= self.floor && self.has_room_for_window()
    }

    #[inline(always)]
    fn has_room_for_window(&self) -> bool {
        self.to.addr() < self.limit.saturating_sub(WINDOW_OUTPUT)
    }

    /// With no other block to fill the waits, leaps halve their number.
    #[inline(always)]
    pub fn run<const N: usize>(mut self, blend: impl Blend<N>, leap_planner: Option<LeapPlanner>) {
        let has_leaps = leap_planner.is_some_and(|planner| self.block.plan.add_leaps(planner));
        // SAFETY: only a plan with leaps takes them, and only a lane that is midway runs as such.
        unsafe {
            match (has_leaps, self.is_midway()) {
                (true, true) => while self.leap::<N, true>(blend) {},
                (true, false) => while self.leap::<N, false>(blend) {},
                (false, _) => while self.step::<N, false>(blend) != Step::Refused {},
            }
        }
        self.leave_stuck();
    }

    #[inline(always)]
    pub fn run_beside<const N: usize>(self, other: Lane<'_, '_>, blend: impl Blend<N>) {
        // SAFETY: the lanes run as midway only if both are.
        unsafe {
            match self.is_midway() && other.is_midway() {
                true => self.take_turns::<N, true>(other, blend),
                false => self.take_turns::<N, false>(other, blend),
            }
        }
    }

    /// # Safety
    ///
    /// With `MIDWAY`, both lanes are midway.
    #[inline(always)]
    unsafe fn take_turns<const N: usize, const MIDWAY: bool>(
        mut self,
        mut other: Lane<'_, '_>,
        blend: impl Blend<N>,
    ) {
        loop {
            // SAFETY: the caller's promise.
            if unsafe { self.step::<N, MIDWAY>(blend) } == Step::Refused {
                other.leave();
                return self.leave_stuck();
            }
            // SAFETY: the same.
            if unsafe { other.step::<N, MIDWAY>(blend) } == Step::Refused {
                self.leave();
                return other.leave_stuck();
            }
        }
    }

    /// What the plan holds for the next step in one of its arrays.
    #[inline(always)]
    fn planned<T: Copy>(&self, field: impl Fn(&Steps) -> &[T; SLOTS]) -> T {
        // SAFETY: `index` starts inside the window and moves only by a planned step, which starts
        // inside the window too and is shorter than `OVERSHOOT`. Beyond the window, `total` and
        // `match_len` say that no step is planned, so its other, stale fields move nothing.
        unsafe { *field(self.block.plan.steps()).get_unchecked(self.index) }
    }

    /// Where the next step's match starts: before `to`, by at most [`REACH`].
    #[inline(always)]
    fn source(&self) -> *const u8 {
        let offset = usize::from(self.planned(|steps| &steps.source));
        self.to.wrapping_add(offset).wrapping_sub(REACH)
    }

    /// Whether the next step's match starts inside the output, and the step is clear of its end.
    #[inline(always)]
    fn is_in_bounds(&self) -> bool {
        let offset = usize::from(self.planned(|steps| &steps.source));
        self.to.addr() + offset >= self.floor && self.to.addr() < self.limit
    }

    /// # Safety
    ///
    /// With `MIDWAY`, the lane began midway.
    #[inline(always)]
    unsafe fn step<const N: usize, const MIDWAY: bool>(&mut self, blend: impl Blend<N>) -> Step {
        let next = self.index + usize::from(self.planned(|steps| &steps.advance));
        // SAFETY: that is where the plan says the step leads. The caller vouches for `MIDWAY`.
        unsafe { self.step_to::<N, MIDWAY>(next, blend) }
    }

    /// Takes a step, and after a usual one another, whose end is known before its start.
    ///
    /// # Safety
    ///
    /// The plan has its leaps. With `MIDWAY`, the lane began midway.
    #[inline(always)]
    unsafe fn leap<const N: usize, const MIDWAY: bool>(&mut self, blend: impl Blend<N>) -> bool {
        let after_both = self.index + usize::from(self.planned(|steps| &steps.leap));
        // SAFETY: the leap of a usual step is its advance plus the next one's. The caller vouches
        // for `MIDWAY`.
        let last = unsafe {
            match self.step::<N, MIDWAY>(blend) {
                Step::Usual => self.step_to::<N, MIDWAY>(after_both, blend),
                other => other,
            }
        };
        last != Step::Refused
    }

    /// Takes the next step if it is planned, valid and clear of the end of the output.
    ///
    /// # Safety
    ///
    /// If the step is a usual one, `next` is `index` plus its advance. With `MIDWAY`, the lane began
    /// midway.
    #[inline(always)]
    unsafe fn step_to<const N: usize, const MIDWAY: bool>(
        &mut self,
        next: usize,
        blend: impl Blend<N>,
    ) -> Step {
        const { assert!(N <= WIDE && N <= INPUT_LEAD && N <= MAX_PLANNED_MATCH as usize) };
        if !MIDWAY && !self.is_in_bounds() {
            return Step::Refused;
        }
        debug_assert!(self.is_in_bounds());
        let total = usize::from(self.planned(|steps| &steps.total));
        if total > N {
            rarely();
            // Only an unusual step can use up the room that the rest of the window counts on.
            if MIDWAY && !self.has_room_for_window() {
                return Step::Refused;
            }
            if N == NARROW {
                self.block.width.count_misfit();
                if !self.is_narrow() {
                    return Step::Refused;
                }
            }
            // SAFETY: the step is in bounds, by the first check or since the lane began midway.
            return unsafe { self.unusual_step() };
        }
        // SAFETY: so small a total belongs to a planned step, which has `INPUT_LEAD` bytes of input
        // before it, and `total` is at most that. It has `INPUT_MARGIN` from its start on, and
        // advances by less than 32. It is in bounds, as above: the output has `OUTPUT_MARGIN` from
        // `to`, and the source lies in it before that.
        unsafe {
            let matched = self.source().cast::<[u8; N]>().read();
            // The literals end the step in both buffers, so this puts them right after the match.
            let literals = self.window.add(next).sub(total).cast::<[u8; N]>().read();
            let step = blend(matched, literals, self.planned(|steps| &steps.match_len));
            self.to.cast::<[u8; N]>().write(step);
            self.to = self.to.add(total);
        }
        (self.previous, self.index) = (self.index, next);
        Step::Usual
    }

    /// Takes the next step if it is planned, each length fits in a byte and the match does not
    /// overlap itself.
    ///
    /// # Safety
    ///
    /// The step [is in bounds](Self::is_in_bounds).
    #[inline(always)]
    unsafe fn unusual_step(&mut self) -> Step {
        let (source, to) = (self.source(), self.to);
        let match_len = usize::from(self.planned(|steps| &steps.match_len));
        if match_len > MAX_PLANNED_MATCH.into() || source.addr() + match_len > to.addr() {
            return Step::Refused;
        }
        let total = self.planned(|steps| &steps.total);
        let mut next = self.index + usize::from(self.planned(|steps| &steps.advance));
        let mut literals = usize::from(total) - match_len;
        // SAFETY: as for a usual step, since this is planned. Both margins allow for copies of 256.
        unsafe {
            copy_long(source, to, match_len);
            if total == LONG_RUN {
                let extension = self.window.add(next).read();
                if !(1..=MAX_RUN_EXTENSION).contains(&extension) {
                    return Step::Refused;
                }
                literals = usize::from(MAX_SHORT_RUN) + usize::from(extension);
                copy_long(self.window.add(next + 1), to.add(match_len), literals);
                next += 1 + literals;
            } else {
                copy::<WIDE>(self.window.add(next - literals), to.add(match_len));
            }
            self.to = to.add(match_len + literals);
        }
        (self.previous, self.index) = (self.index, next);
        Step::Unusual
    }

    #[inline(always)]
    fn leave(self) -> &'a mut Block<'block> {
        let (decoding, plan) = (&mut self.block.decoding, &self.block.plan);
        let (steps, previous) = (plan.steps(), self.previous);
        if previous < SLOTS {
            decoding.parser.last_literals = match steps.total[previous] {
                LONG_RUN => self.index - (previous + usize::from(steps.advance[previous]) + 1),
                total => usize::from(total - steps.match_len[previous]),
            };
        }
        decoding.parser.position = plan.window().start + self.index;
        decoding.written = self.to.addr() - decoding.output.as_ptr().addr();
        self.block
    }

    /// Leaves and has the refused step taken carefully, unless all it needs is a new plan.
    #[inline(always)]
    fn leave_stuck(self) {
        let Block { decoding, plan, .. } = self.leave();
        if plan.window().contains(&decoding.parser.position) {
            decoding.step();
        }
    }
}

/// Moves the calling branch out of the straight path.
#[cold]
fn rarely() {}

/// # Safety
///
/// `from` can be read and `to` written for `N` bytes. They may overlap.
#[inline(always)]
unsafe fn copy<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { ptr::copy(from, to, N) }
}

/// Copies `len` bytes, at most 256, in steps big enough that the branch is easy to predict.
///
/// # Safety
///
/// `from` can be read and `to` written for 256 bytes.
#[inline(always)]
unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        copy::<128>(from, to);
        if len > 128 {
            copy::<128>(from.add(128), to.add(128));
        }
    }
}
