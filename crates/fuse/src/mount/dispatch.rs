//! Running requests so that no slow, stuck or panicking one can hang the mount.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fuser::Request;
use lzofs_threads::{Pool, interrupt};
use parking_lot::Mutex;
use rustix::io::Errno;

use super::pending::{Pending, Reply, Requests};

const MAX_OVERFLOW_THREADS: usize = 4096;
/// So that one file that hangs takes few of the threads, and little of the cache.
const MAX_READS_OF_A_FILE: usize = 32;

type Job = Box<dyn FnOnce() + Send>;

/// Sends its own reply, or returns the error to send.
pub trait Handler<R>: FnOnce(&Pending<R>) -> Result<(), Errno> + Send + 'static {}
impl<R, F: FnOnce(&Pending<R>) -> Result<(), Errno> + Send + 'static> Handler<R> for F {}

#[derive(Default)]
struct FileReads {
    running: usize,
    waiting: VecDeque<Job>,
}

pub struct Dispatcher {
    /// How many more of the threads that take requests from the kernel may block in one.
    spare_receivers: AtomicUsize,
    overflow: Pool,
    requests: Requests,
    reads_by_inode: Mutex<HashMap<u64, FileReads>>,
}

impl Dispatcher {
    pub fn new(receivers: usize) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            spare_receivers: AtomicUsize::new(receivers - 1),
            overflow: Pool::new("request", MAX_OVERFLOW_THREADS),
            requests: Requests::new()?,
            reads_by_inode: Mutex::default(),
        }))
    }

    /// Returns whether the request is known.
    pub fn interrupt(&self, id: u64) -> bool {
        self.requests.interrupt(id)
    }

    /// The handler's waits end as soon as its caller gives up.
    pub fn run<R: Reply>(self: &Arc<Self>, request: &Request, reply: R, handler: impl Handler<R>) {
        let gave_up = |pending: &Pending<R>| pending.is_answered() || pending.caller_gave_up();
        self.start(self.job(request, reply, gave_up, handler));
    }

    /// Waits for its turn, without a thread, if the file has many reads under way. A signal ends
    /// a read only if that is stuck.
    pub fn run_read<R: Reply>(
        self: &Arc<Self>,
        request: &Request,
        inode: u64,
        reply: R,
        handler: impl Handler<R>,
    ) {
        let job = self.job(request, reply, Pending::is_answered, handler);
        let mut by_inode = self.reads_by_inode.lock();
        let reads = by_inode.entry(inode).or_default();
        if reads.running == MAX_READS_OF_A_FILE {
            return reads.waiting.push_back(Box::new(job));
        }
        reads.running += 1;
        drop(by_inode);
        let this = Arc::clone(self);
        self.start(move || {
            job();
            while let Some(next) = this.next_read(inode) {
                next();
            }
        });
    }

    fn next_read(&self, inode: u64) -> Option<Job> {
        let mut by_inode = self.reads_by_inode.lock();
        let reads = by_inode.get_mut(&inode)?;
        let next = reads.waiting.pop_front();
        reads.running -= usize::from(next.is_none());
        if reads.running == 0 {
            by_inode.remove(&inode);
        }
        next
    }

    /// Does not panic: a handler that does has its request answered `EIO`.
    fn job<R: Reply, H: Handler<R>>(
        self: &Arc<Self>,
        request: &Request,
        reply: R,
        gave_up: fn(&Pending<R>) -> bool,
        handler: H,
    ) -> impl FnOnce() + Send + use<R, H> {
        let (this, pending) = (Arc::clone(self), self.requests.add(request, reply));
        move || {
            let watched = Arc::clone(&pending);
            let handle = || interrupt::scope(move || gave_up(&watched), || handler(&pending));
            if let Err(errno) = catch_unwind(AssertUnwindSafe(handle)).unwrap_or(Err(Errno::IO)) {
                pending.fail(errno);
            }
            this.requests.remove(pending.id);
        }
    }

    /// Runs `job` here, which is fastest, unless no other thread is left to take requests.
    fn start(&self, job: impl FnOnce() + Send + 'static) {
        let spare = &self.spare_receivers;
        let take_one = |count: usize| count.checked_sub(1);
        if spare
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one)
            .is_err()
        {
            return self.overflow.spawn(job);
        }
        job();
        spare.fetch_add(1, Ordering::Relaxed);
    }
}
