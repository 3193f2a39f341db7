//! Parallel work on a stream, with its order kept and its memory bounded.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::sys::sync::{Condvar, Mutex};

struct Intake<F> {
    fill: F,
    next_ticket: u64,
    ended: bool,
}

struct Outlet<D, E> {
    drain: D,
    now_serving: u64,
    failure: Option<E>,
    stopped: bool,
}

/// Each of `threads` threads makes a slot with `new_slot` and then repeats three steps on it:
/// `fill` (one thread at a time; `false` ends the stream), `work` (all at once) and `drain` (in
/// the order of filling). The data stays on the core that read it.
///
/// Everything filled before the first error is drained, and nothing after it. `stop_input` is
/// then called, and must end any `fill` that waits for input.
pub fn ordered_pipeline<S, E: Send>(
    threads: usize,
    new_slot: impl Fn() -> Result<S, E> + Sync,
    fill: impl FnMut(&mut S) -> Result<bool, E> + Send,
    work: impl Fn(&mut S) -> Result<(), E> + Sync,
    drain: impl FnMut(&mut S) -> Result<(), E> + Send,
    stop_input: impl Fn() + Sync,
) -> Result<(), E> {
    let intake = Mutex::new(Intake {
        fill,
        next_ticket: 0,
        ended: false,
    });
    let outlet = Mutex::new(Outlet {
        drain,
        now_serving: 0,
        failure: None,
        stopped: false,
    });
    let turn_changed = Condvar::new();

    let take_turns = |mut slot: S| {
        loop {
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

            let worked = filled.and_then(|_| work(&mut slot));

            let mut output = outlet.lock();
            turn_changed.wait_while(&mut output, |o| o.now_serving != ticket && !o.stopped);
            if !output.stopped {
                output.failure = worked.and_then(|()| (output.drain)(&mut slot)).err();
                output.stopped = output.failure.is_some();
            }
            output.now_serving += 1;
            turn_changed.notify_all();
            if output.stopped {
                return stop_input();
            }
        }
    };
    let run = |slot: S| {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| take_turns(slot))) {
            // The others would wait for this thread's turn forever.
            outlet.lock().stopped = true;
            turn_changed.notify_all();
            stop_input();
            resume_unwind(panic);
        }
    };
    let own_slot = new_slot()?;
    thread::scope(|scope| {
        for _ in 1..threads {
            // A helper that cannot start only leaves more work to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, || drop(new_slot().map(run)));
        }
        run(own_slot);
    });
    outlet.into_inner().failure.map_or(Ok(()), Err)
}

/// Calls `work` with each number below `count`, on up to `threads` threads, this one included.
pub fn for_each_in_parallel(count: usize, threads: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers.take_while(|&number| number < count).for_each(&work);
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(count) {
            // A thread that cannot start only leaves more work to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, take_turns);
        }
        take_turns();
    });
}
