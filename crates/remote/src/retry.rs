//! Attempts: how many are under way, when one has stalled, and how long they are repeated.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use lzofs_format::error::{Error, Result};
use lzofs_storage::{OUTLASTED_RETRIES, Traffic};
use lzofs_threads::sync::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout_at};

use crate::backend::{Attempt, Fault, Remedy};

/// A little under the 60 seconds that users are promised.
const PATIENCE: Duration = Duration::from_secs(55);
/// With a storage that has never answered. The promise is 15 seconds.
const FIRST_PATIENCE: Duration = Duration::from_secs(11);
const STALL: Duration = Duration::from_secs(10);
/// The silence that an attempt is allowed once its time is nearly up.
const LAST_STALL: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// For faults that waiting does not mend.
const MAX_REMEDIES: u32 = 2;

tokio::task_local!(static METER: Meter);

/// Where an attempt reports what it does.
#[derive(Clone)]
pub struct Meter {
    traffic: Arc<Traffic>,
    moved: Arc<Mutex<Instant>>,
}

impl Meter {
    /// Of the attempt that this code is part of.
    pub fn current() -> Self {
        METER
            .try_with(Self::clone)
            .unwrap_or_else(|_| Self::new(Arc::default()))
    }

    fn new(traffic: Arc<Traffic>) -> Self {
        let moved = Arc::new(Mutex::new(Instant::now()));
        Self { traffic, moved }
    }

    pub fn count_request(&self) {
        self.traffic.requests.fetch_add(1, Relaxed);
    }

    pub fn count_content(&self, bytes: usize) {
        self.traffic.bytes.fetch_add(bytes as u64, Relaxed);
        self.note_progress();
    }

    pub fn note_progress(&self) {
        *self.moved.lock() = Instant::now();
    }

    /// For slow work that shows no progress, and that the storage is not to blame for.
    #[cfg(feature = "http")]
    pub async fn allow<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, end) = (pin!(work), Instant::now() + limit);
        while Instant::now() < end {
            let done = timeout_at(Instant::now() + LAST_STALL / 2, &mut work).await;
            self.note_progress();
            if let Ok(value) = done {
                return Some(value);
            }
        }
        None
    }

    fn last_progress(&self) -> Instant {
        *self.moved.lock()
    }
}

#[derive(Clone)]
pub struct Retrier {
    connections: Arc<Semaphore>,
    traffic: Arc<Traffic>,
    has_answered: Arc<AtomicBool>,
}

impl Retrier {
    pub fn new(connections: &Arc<Semaphore>, traffic: &Arc<Traffic>) -> Self {
        Self {
            connections: Arc::clone(connections),
            traffic: Arc::clone(traffic),
            has_answered: Arc::default(),
        }
    }

    /// For cleaning up after a failure.
    pub fn impatient(&self) -> Self {
        Self::new(&self.connections, &self.traffic)
    }

    /// The time limit runs from the first sign of trouble, and never cuts off bytes that flow.
    pub async fn run<T, F: Future<Output = Attempt<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let meter = Meter::new(Arc::clone(&self.traffic));
        let (mut deadline, mut pause, mut remedies) = (None, FIRST_PAUSE, 0);
        loop {
            let connection = self.connections.acquire().await;
            let result = watch(&meter, deadline, attempt()).await;
            drop(connection);
            let is_answer = !matches!(&result, Err(fault) if fault.remedy == Remedy::Waiting);
            let patience = match self.has_answered.fetch_or(is_answer, Relaxed) {
                true => PATIENCE,
                false => FIRST_PATIENCE,
            };
            let fault = match result {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let end = *deadline.get_or_insert(meter.last_progress() + patience);
            let jittered = pause.mul_f32(0.5 + fastrand::f32() / 2.0) + fault.pause;
            remedies += u32::from(fault.remedy != Remedy::Waiting);
            if fault.remedy == Remedy::None
                || remedies > MAX_REMEDIES
                || Instant::now() + jittered >= end
            {
                return Err(match fault.remedy {
                    Remedy::Waiting => Error::new(OUTLASTED_RETRIES, fault.error),
                    _ => fault.error,
                });
            }
            tracing::debug!("trying again: {fault}");
            self.traffic.retries.fetch_add(1, Relaxed);
            sleep(jittered).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

async fn watch<T>(
    meter: &Meter,
    deadline: Option<Instant>,
    attempt: impl Future<Output = Attempt<T>>,
) -> Attempt<T> {
    meter.note_progress();
    // The clients unwrap some of what servers and settings give them.
    let mut attempt = pin!(AssertUnwindSafe(METER.scope(meter.clone(), attempt)).catch_unwind());
    loop {
        let since = meter.last_progress();
        let left = deadline.map_or(STALL, |end| end.saturating_duration_since(since));
        match timeout_at(since + left.clamp(LAST_STALL, STALL), &mut attempt).await {
            Ok(Ok(result)) => return result,
            Ok(Err(_)) => return Err(Error::failed("the storage's client failed").into()),
            Err(_) if meter.last_progress() > since => {}
            Err(_) => return Err(Fault::passing("the server does not answer")),
        }
    }
}
