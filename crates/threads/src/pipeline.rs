//! Parallel work on a stream, with its order kept and its memory bounded.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use crate::interrupt;
use crate::sync::{Condvar, Mutex, MutexGuard};

/// A thread that is done before its turn goes on with another slot, so the slowest sets no pace.
const SLOTS_PER_THREAD: usize = 3;

struct Intake<F> {
    fill: F,
    next_ticket: u64,
    ended: bool,
}

struct Outlet<S, E> {
    /// The most recently used is last.
    spare: Vec<S>,
    /// By ticket. The one that is being drained is taken out, so no other thread finds its turn.
    finished: BTreeMap<u64, Result<S, E>>,
    now_serving: u64,
    failure: Option<E>,
    stopped: bool,
}

/// Each of `threads` threads repeats three steps on a slot: `fill` (one thread at a time; `false`
/// ends the stream), the work that `new_worker` made for that thread (all at once) and `drain` (in
/// the order of filling).
///
/// Everything filled before the first error is drained, and nothing after it. `stop_input` is
/// then called, and must end any `fill` that waits for input.
pub fn ordered_pipeline<S: Default + Send, W: FnMut(&mut S), E: Send>(
    threads: usize,
    fill: impl FnMut(&mut S) -> Result<bool, E> + Send,
    new_worker: impl Fn() -> W + Sync,
    drain: impl FnMut(&mut S) -> Result<(), E> + Send,
    stop_input: impl Fn() + Sync,
) -> Result<(), E> {
    let intake = Mutex::new(Intake {
        fill,
        next_ticket: 0,
        ended: false,
    });
    let slots = std::iter::repeat_with(S::default).take(threads.max(1) * SLOTS_PER_THREAD);
    let outlet = Mutex::new(Outlet {
        spare: slots.collect(),
        finished: BTreeMap::new(),
        now_serving: 0,
        failure: None,
        stopped: false,
    });
    let (drain, slot_freed) = (Mutex::new(drain), Condvar::new());

    let stop = |mut output: MutexGuard<'_, Outlet<S, E>>| {
        output.stopped = true;
        // A `fill` may be waiting for their memory.
        output.finished.clear();
        drop(output);
        slot_freed.notify_all();
        stop_input();
    };
    let take_slot = || {
        let mut output = outlet.lock();
        let has_none = |output: &mut Outlet<S, E>| output.spare.is_empty() && !output.stopped;
        slot_freed.wait_while_for(&mut output, has_none, Duration::MAX);
        output.spare.pop().filter(|_| !output.stopped)
    };
    let hand_in = |ticket: u64, worked: Result<S, E>| {
        let mut output = outlet.lock();
        if !output.stopped {
            output.finished.insert(ticket, worked);
        }
        let mut turn = output.now_serving;
        while let Some(worked) = output.finished.remove(&turn) {
            let drained = MutexGuard::unlocked(&mut output, || {
                worked.and_then(|mut slot| (drain.lock())(&mut slot).map(|()| slot))
            });
            match drained {
                Ok(slot) => output.spare.push(slot),
                Err(error) => {
                    output.failure = Some(error);
                    return stop(output);
                }
            }
            turn += 1;
            output.now_serving = turn;
            slot_freed.notify_all();
        }
    };
    let take_turns = || {
        let mut work = None;
        while let Some(mut slot) = take_slot() {
            let mut input = intake.lock();
            if input.ended {
                return;
            }
            let filled = (input.fill)(&mut slot);
            input.ended = !matches!(filled, Ok(true));
            if matches!(filled, Ok(false)) {
                return;
            }
            let ticket = input.next_ticket;
            input.next_ticket += 1;
            drop(input);
            let work = work.get_or_insert_with(&new_worker);
            hand_in(ticket, filled.map(|_| work(&mut slot)).map(|()| slot));
        }
    };
    let run = || {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(take_turns)) {
            // The others would wait for this thread's turn forever.
            stop(outlet.lock());
            resume_unwind(panic);
        }
    };
    on_threads(threads, run);
    outlet.into_inner().failure.map_or(Ok(()), Err)
}

/// Calls `work` with each number below `count`, on up to `threads` threads, this one included.
pub fn for_each_in_parallel(count: usize, threads: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers.take_while(|&number| number < count).for_each(&work);
    };
    if threads.min(count) <= 1 {
        return take_turns();
    }
    // Only this thread can ask whether its caller has given up, as Python takes signals on no other.
    let gave_up = Arc::new(AtomicBool::new(false));
    let (working, all_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        for _ in 1..threads.min(count) {
            let (gave_up, working) = (Arc::clone(&gave_up), working.clone());
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                interrupt::scope(move || gave_up.load(Ordering::Relaxed), take_turns);
                drop(working);
            });
        }
        drop(working);
        take_turns();
        while all_done.recv_timeout(interrupt::CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
            gave_up.fetch_or(interrupt::check().is_err(), Ordering::Relaxed);
        }
    });
}

/// What `work` makes of each item, in order, from up to `threads` threads.
pub fn map_in_parallel<'a, T: Sync, R: Send + Sync>(
    items: &'a [T],
    threads: usize,
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let results = Vec::from_iter(items.iter().map(|_| OnceLock::new()));
    for_each_in_parallel(items.len(), threads, |at| {
        results[at].get_or_init(|| work(&items[at]));
    });
    results.into_iter().flat_map(OnceLock::into_inner).collect()
}

/// This thread is one of them.
fn on_threads(threads: usize, run: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that cannot start only leaves more work to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, &run);
        }
        run();
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_hear_that_their_caller_has_given_up() {
        let all_wait = std::sync::Barrier::new(4);
        let wait = |_| {
            all_wait.wait();
            let deadline = std::time::Instant::now() + Duration::from_secs(30);
            while interrupt::check().is_ok() {
                assert!(std::time::Instant::now() < deadline);
                thread::sleep(Duration::from_millis(1));
            }
        };
        interrupt::scope(|| true, || for_each_in_parallel(4, 4, wait));
    }

    /// Drains the numbers below 200, of which `fill` or `drain` may refuse one.
    fn drained(
        threads: usize,
        unfillable: u32,
        undrainable: u32,
        work: impl Fn(u32) + Sync,
    ) -> (Vec<u32>, Result<(), u32>) {
        let (mut numbers, mut seen) = (0..200, Vec::new());
        let refuse = |number, refused| (number != refused).then_some(()).ok_or(number);
        let outcome = ordered_pipeline(
            threads,
            |slot: &mut u32| {
                let Some(number) = numbers.next() else {
                    return Ok(false);
                };
                *slot = number;
                refuse(number, unfillable).map(|()| true)
            },
            || |slot: &mut u32| work(*slot),
            |slot| refuse(*slot, undrainable).map(|()| seen.push(*slot)),
            || {},
        );
        (seen, outcome)
    }

    #[test]
    fn all_before_the_first_error_is_drained_in_order() {
        let uneven = |number: u32| thread::sleep(Duration::from_micros((number % 7 * 50).into()));
        for threads in [1, 2, 5] {
            for (unfillable, undrainable) in [(200, 200), (0, 200), (90, 200), (200, 0), (93, 90)] {
                let end = unfillable.min(undrainable);
                let outcome = if end == 200 { Ok(()) } else { Err(end) };
                assert_eq!(
                    drained(threads, unfillable, undrainable, uneven),
                    ((0..end).collect(), outcome)
                );
            }
        }
    }

    #[test]
    fn a_slow_thread_does_not_hold_back_the_others() {
        let (reached, third) = mpsc::channel();
        let third = Mutex::new(third);
        let work = |number| match number {
            0 => third.lock().recv_timeout(Duration::from_secs(60)).unwrap(),
            3 => reached.send(()).unwrap(),
            _ => {}
        };
        assert_eq!(drained(2, 200, 200, work), ((0..200).collect(), Ok(())));
    }

    #[test]
    fn a_panic_ends_every_thread() {
        let work = |number| assert_ne!(number, 50);
        assert!(catch_unwind(|| drained(4, 200, 200, work)).is_err());
    }
}
