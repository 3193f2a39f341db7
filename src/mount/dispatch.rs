//! Running requests so that neither a slow one nor a panicking one can hang the mount.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use lru::LruCache;
use parking_lot::Mutex;
use rustix::process::Signal;

use crate::sys::Pool;

const MAX_OVERFLOW_THREADS: usize = 1024;
const REMEMBERED_INTERRUPTS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// Signals that programs get all the time, and those of job control. Few expect one to make
/// `stat` fail, and the kernel does not repeat a request that was answered `EINTR`.
const ROUTINE_SIGNALS: [Signal; 10] = [
    Signal::STOP,
    Signal::TSTP,
    Signal::TTIN,
    Signal::TTOU,
    Signal::CONT,
    Signal::CHILD,
    Signal::URG,
    Signal::WINCH,
    Signal::PROF,
    Signal::VTALARM,
];

pub struct Dispatcher {
    /// How many more of the threads that read requests may block in one.
    spare_readers: AtomicUsize,
    overflow: Pool,
}

impl Dispatcher {
    pub fn new(reader_threads: usize) -> Self {
        Self {
            spare_readers: AtomicUsize::new(reader_threads - 1),
            overflow: Pool::new("request", MAX_OVERFLOW_THREADS),
        }
    }

    /// Runs `handler` here, which is fastest, unless no other thread is left to read requests.
    /// A handler that panics drops its reply, which answers `EIO`.
    pub fn run(&self, handler: impl FnOnce() + Send + 'static) {
        let spare = &self.spare_readers;
        let take_one = |count: usize| count.checked_sub(1);
        if spare
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one)
            .is_err()
        {
            return self.overflow.spawn(handler);
        }
        let _ = catch_unwind(AssertUnwindSafe(handler));
        spare.fetch_add(1, Ordering::Relaxed);
    }
}

/// The requests whose callers got a signal.
pub struct Interrupts(Mutex<LruCache<u64, ()>>);

impl Interrupts {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(REMEMBERED_INTERRUPTS)))
    }

    pub fn note(&self, request: u64) {
        self.0.lock().put(request, ());
    }

    /// The kernel interrupts a request only once, so later signals are read from `/proc`.
    pub fn caller_gave_up(&self, request: u64, thread: u32) -> bool {
        let is_interrupted = self.0.lock().contains(&request);
        let routine = ROUTINE_SIGNALS
            .iter()
            .fold(0, |mask, s| mask | 1 << (s.as_raw() - 1));
        is_interrupted && pending_signals(thread).is_none_or(|pending| pending & !routine != 0)
    }
}

fn pending_signals(thread: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    let mask = |field: &str| {
        let digits = status.lines().find_map(|line| line.strip_prefix(field))?;
        u64::from_str_radix(digits.trim(), 16).ok()
    };
    Some((mask("SigPnd:")? | mask("ShdPnd:")?) & !mask("SigBlk:")?)
}
