//! How long a file's reads take, where that is long enough to plan for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::Duration;

/// Far above a read from the page cache or a flash disk.
const SLOW: Duration = Duration::from_millis(2);
/// One slow read may be a thread that lost its core, and one quick read a page that was cached.
const SLOW_FROM_SCORE: u8 = 2;
const MAX_SCORE: u8 = 16;

/// Threads may lose each other's updates, which only blurs an estimate.
pub struct Latency {
    score: AtomicU8,
    mean_micros: AtomicU32,
}

impl Latency {
    pub fn new(expected: Duration) -> Self {
        Self {
            score: AtomicU8::new(if expected < SLOW { 0 } else { MAX_SCORE }),
            mean_micros: AtomicU32::new(micros(expected)),
        }
    }

    pub fn record(&self, took: Duration) {
        let score = self.score.load(Relaxed);
        if took < SLOW {
            return self.score.store(score.saturating_sub(1), Relaxed);
        }
        self.score.store(MAX_SCORE.min(score + 1), Relaxed);
        let mean = match score {
            0 => micros(took),
            _ => self.mean_micros.load(Relaxed) / 4 * 3 + micros(took) / 4,
        };
        self.mean_micros.store(mean, Relaxed);
    }

    /// `None` while reads are quick.
    pub fn get(&self) -> Option<Duration> {
        (self.score.load(Relaxed) >= SLOW_FROM_SCORE)
            .then(|| Duration::from_micros(self.mean_micros.load(Relaxed).into()))
    }
}

fn micros(time: Duration) -> u32 {
    time.as_micros().try_into().unwrap_or(u32::MAX)
}
