//! A result that is computed once however many ask, and that each may stop waiting for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lzofs_format::error::{Error, Result};

use super::interrupt;
use crate::sync::{Condvar, Mutex};

enum State<T> {
    Untried,
    Running,
    Done(Arc<T>),
    /// Until the next caller tries again.
    Failed(Box<Error>),
}

pub struct Deferred<T> {
    state: Mutex<State<T>>,
    settled: Condvar,
}

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Self {
            state: Mutex::new(State::Untried),
            settled: Condvar::new(),
        }
    }
}

impl<T> Deferred<T> {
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
        *self.state.lock() = match catch_unwind(AssertUnwindSafe(compute)) {
            Ok(Ok(value)) => State::Done(value.into()),
            Ok(Err(error)) => State::Failed(error.into()),
            Err(_) => State::Failed(Error::failed("an internal error").into()),
        };
        self.settled.notify_all();
    }

    pub fn wait(&self) -> Result<Arc<T>> {
        let mut state = self.state.lock();
        let is_running = |state: &mut State<T>| matches!(state, State::Running);
        interrupt::wait_while(&self.settled, &mut state, is_running)?;
        match &*state {
            State::Done(value) => Ok(Arc::clone(value)),
            State::Failed(error) => Err(Error::clone(error)),
            State::Untried | State::Running => Err(Error::failed("the work was never begun")),
        }
    }
}
