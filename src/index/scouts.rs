//! Reading block headers ahead of the walk, in many places at once.
//!
//! A scout guesses where a header is and follows the chain from there. Guesses can be wrong,
//! since a stored block may hold another `.lzo`. So scouts report only which bytes lie at which
//! offsets. The one serial walk still decides what a block is, and finds its reads done.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use super::MAX_BLOCKS;
use super::file_input::{DENSE_STRIDE, Sighting};
use crate::container::lzop::{Frame, MAX_FRAME_HEADER};
use crate::sys::ReadAt;

const MAX_SCOUTS_PER_SCAN: u64 = 96;
const MAX_SCOUTS_IN_ALL: u64 = 256;
/// A scout's first search reads about one block, which must pay off.
const MIN_BLOCKS_PER_SCOUT: u64 = 12;
const MAX_STRIDE: u64 = 4 << 20;
const SEARCH_CHUNK: u64 = 124 << 10;
const SEARCHES_PER_SCOUT: u64 = 8;

static SCOUTS_OUT: AtomicU64 = AtomicU64::new(0);

/// What the blocks walked so far lead a scout to expect.
#[derive(Clone, Copy)]
pub struct Expectation {
    pub sample: Frame,
    /// Mean distance between two headers.
    pub stride: u64,
}

impl Expectation {
    pub fn scouts_for(self, bytes: u64) -> u64 {
        if !(DENSE_STRIDE..=MAX_STRIDE).contains(&self.stride) {
            return 0;
        }
        (bytes / self.stride / MIN_BLOCKS_PER_SCOUT).min(MAX_SCOUTS_PER_SCAN)
    }

    fn is_likely_header(self, bytes: &[u8]) -> bool {
        let usual = self.sample.decoded_len;
        Frame::parse(self.sample.format, bytes).is_ok_and(|frame| {
            // A payload holds enough zeros to mimic a header that has a short payload.
            (usual / 2..=usual * 2).contains(&frame.decoded_len)
                && frame.payload_len >= frame.decoded_len / 256
        })
    }
}

/// Scouts `range`, which starts at a true header. The sightings are in rising order.
pub fn scout<R: ReadAt>(file: &R, range: Range<u64>, expected: Expectation) -> Vec<Sighting> {
    let wanted = expected.scouts_for(range.end - range.start);
    let others = SCOUTS_OUT.fetch_add(wanted, Ordering::Relaxed);
    let count = wanted.min(MAX_SCOUTS_IN_ALL.saturating_sub(others)).max(1);
    let share = (range.end - range.start).div_ceil(count);
    let sightings = thread::scope(|scope| {
        let start_scout = |number: u64| {
            let start = range.start + number * share;
            let run = move || {
                let own_handle = file.another_handle();
                let mut scout = Scout {
                    file: own_handle.as_ref().unwrap_or(file),
                    file_size: range.end,
                    end: (start + share).min(range.end),
                    expected,
                    sightings: Vec::new(),
                    max_sightings: MAX_BLOCKS / count as usize,
                };
                // The walk meets a failing read again, and reports it.
                let _ = scout.explore(start, number == 0);
                scout.sightings
            };
            thread::Builder::new().spawn_scoped(scope, run).ok()
        };
        let scouts: Vec<_> = (0..count).filter_map(start_scout).collect();
        let reports = scouts.into_iter().filter_map(|scout| scout.join().ok());
        reports.flatten().collect()
    });
    SCOUTS_OUT.fetch_sub(wanted, Ordering::Relaxed);
    sightings
}

struct Scout<'a, R> {
    file: &'a R,
    file_size: u64,
    end: u64,
    expected: Expectation,
    sightings: Vec<Sighting>,
    max_sightings: usize,
}

impl<R: ReadAt> Scout<'_, R> {
    fn explore(&mut self, mut offset: u64, starts_at_header: bool) -> io::Result<()> {
        if starts_at_header {
            offset = self.follow(offset)?;
        }
        let mut chunk = Vec::new();
        let mut chunks_left = SEARCHES_PER_SCOUT * self.expected.stride.div_ceil(SEARCH_CHUNK);
        while offset < self.end && chunks_left > 0 {
            chunks_left -= 1;
            let len = SEARCH_CHUNK.min(self.expected.stride * 5 / 4);
            chunk.resize(len.min(self.file_size - offset) as usize, 0);
            self.file.fill_at(&mut chunk, offset)?;
            // Every length that a scout expects starts with a zero byte.
            let guess = memchr::memchr_iter(0, &chunk)
                .find(|&at| self.expected.is_likely_header(&chunk[at..]));
            offset = match guess {
                Some(at) => self.follow(offset + at as u64)?,
                None => offset + len - 8,
            };
        }
        Ok(())
    }

    /// Follows a chain until it leaves the scout's share or breaks; returns where to go on.
    fn follow(&mut self, start: u64) -> io::Result<u64> {
        let known = self.sightings.len();
        let mut offset = start;
        while offset < self.end
            && offset + MAX_FRAME_HEADER as u64 <= self.file_size
            && self.sightings.len() < self.max_sightings
        {
            let mut bytes = [0; MAX_FRAME_HEADER];
            self.file.fill_at(&mut bytes, offset)?;
            match Frame::parse(self.expected.sample.format, &bytes) {
                Ok(frame) => {
                    self.sightings.push((offset, bytes));
                    offset += frame.total_len() as u64;
                }
                // A guess that leads nowhere may have jumped over the true header.
                Err(_) if self.sightings.len() == known + 1 => {
                    self.sightings.truncate(known);
                    return Ok(start + 1);
                }
                Err(_) => return Ok(offset + 1),
            }
        }
        Ok(self.end)
    }
}
