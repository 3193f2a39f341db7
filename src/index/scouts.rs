//! Reading block headers ahead of the walk, in many places at once.
//!
//! A scout guesses where a header is and follows the chain from there. Guesses can be wrong,
//! since a stored block may hold another `.lzo`. So scouts report only which bytes lie at which
//! offsets. The one serial walk still decides what a block is, and finds its reads done.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use super::file_input::{DENSE_STRIDE, HeaderBytes, SLOW_READ};
use super::{MAX_BLOCKS, Turn};
use crate::container::{Container, END_OF_STREAM, Format, Frame};
use crate::error::Result;
use crate::storage::Object;
use crate::sys;

const MAX_SCOUTS_PER_SCAN: u64 = 96;
/// A scout's first search reads about one block, which must pay off.
const MIN_BLOCKS_PER_SCOUT: u64 = 12;
/// The same where reads do not wait, and a thread and a search cost as much as hundreds of them.
const MIN_CACHED_BLOCKS_PER_SCOUT: u64 = 2048;
/// How many reads a scout of cached pages makes between looks at the clock.
const TIMED_READS: usize = 64;
const MAX_STRIDE: u64 = 4 << 20;
const SEARCH_CHUNK: u64 = 124 << 10;
const SEARCHES_PER_SCOUT: u64 = 8;
const LEAD: usize = END_OF_STREAM.len();

/// What the blocks walked so far lead a scout to expect.
#[derive(Clone, Copy)]
pub struct Expectation {
    pub sample: Frame,
    /// Mean distance between two headers.
    pub stride: u64,
}

impl Expectation {
    fn scouts_for(self, bytes: u64, waits: bool) -> u64 {
        if !(DENSE_STRIDE..=MAX_STRIDE).contains(&self.stride) {
            return 0;
        }
        let blocks = bytes / self.stride;
        match waits {
            true => (blocks / MIN_BLOCKS_PER_SCOUT).min(MAX_SCOUTS_PER_SCAN),
            false => blocks / MIN_CACHED_BLOCKS_PER_SCOUT,
        }
    }

    /// `bytes` start with the last ones of the frame before.
    fn frame(self, bytes: &[u8]) -> Option<Frame> {
        let (lead, head) = bytes.split_at_checked(LEAD)?;
        let format = self.sample.format;
        let frame = Frame::parse(format, head).ok();
        frame.filter(|_| format.container() == Container::Lzop || lead == END_OF_STREAM)
    }

    fn is_likely(self, frame: Frame) -> bool {
        let usual = self.sample.decoded_len;
        // A payload holds enough zeros to mimic a header that has a short payload.
        (usual / 2..=usual * 2).contains(&frame.decoded_len)
            && frame.payload_len >= frame.decoded_len / 256
    }
}

/// The scouts of one scan.
pub struct Scouting<'a> {
    file: &'a dyn Object,
    turn: Turn<'a>,
    /// The formats that were scouted, each with whether reads waited.
    done: Vec<(Format, bool)>,
}

impl<'a> Scouting<'a> {
    pub fn new(file: &'a dyn Object, turn: Turn<'a>) -> Self {
        let done = Vec::new();
        Self { file, turn, done }
    }

    /// Scouts the file from the true header at `start` on, if that is worth it and not done yet.
    /// What was seen is in rising order.
    pub fn scout(
        &mut self,
        start: u64,
        expected: Expectation,
        waits: bool,
    ) -> Option<Vec<HeaderBytes>> {
        let format = expected.sample.format;
        if self.done.contains(&(format, true)) || self.done.contains(&(format, waits)) {
            return None;
        }
        let range = start..self.file.status().size();
        let wanted = expected.scouts_for(range.end - start, waits);
        (wanted > 1).then_some(())?;
        self.done.push((format, waits));
        let count = match waits {
            true => wanted,
            false => wanted.min(sys::cores() as u64),
        };
        (count > 1).then(|| self.send_out(count, range, expected, waits))
    }

    fn send_out(
        &self,
        count: u64,
        range: Range<u64>,
        expected: Expectation,
        waits: bool,
    ) -> Vec<HeaderBytes> {
        let share = (range.end - range.start).div_ceil(count);
        let (running, has_failed) = (&AtomicUsize::new(0), &AtomicBool::new(false));
        let (file, turn) = (self.file, self.turn);
        thread::scope(|scope| {
            let start_scout = |number: u64| {
                let start = range.start + number * share;
                let place = turn.start_scout(|| running.load(Relaxed) == 0);
                running.fetch_add(1, Relaxed);
                let run = move || {
                    let own_handle = file.another_handle();
                    let mut scout = Scout {
                        file: own_handle.as_deref().unwrap_or(file),
                        turn,
                        has_failed,
                        end: (start + share).min(range.end),
                        expected,
                        seen: Vec::new(),
                        max_seen: MAX_BLOCKS / count as usize,
                        timed_from: (!waits).then(Instant::now),
                    };
                    // The walk meets a failing read again, and reports it.
                    if scout.explore(start, number == 0).is_err() {
                        has_failed.store(true, Relaxed);
                    }
                    running.fetch_sub(1, Relaxed);
                    drop(place);
                    scout.seen
                };
                let thread = thread::Builder::new().stack_size(256 << 10);
                thread.spawn_scoped(scope, run).ok()
            };
            let scouts: Vec<_> = (0..count).filter_map(start_scout).collect();
            let reports = scouts.into_iter().filter_map(|scout| scout.join().ok());
            reports.collect::<Vec<_>>().concat()
        })
    }
}

struct Scout<'a> {
    file: &'a dyn Object,
    turn: Turn<'a>,
    /// One failure sends all scouts home.
    has_failed: &'a AtomicBool,
    end: u64,
    expected: Expectation,
    seen: Vec<HeaderBytes>,
    max_seen: usize,
    /// Of a scout that stops where the cached pages do, so that many more take over.
    timed_from: Option<Instant>,
}

impl Scout<'_> {
    fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.turn.request(|| self.file.read_at(offset, into))
    }

    fn explore(&mut self, mut offset: u64, starts_at_header: bool) -> Result<()> {
        if starts_at_header {
            offset = self.follow(offset)?;
        }
        let (expected, file_size) = (self.expected, self.file.status().size());
        let mut chunk = Vec::new();
        let mut chunks_left = SEARCHES_PER_SCOUT * expected.stride.div_ceil(SEARCH_CHUNK);
        while offset < self.end && chunks_left > 0 && !self.has_failed.load(Relaxed) {
            chunks_left -= 1;
            let (start, len) = (
                offset - LEAD as u64,
                SEARCH_CHUNK.min(expected.stride * 5 / 4),
            );
            chunk.resize(len.min(file_size - start) as usize, 0);
            self.read(start, &mut chunk)?;
            // Every length that a scout expects starts with a zero byte.
            let guess = memchr::memchr_iter(0, &chunk[LEAD..]).find(|&at| {
                let frame = expected.frame(&chunk[at..]);
                frame.is_some_and(|frame| expected.is_likely(frame))
            });
            offset = match guess {
                Some(at) => self.follow(offset + at as u64)?,
                None => start + len - 8,
            };
        }
        Ok(())
    }

    /// Follows a chain until it leaves the scout's share or breaks; returns where to go on.
    fn follow(&mut self, start: u64) -> Result<u64> {
        let (known, file_size) = (self.seen.len(), self.file.status().size());
        let mut offset = start;
        while offset < self.end && self.may_go_on() {
            let mut header = HeaderBytes {
                offset: offset - LEAD as u64,
                bytes: Default::default(),
            };
            if header.offset + header.bytes.len() as u64 > file_size {
                break;
            }
            self.read(header.offset, &mut header.bytes)?;
            match self.expected.frame(&header.bytes) {
                Some(frame) => {
                    self.seen.push(header);
                    offset += frame.total_len() as u64;
                }
                // A guess that leads nowhere may have jumped over the true header.
                None if self.seen.len() == known + 1 => {
                    self.seen.truncate(known);
                    return Ok(start + 1);
                }
                None => return Ok(offset + 1),
            }
        }
        Ok(self.end)
    }

    fn may_go_on(&mut self) -> bool {
        let count = self.seen.len();
        let has_slowed = count % TIMED_READS == TIMED_READS - 1
            && self.timed_from.as_mut().is_some_and(|from| {
                std::mem::replace(from, Instant::now()).elapsed()
                    > SLOW_READ * 4 * TIMED_READS as u32
            });
        count < self.max_seen && !has_slowed && !self.has_failed.load(Relaxed)
    }
}
