//! One budget of requests for all scans, in which those that someone waits for come first.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use lzofs_threads::interrupt::CHECK_EVERY;
use lzofs_threads::sync::{Condvar, Mutex};

/// Scouts out at once, for scans that nobody waits for and for the others. Each makes one request
/// at a time.
const MAX_SCOUTS: [usize; 2] = [128, 256];
/// Requests in flight for scans that nobody waits for.
const BACKGROUND_REQUESTS: usize = 64;

#[derive(Default)]
struct State {
    waiters: usize,
    background_requests: usize,
    scouts: [usize; 2],
}

#[derive(Default)]
pub struct Scheduler {
    state: Mutex<State>,
    scout_returned: Condvar,
    request_ended: Condvar,
}

/// Undoes something when dropped.
pub struct Guard<F: FnMut()>(F);

impl<F: FnMut()> Drop for Guard<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Scheduler {
    /// For a scan that someone waits for from the start.
    pub fn awaited_turn(&self) -> Turn<'_> {
        static ALWAYS: AtomicBool = AtomicBool::new(true);
        self.turn(&ALWAYS)
    }

    pub fn turn<'a>(&'a self, is_awaited: &'a AtomicBool) -> Turn<'a> {
        Turn {
            scheduler: self,
            is_awaited,
            spares_bytes: false,
        }
    }
}

/// One scan's place in the schedule.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    scheduler: &'a Scheduler,
    is_awaited: &'a AtomicBool,
    pub(super) spares_bytes: bool,
}

impl<'a> Turn<'a> {
    /// With fewer scouts, since each reads about a block to find its first header.
    pub fn sparing_bytes(self, spares_bytes: bool) -> Self {
        Self {
            spares_bytes,
            ..self
        }
    }

    /// Moves the scan ahead, and holds back those that nobody waits for while the guard lives.
    pub fn hurry(self) -> Guard<impl FnMut() + 'a> {
        let scheduler = self.scheduler;
        self.is_awaited.store(true, Relaxed);
        scheduler.state.lock().waiters += 1;
        scheduler.request_ended.notify_all();
        Guard(move || scheduler.state.lock().waiters -= 1)
    }

    pub(super) fn is_awaited(self) -> bool {
        self.is_awaited.load(Relaxed)
    }

    /// Waits until `count` more scouts may start. `own` counts those of this scan, which may always
    /// have some, since the others may hang.
    pub(super) fn start_scouts(
        self,
        count: usize,
        own: &'a AtomicUsize,
    ) -> Guard<impl FnMut() + Send + 'a> {
        let scheduler = self.scheduler;
        let mut state = scheduler.state.lock();
        let class = loop {
            let class = usize::from(self.is_awaited());
            if state.scouts[class] + count <= MAX_SCOUTS[class] || own.load(Relaxed) == 0 {
                break class;
            }
            scheduler.scout_returned.wait_for(&mut state, CHECK_EVERY);
        };
        state.scouts[class] += count;
        own.fetch_add(count, Relaxed);
        Guard(move || {
            own.fetch_sub(count, Relaxed);
            scheduler.state.lock().scouts[class] -= count;
            scheduler.scout_returned.notify_all();
        })
    }

    /// Makes one request of a scout, when its turn has come. `own` counts this scan's requests in
    /// flight. It may always have one, since those it would make way for may hang.
    pub(super) fn request<T>(self, own: &AtomicUsize, request: impl FnOnce() -> T) -> T {
        if self.is_awaited() {
            return request();
        }
        let scheduler = self.scheduler;
        let mut state = scheduler.state.lock();
        let is_full =
            |state: &State| state.waiters > 0 || state.background_requests >= BACKGROUND_REQUESTS;
        while is_full(&state) && own.load(Relaxed) > 0 && !self.is_awaited() {
            scheduler
                .request_ended
                .wait_for(&mut state, 5 * CHECK_EVERY);
        }
        state.background_requests += 1;
        own.fetch_add(1, Relaxed);
        drop(state);
        let _ended = Guard(|| {
            own.fetch_sub(1, Relaxed);
            scheduler.state.lock().background_requests -= 1;
            scheduler.request_ended.notify_one();
        });
        request()
    }
}
