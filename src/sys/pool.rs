//! Threads that start when there is work and end when there is none, so nothing shuts them down.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const LINGER: Duration = Duration::from_secs(1);
const STACK: usize = 512 << 10;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    workers: usize,
    idle_workers: usize,
}

pub struct Pool {
    name: &'static str,
    max_workers: usize,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Pool {
    pub fn new(name: &'static str, max_workers: usize) -> Self {
        Self {
            name,
            max_workers,
            shared: Arc::default(),
        }
    }

    pub fn backlog(&self) -> usize {
        self.shared.0.lock().jobs.len()
    }

    /// A job's panic ends only that job.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let (state, job_added) = &*self.shared;
        let mut locked = state.lock();
        locked.jobs.push_back(Box::new(job));
        let grows = locked.jobs.len() > locked.idle_workers && locked.workers < self.max_workers;
        locked.workers += usize::from(grows);
        drop(locked);
        job_added.notify_one();
        if !grows {
            return;
        }
        let shared = Arc::clone(&self.shared);
        let thread = std::thread::Builder::new().name(self.name.into());
        let started = thread
            .stack_size(STACK)
            .spawn(move || work(&shared, LINGER));
        if started.is_err() {
            // Out of threads: the caller stands in for the worker that was counted.
            work(&self.shared, Duration::ZERO);
        }
    }
}

fn work((state, job_added): &(Mutex<State>, Condvar), linger: Duration) {
    loop {
        let mut locked = state.lock();
        locked.idle_workers += 1;
        job_added.wait_while_for(&mut locked, |state| state.jobs.is_empty(), linger);
        locked.idle_workers -= 1;
        let Some(job) = locked.jobs.pop_front() else {
            locked.workers -= 1;
            return;
        };
        drop(locked);
        let _ = catch_unwind(AssertUnwindSafe(job));
    }
}
