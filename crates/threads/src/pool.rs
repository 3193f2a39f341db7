//! Threads that start when there is work and end when there is none, so nothing shuts them down.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::sync::{Condvar, Mutex};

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
        if !self.queue(Box::new(job)) {
            // Out of threads: the caller stands in for the worker that was counted.
            work(&self.shared, Duration::ZERO);
        }
    }

    /// Like `spawn`, for a job whose result is waited for.
    pub fn start<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> mpsc::Receiver<T> {
        let (done, result) = mpsc::sync_channel(1);
        self.spawn(move || drop(done.send(job())));
        result
    }

    /// For a pool of jobs that may be left undone, and that must not run on the caller's thread.
    pub fn offer(&self, job: impl FnOnce() + Send + 'static) {
        if !self.queue(Box::new(job)) {
            let mut state = self.shared.0.lock();
            state.workers -= 1;
            let dropped = (state.workers == 0).then(|| std::mem::take(&mut state.jobs));
            drop(state);
            drop(dropped);
        }
    }

    /// Returns false if a worker was counted and did not start.
    fn queue(&self, job: Job) -> bool {
        let (state, job_added) = &*self.shared;
        let mut locked = state.lock();
        locked.jobs.push_back(job);
        let grows = locked.jobs.len() > locked.idle_workers && locked.workers < self.max_workers;
        locked.workers += usize::from(grows);
        drop(locked);
        job_added.notify_one();
        if !grows {
            return true;
        }
        let shared = Arc::clone(&self.shared);
        let thread = std::thread::Builder::new().name(self.name.into());
        let started = thread
            .stack_size(STACK)
            .spawn(move || work(&shared, LINGER));
        started.is_ok()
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
