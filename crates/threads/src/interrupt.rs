//! Lets whoever a thread works for stop its long waits: a signal in a mount, Ctrl-C in Python.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use lzofs_format::error::{Error, Result};

use crate::sync::{Condvar, MutexGuard};

/// How long a wait may go without a [`check`].
pub const CHECK_EVERY: Duration = Duration::from_millis(20);

type GaveUp = Rc<dyn Fn() -> bool>;

thread_local! {
    static GAVE_UP: RefCell<Option<GaveUp>> = const { RefCell::new(None) };
}

/// Runs `work`, whose waits on this thread fail with `Interrupted` once `gave_up` says so.
pub fn scope<T>(gave_up: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<GaveUp>);
    impl Drop for Restore {
        fn drop(&mut self) {
            GAVE_UP.set(self.0.take());
        }
    }
    let _restore = Restore(GAVE_UP.replace(Some(Rc::new(gave_up))));
    work()
}

/// Like [`scope`], but the scope that this thread is already in can end the waits too.
pub fn nested_scope<T>(gave_up: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    let outer = GAVE_UP.with_borrow(Clone::clone);
    let has_either = move || outer.as_ref().is_some_and(|outer| outer()) || gave_up();
    scope(has_either, work)
}

pub fn check() -> Result<()> {
    match GAVE_UP.with_borrow(Clone::clone) {
        Some(gave_up) if gave_up() => Err(Error::Interrupted),
        _ => Ok(()),
    }
}

/// Waits on `changed` while `is_pending`.
pub fn wait_while<T>(
    changed: &Condvar,
    state: &mut MutexGuard<'_, T>,
    mut is_pending: impl FnMut(&mut T) -> bool,
) -> Result<()> {
    while changed.wait_while_for(state, &mut is_pending, CHECK_EVERY) {
        MutexGuard::unlocked(state, check)?;
    }
    Ok(())
}

/// Waits for what another thread sends.
pub fn receive<T>(receiver: &Receiver<T>) -> Result<T> {
    loop {
        match receiver.recv_timeout(CHECK_EVERY) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => check()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::failed("an internal error")),
        }
    }
}
