//! Decodes a batch of blocks: planned steps in lanes, and every other step with the careful decoder.

use std::iter;

use super::blend::Blend;
use super::lane::{Block, Lane};
use super::steps::{LeapPlanner, Planner};
use super::width::{NARROW, WIDE};
use crate::{DecodeError, Job};

/// The parts of the decoder that differ between instruction sets.
#[derive(Clone, Copy)]
pub struct Build<Narrow, Wide> {
    pub planner: Planner,
    /// Leaps take a table look-up in a register, which not every processor has.
    pub leap_planner: Option<LeapPlanner>,
    pub narrow: Narrow,
    pub wide: Wide,
}

/// Always inlined, like all it calls, so that it is compiled for the caller's instruction set.
#[inline(always)]
pub fn decode_batch(jobs: &mut [Job<'_>], build: Build<impl Blend<NARROW>, impl Blend<WIDE>>) {
    let mut jobs = jobs.iter_mut();
    while let Some(job) = jobs.next() {
        let mut first = Block::open(job, build.planner);
        let mut second = jobs.next().map(|job| Block::open(job, build.planner));
        if let Some(second) = &mut second {
            build.decode_pair(&mut first, second);
        }
        for block in iter::once(&mut first).chain(&mut second) {
            *block.result = build.finish(block);
        }
    }
}

impl<Narrow: Blend<NARROW>, Wide: Blend<WIDE>> Build<Narrow, Wide> {
    /// Each step has to wait for the one before it to say where it starts. Steps from another block
    /// fill the wait.
    #[inline(always)]
    fn decode_pair(self, a: &mut Block<'_>, b: &mut Block<'_>) {
        while let Some(a) = Lane::enter(a)
            && let Some(b) = Lane::enter(b)
        {
            if a.is_narrow() && b.is_narrow() {
                a.run_beside(b, self.narrow);
            } else {
                a.run_beside(b, self.wide);
            }
        }
    }

    #[inline(always)]
    fn finish(self, block: &mut Block<'_>) -> Result<(), DecodeError> {
        while let Some(lane) = Lane::enter(block) {
            if lane.is_narrow() {
                lane.run(self.narrow, self.leap_planner);
            } else {
                lane.run(self.wide, self.leap_planner);
            }
        }
        block.finish_carefully()
    }
}
