//! Requests that await their answer. The kernel holds even a killed caller until it has one, so a
//! thread of its own answers for a handler that is stuck in the source.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::io::Errno;

use super::signals;

/// Few programs expect `EINTR` from a file, so only a request this old is broken off.
const STUCK_AFTER: Duration = Duration::from_secs(1);
/// The same, where the signal cannot be seen and may be a routine one.
const STUCK_AFTER_UNSEEN_SIGNAL: Duration = Duration::from_secs(30);
const WATCH_EVERY: Duration = Duration::from_millis(100);

/// Any of fuser's replies.
pub trait Reply: Send + 'static {
    fn fail(self, errno: Errno);
}

macro_rules! replies {
    ($($name:ident)*) => {$(
        impl Reply for fuser::$name {
            fn fail(self, errno: Errno) {
                self.error(fuser::Errno::from_i32(errno.raw_os_error()));
            }
        }
    )*};
}
replies!(ReplyAttr ReplyData ReplyDirectory ReplyDirectoryPlus ReplyEmpty ReplyEntry);
replies!(ReplyOpen ReplyStatfs ReplyXattr);

pub struct Pending<R> {
    pub id: u64,
    pub thread: u32,
    pub since: Instant,
    is_interrupted: AtomicBool,
    reply: Mutex<Option<R>>,
}

impl<R: Reply> Pending<R> {
    /// `EINTR` if the caller has had that answer. The handler must then undo what it did for it.
    pub fn reply(&self) -> Result<R, Errno> {
        self.reply.lock().take().ok_or(Errno::INTR)
    }

    pub fn is_answered(&self) -> bool {
        self.reply.lock().is_none()
    }

    pub fn caller_gave_up(&self) -> bool {
        let waited_long = || self.since.elapsed() > STUCK_AFTER_UNSEEN_SIGNAL;
        self.is_interrupted.load(Relaxed)
            && signals::wants_to_stop(self.thread).unwrap_or_else(waited_long)
    }

    pub fn fail(&self, errno: Errno) {
        if let Ok(reply) = self.reply() {
            reply.fail(errno);
        }
    }
}

trait Interruptible: Send + Sync {
    /// Returns whether that is news.
    fn mark_interrupted(&self) -> bool;

    /// Returns whether the request has its answer.
    fn break_off_if_stuck(&self) -> bool;
}

impl<R: Reply> Interruptible for Pending<R> {
    fn mark_interrupted(&self) -> bool {
        !self.is_interrupted.swap(true, Relaxed)
    }

    fn break_off_if_stuck(&self) -> bool {
        if self.since.elapsed() > STUCK_AFTER && self.caller_gave_up() {
            self.fail(Errno::INTR);
        }
        self.is_answered()
    }
}

pub struct Requests {
    by_id: Mutex<HashMap<u64, Arc<dyn Interruptible>>>,
    watcher: mpsc::Sender<Arc<dyn Interruptible>>,
}

impl Requests {
    pub fn new() -> io::Result<Self> {
        let (watcher, interrupted) = mpsc::channel();
        let thread = std::thread::Builder::new().name("interrupts".into());
        thread.spawn(move || watch(&interrupted))?;
        Ok(Self {
            by_id: Mutex::default(),
            watcher,
        })
    }

    pub fn add<R: Reply>(&self, request: &fuser::Request, reply: R) -> Arc<Pending<R>> {
        let pending = Arc::new(Pending {
            id: request.request_id().0,
            thread: request.pid(),
            since: Instant::now(),
            is_interrupted: AtomicBool::new(false),
            reply: Mutex::new(Some(reply)),
        });
        self.by_id.lock().insert(pending.id, pending.clone());
        pending
    }

    pub fn remove(&self, id: u64) {
        self.by_id.lock().remove(&id);
    }

    /// Returns whether the request is known.
    pub fn interrupt(&self, id: u64) -> bool {
        let Some(request) = self.by_id.lock().get(&id).cloned() else {
            return false;
        };
        if request.mark_interrupted() {
            let _ = self.watcher.send(request);
        }
        true
    }
}

fn watch(interrupted: &mpsc::Receiver<Arc<dyn Interruptible>>) {
    while let Ok(first) = interrupted.recv() {
        let mut watched = vec![first];
        while !watched.is_empty() {
            std::thread::sleep(WATCH_EVERY);
            watched.extend(interrupted.try_iter());
            watched.retain(|request| !request.break_off_if_stuck());
        }
    }
}
