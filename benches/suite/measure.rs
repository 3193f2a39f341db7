//! Timing and reporting, shared by the benchmarks.

use std::time::{Duration, Instant};

/// Median times for the same work, done our way and the baseline's.
#[derive(Clone, Copy)]
pub struct Medians {
    pub ours: Duration,
    pub baseline: Duration,
}

impl Medians {
    /// How many times faster than the baseline we are.
    pub fn ratio(&self) -> f64 {
        self.baseline.div_duration_f64(self.ours)
    }
}

/// Runs the two in turn, so that a busy spell on the machine slows both alike.
///
/// Each returns the time it took (see [`time`]), which lets it leave out its own setup.
pub fn alternate(
    rounds: usize,
    mut ours: impl FnMut() -> Duration,
    mut baseline: impl FnMut() -> Duration,
) -> Medians {
    let (ours, baseline) = (0..rounds).map(|_| (ours(), baseline())).unzip();
    Medians {
        ours: median(ours),
        baseline: median(baseline),
    }
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

pub fn print_header() {
    println!("| Work | Ours | Baseline | Ratio | Target | Result |");
    println!("|---|---|---|---|---|---|");
}

/// Prints one Markdown row: as MB/s if `bytes` says how much the work moved, else as seconds.
pub fn print_row(work: &str, medians: Medians, bytes: Option<u64>, target: f64) {
    let figure = |time: Duration| match bytes {
        Some(bytes) => format!("{:.0} MB/s", bytes as f64 / 1e6 / time.as_secs_f64()),
        None => format!("{:.3} s", time.as_secs_f64()),
    };
    let (ours, baseline) = (figure(medians.ours), figure(medians.baseline));
    let ratio = medians.ratio();
    let result = if ratio >= target { "met" } else { "missed" };
    println!("| {work} | {ours} | {baseline} | {ratio:.2}x | {target}x | {result} |");
}
