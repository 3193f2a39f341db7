//! Parallel work on a stream, with its order kept and its memory bounded.

use std::thread;

use parking_lot::{Condvar, Mutex};

struct Intake<F> {
    fill: F,
    next_ticket: u64,
    ended: bool,
}

struct Outlet<D, E> {
    drain: D,
    now_serving: u64,
    failure: Option<E>,
}

/// Each of `threads` threads makes a slot with `new_slot` and then repeats three steps on it:
/// `fill` (one thread at a time; `false` ends the stream), `work` (all at once) and `drain` (in
/// the order of filling). The data stays on the core that read it.
///
/// Everything filled before the first error is drained, and nothing after it.
pub fn ordered_pipeline<S, E: Send>(
    threads: usize,
    new_slot: impl Fn() -> Result<S, E> + Sync,
    fill: impl FnMut(&mut S) -> Result<bool, E> + Send,
    work: impl Fn(&mut S) -> Result<(), E> + Sync,
    drain: impl FnMut(&mut S) -> Result<(), E> + Send,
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
    });
    let turn_changed = Condvar::new();

    let run = |mut slot: S| {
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
            turn_changed.wait_while(&mut output, |output| {
                output.now_serving != ticket && output.failure.is_none()
            });
            if output.failure.is_none() {
                output.failure = worked.and_then(|()| (output.drain)(&mut slot)).err();
            }
            output.now_serving += 1;
            turn_changed.notify_all();
            if output.failure.is_some() {
                return;
            }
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
