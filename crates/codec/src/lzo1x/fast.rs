//! Takes planned steps with fixed-size copies, and leaves every other step to the careful decoder.

use std::ptr;

use super::careful::Decoding;
use super::plan::Plan;
use super::steps::{LONG_RUN, Planner, SLOTS, UNPLANNED, UNUSUAL, USUAL_ADVANCE, USUAL_MATCH};
use crate::{DecodeError, Job};

/// How many bytes a usual step copies for its match and its literals, whatever their lengths.
const MATCH_COPY: usize = USUAL_MATCH as usize;
const LITERAL_COPY: usize = 16;

/// The largest byte after a long run's opcode that keeps the step shorter than 256 bytes.
const MAX_RUN_EXTENSION: u8 = 231;

/// A planned step writes no further than this: a match and literals, each rounded up to 256.
const OUTPUT_MARGIN: usize = 512;

/// Always inlined, like all it calls, so that it is compiled for the caller's instruction set.
#[inline(always)]
pub fn decode_batch(jobs: &mut [Job<'_>], planner: Planner) {
    for jobs in jobs.chunks_mut(2) {
        match jobs {
            [a, b] => [a.result, b.result] = decode_pair(a, b, planner),
            [job] => {
                job.result = finish(
                    &mut Decoding::open(job.input, job.output),
                    &mut Plan::new(planner),
                )
            }
            _ => unreachable!("chunks have one or two jobs"),
        }
    }
}

/// Each step has to wait for the one before it to say where it starts. Steps from another block
/// fill the wait.
#[inline(always)]
fn decode_pair(a: &mut Job<'_>, b: &mut Job<'_>, planner: Planner) -> [Result<(), DecodeError>; 2] {
    let (a, plan_a) = (
        &mut Decoding::open(a.input, a.output),
        &mut Plan::new(planner),
    );
    let (b, plan_b) = (
        &mut Decoding::open(b.input, b.output),
        &mut Plan::new(planner),
    );
    while let Some(mut lane_a) = Lane::enter(a, plan_a)
        && let Some(mut lane_b) = Lane::enter(b, plan_b)
    {
        loop {
            if !lane_a.step() {
                lane_b.leave();
                lane_a.leave_stuck();
                break;
            }
            if !lane_b.step() {
                lane_a.leave();
                lane_b.leave_stuck();
                break;
            }
        }
    }
    [finish(a, plan_a), finish(b, plan_b)]
}

#[inline(always)]
fn finish(block: &mut Decoding<'_>, plan: &mut Plan) -> Result<(), DecodeError> {
    while let Some(mut lane) = Lane::enter(block, plan) {
        while lane.step() {}
        lane.leave_stuck();
    }
    loop {
        match block.outcome {
            Some(outcome) => return outcome,
            None => block.step(),
        }
    }
}

/// A block's progress, copied out so that it can live in registers.
struct Lane<'a, 'block> {
    block: &'a mut Decoding<'block>,
    plan: &'a Plan,
    /// The input from the start of the plan's window.
    window: *const u8,
    /// Where the next step starts in `window`. In the window, or one step beyond it.
    index: usize,
    output: *mut u8,
    written: usize,
    /// The output's length less [`OUTPUT_MARGIN`].
    limit: usize,
    last_literals: usize,
}

impl<'a, 'block> Lane<'a, 'block> {
    /// Plans ahead if need be. `None` once the block is over or near the end of either buffer.
    ///
    /// `plan` must be new or have served only this block.
    #[inline(always)]
    fn enter(block: &'a mut Decoding<'block>, plan: &'a mut Plan) -> Option<Self> {
        let parser = block.parser;
        let limit = block.output.len().saturating_sub(OUTPUT_MARGIN);
        if block.outcome.is_some() || block.written >= limit {
            return None;
        }
        if !plan.window().contains(&parser.position) {
            plan.fill(parser);
            if plan.window().is_empty() {
                return None;
            }
        }
        Some(Self {
            window: parser.input[plan.window().start..].as_ptr(),
            index: parser.position - plan.window().start,
            output: block.output.as_mut_ptr(),
            written: block.written,
            limit,
            last_literals: parser.last_literals,
            block,
            plan,
        })
    }

    /// Takes the next step if it is planned, valid and clear of the end of the output.
    #[inline(always)]
    fn step(&mut self) -> bool {
        let (steps, index) = (self.plan.steps(), self.index);
        // SAFETY: `index` starts inside the window and moves only by a planned step, which starts
        // inside the window too and is shorter than `OVERSHOOT`.
        unsafe { std::hint::assert_unchecked(index < SLOTS) };
        let Some(source) = self.written.checked_sub(steps.distance[index].into()) else {
            return false;
        };
        if self.written >= self.limit {
            return false;
        }
        let advance = steps.advance[index];
        if advance > USUAL_ADVANCE {
            rarely();
            // SAFETY: the checks above.
            return unsafe { self.unusual_step(source) };
        }
        // SAFETY: so short an advance belongs to a planned step, so the input has `INPUT_MARGIN`
        // bytes from `index`. The output has `OUTPUT_MARGIN` from `written`, and `source` is no
        // later than that.
        unsafe {
            copy::<MATCH_COPY>(self.output.add(source), self.output.add(self.written));
            self.written += usize::from(steps.match_len[index]);
            self.last_literals = steps.literals[index].into();
            self.index += usize::from(advance);
            let literals = self.window.add(self.index - self.last_literals);
            copy::<LITERAL_COPY>(literals, self.output.add(self.written));
        }
        self.written += self.last_literals;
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
        let (steps, index) = (self.plan.steps(), self.index);
        let match_len = usize::from(steps.match_len[index]);
        if steps.match_len[index] == UNPLANNED || source + match_len > self.written {
            return false;
        }
        let mut next = index + usize::from(steps.advance[index] & !UNUSUAL);
        let mut literals = usize::from(steps.literals[index]);
        if steps.literals[index] == LONG_RUN {
            // SAFETY: the step is planned, and this is the last byte of its header.
            let extension = unsafe { self.window.add(next).read() };
            if !(1..=MAX_RUN_EXTENSION).contains(&extension) {
                return false;
            }
            literals = 18 + usize::from(extension);
            next += 1 + literals;
        }
        // SAFETY: as for a usual step, since this is planned. Both margins allow for copies of 256.
        unsafe {
            let to = self.output.add(self.written);
            copy_long(self.output.add(source), to, match_len);
            copy_long(
                self.window.add(next - literals),
                to.add(match_len),
                literals,
            );
        }
        self.written += match_len + literals;
        self.index = next;
        self.last_literals = literals;
        true
    }

    #[inline(always)]
    fn leave(self) -> &'a mut Decoding<'block> {
        self.block.parser.position = self.plan.window().start + self.index;
        self.block.parser.last_literals = self.last_literals;
        self.block.written = self.written;
        self.block
    }

    /// Leaves and has the refused step taken carefully, unless all it needs is a new plan.
    #[inline(always)]
    fn leave_stuck(self) {
        let window = self.plan.window();
        let block = self.leave();
        if window.contains(&block.parser.position) {
            block.step();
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
