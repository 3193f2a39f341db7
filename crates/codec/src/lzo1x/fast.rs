//! Takes planned steps with fixed-size copies, and leaves every other step to the careful decoder.

use std::ptr;

use super::blend::{self, Blend};
use super::careful::Decoding;
use super::plan::{INPUT_LEAD, Plan};
use super::steps::{LONG_RUN, MAX_PLANNED_MATCH, MAX_SHORT_RUN, Planner, SLOTS};
use super::width::{NARROW, WIDE, Width};
use crate::{DecodeError, Job};

/// The largest byte after a long run's opcode that keeps the step shorter than 256 bytes.
const MAX_RUN_EXTENSION: u8 = 231;

/// A planned step writes no further than this: a match and literals, each rounded up to 256.
const OUTPUT_MARGIN: usize = 512;

/// Always inlined, like all it calls, so that it is compiled for the caller's instruction set.
#[inline(always)]
pub fn decode_batch(jobs: &mut [Job<'_>], planner: Planner, wide: impl Blend<WIDE>) {
    for jobs in jobs.chunks_mut(2) {
        match jobs {
            [a, b] => {
                let mut first = Block::open(a.input, a.output, planner);
                let mut second = Block::open(b.input, b.output, planner);
                decode_pair(&mut first, &mut second, wide);
                [a.result, b.result] = [first.finish(wide), second.finish(wide)];
            }
            [job] => job.result = Block::open(job.input, job.output, planner).finish(wide),
            _ => unreachable!("chunks have one or two jobs"),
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
}

impl<'a> Block<'a> {
    /// Takes the first steps, which are too near the start of the input to be planned.
    #[inline(always)]
    fn open(input: &'a [u8], output: &'a mut [u8], planner: Planner) -> Self {
        let mut decoding = Decoding::open(input, output);
        while decoding.outcome.is_none() && decoding.parser.position < INPUT_LEAD {
            decoding.step();
        }
        Self {
            decoding,
            plan: Plan::new(planner),
            width: Width::default(),
        }
    }

    #[inline(always)]
    fn finish(&mut self, wide: impl Blend<WIDE>) -> Result<(), DecodeError> {
        while let Some(lane) = Lane::enter(self) {
            if lane.block.width.is_narrow() {
                lane.run(blend::narrow);
            } else {
                lane.run(wide);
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

    #[inline(always)]
    fn run<const N: usize>(mut self, blend: impl Blend<N>) {
        while self.step(blend) {}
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

    /// Takes the next step if it is planned, valid and clear of the end of the output. A usual
    /// step is one that fits in a store of `N` bytes.
    #[inline(always)]
    fn step<const N: usize>(&mut self, blend: impl Blend<N>) -> bool {
        const { assert!(N <= INPUT_LEAD && N <= MAX_PLANNED_MATCH as usize) };
        let (steps, index) = (self.block.plan.steps(), self.index);
        // SAFETY: `index` starts inside the window and moves only by a planned step, which starts
        // inside the window too and is shorter than `OVERSHOOT`.
        unsafe { std::hint::assert_unchecked(index < SLOTS) };
        let Some(source) = self.written.checked_sub(steps.distance[index].into()) else {
            return false;
        };
        if self.written >= self.limit {
            return false;
        }
        let total = usize::from(steps.total[index]);
        if total > N {
            rarely();
            if N == NARROW {
                self.block.width.count_misfit();
                if !self.block.width.is_narrow() {
                    return false;
                }
            }
            // SAFETY: the checks above.
            return unsafe { self.unusual_step(source) };
        }
        let next = index + usize::from(steps.advance[index]);
        // SAFETY: so small a total belongs to a planned step, so the input has `INPUT_LEAD` bytes
        // before `index` and `INPUT_MARGIN` from it on, and `total` is no more than the former. The
        // output has `OUTPUT_MARGIN` from `written`, and `source` is no later than that.
        unsafe {
            let matched = self.output.add(source).cast::<[u8; N]>().read();
            // The literals end the step in both buffers, so this puts them right after the match.
            let literals = self.window.add(next).sub(total).cast::<[u8; N]>().read();
            let step = blend(matched, literals, steps.match_len[index]);
            self.output.add(self.written).cast::<[u8; N]>().write(step);
        }
        (self.previous, self.index) = (index, next);
        self.written += total;
        true
    }

    /// Takes the next step if it is planned, each length fits in a byte and the match does not
    /// overlap itself.
    ///
    /// # Safety
    ///
    /// `written` is below `limit`, and `source` is no later than `written`.
    #[inline(always)]
    unsafe fn unusual_step(&mut self, source: usize) -> bool {
        let (steps, index) = (self.block.plan.steps(), self.index);
        if steps.match_len[index] > MAX_PLANNED_MATCH {
            return false;
        }
        let match_len = usize::from(steps.match_len[index]);
        if source + match_len > self.written {
            return false;
        }
        let mut next = index + usize::from(steps.advance[index]);
        let mut literals = usize::from(steps.total[index]) - match_len;
        // SAFETY: as for a usual step, since this is planned. Both margins allow for copies of 256.
        unsafe {
            let to = self.output.add(self.written);
            copy_long(self.output.add(source), to, match_len);
            if steps.total[index] == LONG_RUN {
                let extension = self.window.add(next).read();
                if !(1..=MAX_RUN_EXTENSION).contains(&extension) {
                    return false;
                }
                literals = usize::from(MAX_SHORT_RUN) + usize::from(extension);
                copy_long(self.window.add(next + 1), to.add(match_len), literals);
                next += 1 + literals;
            } else {
                copy::<WIDE>(self.window.add(next - literals), to.add(match_len));
            }
        }
        (self.previous, self.index) = (index, next);
        self.written += match_len + literals;
        true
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
