//! Sending scouts to read block headers in many places at once, so that the walk finds its reads
//! done.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Instant;

use lzofs_format::{Format, MAX_BLOCKS};
use lzofs_storage::Object;

use super::Turn;
use super::file_input::{DENSE_STRIDE, HeaderBytes, SLOW_READ};
use super::scout::{Expectation, Scout};

const MAX_SCOUTS_PER_SCAN: u64 = 96;
/// A scout's first search reads about one block, which must pay off.
const MIN_BLOCKS_PER_SCOUT: u64 = 12;
/// The same where reads do not wait, and a thread and a search cost as much as hundreds of them.
const MIN_CACHED_BLOCKS_PER_SCOUT: u64 = 2048;
/// How many reads a scout of cached pages makes between looks at the clock.
const TIMED_READS: usize = 64;
/// What the first searches of all scouts may read in a scan that spares bytes.
const SPARING_SEARCHES: u64 = 3 << 20;
const MAX_STRIDE: u64 = 4 << 20;
/// Scouts that share a thread, where the storage can be asked ahead. That saves a sleep and a wake-up
/// for each read, which on a fast disk cost more than the read.
const PARTY: u64 = 24;

fn scouts_for(stride: u64, bytes: u64, waits: bool) -> u64 {
    match waits {
        _ if !(DENSE_STRIDE..=MAX_STRIDE).contains(&stride) => 0,
        true => (bytes / stride / MIN_BLOCKS_PER_SCOUT).min(MAX_SCOUTS_PER_SCAN),
        false => bytes / stride / MIN_CACHED_BLOCKS_PER_SCOUT,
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
        let wanted = scouts_for(expected.stride, range.end - start, waits);
        (wanted > 1).then_some(())?;
        self.done.push((format, waits));
        let count = match waits {
            true if self.turn.spares_bytes => {
                wanted.min(SPARING_SEARCHES / expected.stride * 4 / 5)
            }
            true => wanted,
            false => wanted.min(lzofs_threads::cores() as u64),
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
        let (out, in_flight) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
        let has_failed = &AtomicBool::new(false);
        let (file, turn) = (self.file, self.turn);
        let max_reads = MAX_BLOCKS / count as usize;
        // What is asked for ahead cannot make way for another scan.
        let asks_ahead = waits && turn.is_awaited() && file.can_be_asked_ahead();
        let party = if asks_ahead { PARTY } else { 1 };
        let follow = |scouts: &mut [Scout]| {
            let own_handle = file.another_handle();
            let file = own_handle.as_deref().unwrap_or(file);
            let read =
                |offset, into: &mut [u8]| turn.request(in_flight, || file.read_at(offset, into));
            let ask_ahead = |scout: &Scout| {
                if asks_ahead && let Some(range) = scout.next_read() {
                    file.ask_ahead(range);
                }
            };
            scouts.iter().for_each(ask_ahead);
            let mut timed_from = Instant::now();
            for reads in 1..=max_reads {
                // Where the cached pages end, a few scouts stop so that many more can take over.
                let has_slowed = !waits
                    && reads % TIMED_READS == 0
                    && std::mem::replace(&mut timed_from, Instant::now()).elapsed()
                        > SLOW_READ * 4 * TIMED_READS as u32;
                if has_slowed || scouts.iter().all(|scout| scout.next_read().is_none()) {
                    return;
                }
                for scout in &mut *scouts {
                    // One failure sends all scouts home. The walk meets it again, and reports it.
                    if has_failed.load(Relaxed) || scout.advance(read).is_err() {
                        return has_failed.store(true, Relaxed);
                    }
                    ask_ahead(scout);
                }
            }
        };
        let new_scout = |number: u64| {
            let start = range.start + number * share;
            let share = start..(start + share).min(range.end);
            Scout::new(expected, share, range.end, number == 0)
        };
        thread::scope(|scope| {
            let start_party = |first: u64| {
                let mut scouts = Vec::from_iter((first..count.min(first + party)).map(new_scout));
                let place = turn.start_scouts(scouts.len(), out);
                let run = move || {
                    follow(&mut scouts);
                    drop(place);
                    scouts
                };
                let thread = thread::Builder::new().stack_size(256 << 10);
                thread.spawn_scoped(scope, run).ok()
            };
            let parties =
                Vec::from_iter((0..count).step_by(party as usize).filter_map(start_party));
            let scouts = parties.into_iter().filter_map(|party| party.join().ok());
            scouts.flatten().flat_map(|scout| scout.seen).collect()
        })
    }
}
