//! Locks that ignore poisoning. Those of `parking_lot` would do, but they queue waiting threads in
//! one global table, which is corrupt in a child of `fork`.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{self, PoisonError};
use std::time::{Duration, Instant};

#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    mutex: &'a sync::Mutex<T>,
    /// Empty only inside the functions of this module.
    held: Option<sync::MutexGuard<'a, T>>,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard {
            mutex: &self.0,
            held: Some(self.0.lock().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> MutexGuard<'_, T> {
    pub fn unlocked<R>(guard: &mut Self, work: impl FnOnce() -> R) -> R {
        guard.held = None;
        let result = work();
        guard.held = Some(guard.mutex.lock().unwrap_or_else(PoisonError::into_inner));
        result
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.held.as_ref().expect("the lock is held")
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().expect("the lock is held")
    }
}

#[derive(Debug, Default)]
pub struct Condvar {
    inner: sync::Condvar,
    /// Spares a notice its system call when nobody waits. The mutex orders the accesses.
    waiters: AtomicUsize,
}

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn notify_one(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_one();
        }
    }

    pub fn notify_all(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_all();
        }
    }

    /// May return early.
    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, limit: Duration) {
        let held = guard.held.take().expect("the lock is held");
        self.waiters.fetch_add(1, Relaxed);
        let waited = self.inner.wait_timeout(held, limit);
        self.waiters.fetch_sub(1, Relaxed);
        guard.held = Some(waited.unwrap_or_else(PoisonError::into_inner).0);
    }

    /// Returns whether it is still pending after `limit`.
    pub fn wait_while_for<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut is_pending: impl FnMut(&mut T) -> bool,
        limit: Duration,
    ) -> bool {
        let start = Instant::now();
        while is_pending(guard) {
            match limit.checked_sub(start.elapsed()) {
                Some(left) => self.wait_for(guard, left),
                None => return true,
            }
        }
        false
    }
}
