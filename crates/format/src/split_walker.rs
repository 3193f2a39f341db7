//! The walk of one of many readers that share a file, each from a cut at any offset.
//!
//! A reader finds its first block by [`Search`], or walks the headers from the top where that is
//! not sure. A search is evidence and not proof. So each reader, on passing the next cut, repeats
//! the next reader's search and fails unless it gives the block that truly follows. The first reader
//! starts from the real header, so if none fails, all were right.

use std::ops::Range;

use crate::error::{Result, Tolerance};
use crate::{Format, Input, Search, Step, Walker, check_landing};

pub struct SplitWalker {
    walker: Walker,
    /// Until the first step.
    cut: Option<u64>,
    /// Until the walk has passed it.
    next_cut: Option<u64>,
    /// Until the first step prepares the search.
    wants_search: bool,
    search: Option<Search>,
}

/// A walk that no other reader shares. It never goes back, so its input may be a pipe.
impl From<Walker> for SplitWalker {
    fn from(walker: Walker) -> Self {
        Self {
            walker,
            cut: None,
            next_cut: None,
            wants_search: false,
            search: None,
        }
    }
}

impl SplitWalker {
    /// Walks from the first block at or after `cuts.start`, and on past `cuts.end` for as long as
    /// it is asked to. The input must be able to go back, and its size need not be known.
    pub fn new(cuts: Range<u64>, may_search: bool) -> Self {
        Self {
            cut: Some(cuts.start).filter(|&cut| cut > 0),
            next_cut: Some(cuts.end),
            wants_search: may_search,
            ..Walker::default().into()
        }
    }

    /// The walk is arranged so that the input's source only moves forward. After one seek back,
    /// Hadoop's S3 client makes a request for each 64 KiB.
    pub fn step(&mut self, input: &mut impl Input) -> Result<Step> {
        if std::mem::take(&mut self.wants_search) {
            self.search = Search::prepare(input)?;
        }
        let input = &mut self.keeping(input);
        let step = match self.cut.take() {
            Some(cut) => {
                self.walker = self.search(input, cut)?.unwrap_or_default();
                skip_to(&mut self.walker, input, cut)?
            }
            None => self.walker.step(input)?,
        };
        let is_past = |cut: &mut u64| match &step {
            Step::Member(..) => false,
            Step::Block { offset, .. } => offset >= cut,
            // Damage that no reader can accept is the better error.
            Step::End(ending) => ending.loss(Tolerance::Truncated).is_none(),
        };
        if let Some(cut) = self.next_cut.take_if(is_past) {
            self.check_next_start(input, cut, &step)?;
        }
        Ok(step)
    }

    /// Says that the caller is done with the blocks before `offset`.
    pub fn release_before(&self, input: &mut impl Input, offset: u64) {
        self.keeping(input).release_before(offset);
    }

    fn keeping<'a, I>(&self, input: &'a mut I) -> Keeping<'a, I> {
        let kept = match (self.search, self.next_cut) {
            (Some(search), Some(cut)) => search.reach(cut),
            _ => 0..0,
        };
        Keeping { input, kept }
    }

    /// A walk that has not yet passed the first block at or after `cut`, if a search finds one.
    fn search(&self, input: &mut impl Input, cut: u64) -> Result<Option<Walker>> {
        (self.search).map_or(Ok(None), |search| search.walker_before(input, cut))
    }

    fn check_next_start(&self, input: &mut impl Input, cut: u64, next: &Step) -> Result<()> {
        // No reader starts at the end of the file.
        if matches!(next, Step::End(_)) && !input.probe(cut.saturating_add(1))? {
            return Ok(());
        }
        let Some(mut searched) = self.search(input, cut)? else {
            return Ok(());
        };
        let searched = skip_to(&mut searched, input, cut)?;
        let remedy = "set lzofs.scan=true to read this file";
        check_landing(cut, block(&searched), block(next), remedy)
    }
}

/// Releases no byte of `kept` until the walk has left them all behind, since the search at the next
/// cut will want them again.
struct Keeping<'a, I> {
    input: &'a mut I,
    kept: Range<u64>,
}

impl<I: Input> Input for Keeping<'_, I> {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        self.input.peek(offset, len)
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        self.input.reaches(end)
    }

    fn release_before(&mut self, offset: u64) {
        match self.kept.contains(&offset) {
            true => self.input.release_before(self.kept.start),
            false => self.input.release_before(offset),
        }
    }

    fn is_exact(&self) -> bool {
        self.input.is_exact()
    }
}

/// The first block at or after `cut`, or else the end.
fn skip_to(walker: &mut Walker, input: &mut impl Input, cut: u64) -> Result<Step> {
    loop {
        match walker.skip(input)? {
            Step::Member(..) => {}
            Step::Block { offset, .. } if offset < cut => {}
            step => return Ok(step),
        }
    }
}

fn block(step: &Step) -> Option<(u64, Format)> {
    match step {
        Step::Block { offset, frame, .. } => Some((*offset, frame.format)),
        Step::Member(..) | Step::End(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use lzofs_samples::{deflate, member, text};

    use super::*;

    fn offsets_in(mut file: &[u8], cuts: Range<u64>) -> Vec<u64> {
        let (mut walker, mut offsets) = (SplitWalker::new(cuts.clone(), true), Vec::new());
        loop {
            match walker.step(&mut file).unwrap() {
                Step::Member(..) => {}
                Step::Block { offset, .. } if offset < cuts.end => offsets.push(offset),
                _ => return offsets,
            }
        }
    }

    #[test]
    fn splits_at_any_cuts_share_out_every_block_once() {
        let (mut rng, content) = (Rng::with_seed(1), text(1, 6 << 20));
        let lzop = member(content.chunks(50_000));
        let nested = member(lzop.chunks(200_000));
        for file in [deflate(content.chunks(70_000), 70_000), nested, lzop] {
            let size = file.len() as u64;
            assert!(size > 1 << 20, "too short for a search");
            let all = offsets_in(&file, 0..u64::MAX);
            let mut cuts = vec![0, 1, size - 9, size + 1];
            cuts.extend((0..8).map(|_| rng.u64(..size)));
            cuts.extend((0..8).map(|_| all[rng.usize(..all.len())] + rng.u64(0..2)));
            cuts.sort_unstable();
            let splits = cuts.windows(2).map(|cuts| cuts[0]..cuts[1]);
            let found: Vec<_> = splits.flat_map(|cuts| offsets_in(&file, cuts)).collect();
            assert_eq!(found, all);
        }
    }
}
