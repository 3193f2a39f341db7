//! A result that is computed once however many ask, and that each may stop waiting for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustix::io::Errno;

use super::{Caller, Result};

const CHECK_ON_CALLER: Duration = Duration::from_millis(20);

enum State<T> {
    Untried,
    Running,
    Done(Arc<T>),
    /// Until the next caller tries again.
    Failed(Errno),
}

pub struct Shared<T> {
    state: Mutex<State<T>>,
    settled: Condvar,
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self {
            state: Mutex::new(State::Untried),
            settled: Condvar::new(),
        }
    }
}

impl<T> Shared<T> {
    pub fn get(&self) -> Option<Arc<T>> {
        match &*self.state.lock() {
            State::Done(value) => Some(Arc::clone(value)),
            _ => None,
        }
    }

    pub fn is_running_or_done(&self) -> bool {
        matches!(*self.state.lock(), State::Running | State::Done(_))
    }

    /// Whether the caller is the one to compute the result. If so, it must call `settle`.
    pub fn begin(&self) -> bool {
        let mut state = self.state.lock();
        let is_free = matches!(*state, State::Untried | State::Failed(_));
        if is_free {
            *state = State::Running;
        }
        is_free
    }

    pub fn settle(&self, compute: impl FnOnce() -> Result<T>) {
        let result = catch_unwind(AssertUnwindSafe(compute)).unwrap_or(Err(Errno::IO));
        *self.state.lock() = result.map_or_else(State::Failed, |value| State::Done(value.into()));
        self.settled.notify_all();
    }

    pub fn wait(&self, caller: Caller<'_>) -> Result<Arc<T>> {
        let mut state = self.state.lock();
        loop {
            match &*state {
                State::Done(value) => return Ok(Arc::clone(value)),
                State::Failed(errno) => return Err(*errno),
                State::Untried => return Err(Errno::IO),
                State::Running => {}
            }
            if self
                .settled
                .wait_for(&mut state, CHECK_ON_CALLER)
                .timed_out()
                && parking_lot::MutexGuard::unlocked(&mut state, caller.gave_up)
            {
                return Err(Errno::INTR);
            }
        }
    }
}
