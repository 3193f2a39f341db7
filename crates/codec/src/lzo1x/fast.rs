//! Takes planned steps with fixed-size copies, and leaves every other step to the careful decoder.

use std::{iter, ptr};

use super::blend::{self, Blend};
use super::careful::Decoding;
use super::plan::{INPUT_LEAD, Plan};
use super::steps::{
    LONG_RUN, LeapPlanner, MAX_PLANNED_MATCH, MAX_SHORT_RUN, Planner, SLOTS, Steps,
};
use super::width::{NARROW, WIDE, Width};
use crate::{DecodeError, Job};

/// The largest byte after a long run's opcode that keeps the step shorter than 256 bytes.
const MAX_RUN_EXTENSION: u8 = 231;

/// A planned step writes no further than this: a match and literals, each rounded up to 256.
const OUTPUT_MARGIN: usize = 512;

/// The parts of the decoder that differ between instruction sets.
#[derive(Clone, Copy)]
pub struct Build<B> {
    pub planner: Planner,
    /// Leaps take a table look-up in a register, which not every processor has.
    pub leap_planner: Option<LeapPlanner>,
    pub wide: B,
}

/// Always inlined, like all it calls, so that it is compiled for the caller's instruction set.
#[inline(always)]
pub fn decode_batch(jobs: &mut [Job<'_>], build: Build<impl Blend<WIDE>>) {
    let mut jobs = jobs.iter_mut();
    while let Some(job) = jobs.next() {
        let mut first = Block::open(job, build.planner);
        let mut second = jobs.next().map(|job| Block::open(job, build.planner));
        if let Some(second) = &mut second {
            decode_pair(&mut first, second, build.wide);
        }
        for block in iter::once(&mut first).chain(&mut second) {
            *block.result = block.finish(build);
        }
    }
}

/// Each step has to wait for the one before it to say where it starts. Steps from another block
/// fill the wait.
#[inline(always)]
fn decode_pair(a: &mut Block<'_>, b: &mut Block<'_>, wide: impl Blend<WIDE>) {
    while let Some(a) = Lane::enter(a)
        && let Some(b) = Lane::enter(b)
    {
        if a.block.width.is_narrow() && b.block.width.is_narrow() {
            a.run_beside(b, blend::narrow);
        } else {
            a.run_beside(b, wide);
        }
    }
}

/// A block being decoded, with the plan that is made for it alone.
struct Block<'a> {
    decoding: Decoding<'a>,
    plan: Plan,
    width: Width,
    result: &'a mut Result<(), DecodeError>,
}

impl<'a> Block<'a> {
    /// Takes the first steps, which are too near the start of the input to be planned.
    #[inline(always)]
    fn open(job: &'a mut Job<'_>, planner: Planner) -> Self {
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
    fn finish(&mut self, build: Build<impl Blend<WIDE>>) -> Result<(), DecodeError> {
        while let Some(lane) = Lane::enter(self) {
            if lane.block.width.is_narrow() {
                lane.run(blend::narrow, build.leap_planner);
            } else {
                lane.run(build.wide, build.leap_planner);
            }
        }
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

/// A block's progress, copied out so that it can live in registers.
struct Lane<'a, 'block> {
    block: &'a mut Block<'block>,
    /// Where the plan's window starts in the input.
    window: *const u8,
    /// Where the next step starts in `window`. In the window, or one step beyond it.
    index: usize,
    output: *mut u8,
    written: usize,
    /// The output's length less [`OUTPUT_MARGIN`].
    limit: usize,
    /// Where the last step started in `window`, or [`SLOTS`] before the first.
    previous: usize,
}

impl<'a, 'block> Lane<'a, 'block> {
    /// Plans ahead if need be. `None` once the block is over or near the end of either buffer.
    #[inline(always)]
    fn enter(block: &'a mut Block<'block>) -> Option<Self> {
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
        Some(Self {
            // Taken from the whole input, since a load can start before the window.
            window: parser.input.as_ptr().wrapping_add(plan.window().start),
            index: parser.position - plan.window().start,
            output: decoding.output.as_mut_ptr(),
            written: decoding.written,
            limit,
            previous: SLOTS,
            block,
        })
    }

    /// With no other block to fill the waits, leaps halve their number.
    #[inline(always)]
    fn run<const N: usize>(mut self, blend: impl Blend<N>, leap_planner: Option<LeapPlanner>) {
        if leap_planner.is_some_and(|planner| self.block.plan.add_leaps(planner)) {
            // SAFETY: the plan has its leaps.
            while unsafe { self.leap(blend) } {}
        } else {
            while self.step(blend) {}
        }
        self.leave_stuck();
    }

    #[inline(always)]
    fn run_beside<const N: usize>(mut self, mut other: Lane<'_, '_>, blend: impl Blend<N>) {
        loop {
            if !self.step(blend) {
                other.leave();
                return self.leave_stuck();
            }
            if !other.step(blend) {
                self.leave();
                return other.leave_stuck();
            }
        }
    }

    /// What the plan holds for the next step in one of its arrays.
    #[inline(always)]
    fn planned<T: Copy>(&self, field: impl Fn(&Steps) -> &[T; SLOTS]) -> T {
        // SAFETY: `index` starts inside the window and moves only by a planned step, which starts
        // inside the window too and is shorter than `OVERSHOOT`.
        unsafe { *field(self.block.plan.steps()).get_unchecked(self.index) }
    }

    #[inline(always)]
    fn step<const N: usize>(&mut self, blend: impl Blend<N>) -> bool {
        self.step_of_any_kind(blend) != Step::Refused
    }

    #[inline(always)]
    fn step_of_any_kind<const N: usize>(&mut self, blend: impl Blend<N>) -> Step {
        let next = self.index + usize::from(self.planned(|steps| &steps.advance));
        // SAFETY: that is where the plan says the step leads.
        unsafe { self.step_to(next, blend) }
    }

    /// Takes a step, and after a usual one another, whose end is known before its start.
    ///
    /// # Safety
    ///
    /// The plan has its leaps.
    #[inline(always)]
    unsafe fn leap<const N: usize>(&mut self, blend: impl Blend<N>) -> bool {
        let after_both = self.index + usize::from(self.planned(|steps| &steps.leap));
        let last = match self.step_of_any_kind(blend) {
            // SAFETY: the leap of a usual step is its advance plus the next one's.
            Step::Usual => unsafe { self.step_to(after_both, blend) },
            other => other,
        };
        last != Step::Refused
    }

    /// Takes the next step if it is planned, valid and clear of the end of the output.
    ///
    /// # Safety
    ///
    /// If the step is a usual one, `next` is `index` plus its advance.
    #[inline(always)]
    unsafe fn step_to<const N: usize>(&mut self, next: usize, blend: impl Blend<N>) -> Step {
        const { assert!(N <= INPUT_LEAD && N <= MAX_PLANNED_MATCH as usize) };
        let distance = self.planned(|steps| &steps.distance);
        let Some(source) = self.written.checked_sub(distance.into()) else {
            return Step::Refused;
        };
        if self.written >= self.limit {
            return Step::Refused;
        }
        let total = usize::from(self.planned(|steps| &steps.total));
        if total > N {
            rarely();
            if N == NARROW {
                self.block.width.count_misfit();
                if !self.block.width.is_narrow() {
                    return Step::Refused;
                }
            }
            // SAFETY: the checks above.
            return unsafe { self.unusual_step(source) };
        }
        // SAFETY: so small a total belongs to a planned step, so the input has `INPUT_LEAD` bytes
        // before `index`, which `total` does not exceed. It has `INPUT_MARGIN` from there on, and
        // such a step advances by at most 23. The output has `OUTPUT_MARGIN` from `written`, and
        // `source` is no later than that.
        unsafe {
            let matched = self.output.add(source).cast::<[u8; N]>().read();
            // The literals end the step in both buffers, so this puts them right after the match.
            let literals = self.window.add(next).sub(total).cast::<[u8; N]>().read();
            let step = blend(matched, literals, self.planned(|steps| &steps.match_len));
            self.output.add(self.written).cast::<[u8; N]>().write(step);
        }
        (self.previous, self.index) = (self.index, next);
        self.written += total;
        Step::Usual
    }

    /// Takes the next step if it is planned, each length fits in a byte and the match does not
    /// overlap itself.
    ///
    /// # Safety
    ///
    /// `written` is below `limit`, and `source` is no later than `written`.
    #[inline(always)]
    unsafe fn unusual_step(&mut self, source: usize) -> Step {
        let match_len = usize::from(self.planned(|steps| &steps.match_len));
        if match_len > MAX_PLANNED_MATCH.into() || source + match_len > self.written {
            return Step::Refused;
        }
        let total = self.planned(|steps| &steps.total);
        let mut next = self.index + usize::from(self.planned(|steps| &steps.advance));
        let mut literals = usize::from(total) - match_len;
        // SAFETY: as for a usual step, since this is planned. Both margins allow for copies of 256.
        unsafe {
            let to = self.output.add(self.written);
            copy_long(self.output.add(source), to, match_len);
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
        }
        (self.previous, self.index) = (self.index, next);
        self.written += match_len + literals;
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
        decoding.written = self.written;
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
