//! Timing and reporting, shared by the benchmarks.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Median times for the same work, done our way and the baseline's.
#[derive(Clone, Copy)]
pub struct Medians {
    pub ours: Duration,
    pub baseline: Duration,
}

impl Medians {
    pub fn of(rounds: impl Iterator<Item = (Duration, Duration)>) -> Self {
        let (ours, baseline) = rounds.unzip();
        Self {
            ours: median(ours),
            baseline: median(baseline),
        }
    }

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
    Medians::of((0..rounds).map(|_| (ours(), baseline())))
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The time until all of the commands, started together, have succeeded. Their output is dropped.
pub fn time_commands(commands: impl IntoIterator<Item = Command>) -> Duration {
    let commands: Vec<Command> = commands.into_iter().collect();
    time(|| {
        let start = |mut command: Command| command.stdout(Stdio::null()).spawn().unwrap();
        for mut child in commands.into_iter().map(start).collect::<Vec<_>>() {
            assert!(child.wait().unwrap().success());
        }
    })
}

/// A program with its options, and then a path. Mounts have their own time limit.
pub fn command(words: &[&str], path: &Path) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).arg(path);
    command
}

/// The builds of the decoder to measure, each by its name and with the variable that chooses it:
/// the fastest, and the one for AVX2, which is what most servers have.
pub fn decoder_builds() -> impl Iterator<Item = (&'static str, String)> {
    let names = lzofs_codec::lzo1x::decoders()
        .map(|build| build.0)
        .enumerate();
    let names = names.filter(|&(rank, name)| rank == 0 || name == "AVX2");
    names.map(|(_, name)| (name, format!("LZOFS_DECODER={name}")))
}

/// One of the checkout's `scripts/`.
pub fn script(name: &str) -> Command {
    let mut script = Command::new(format!("{}/scripts/{name}", env!("CARGO_MANIFEST_DIR")));
    // Cargo sets these for the benchmark. Some dependencies are built anew whenever they change.
    for (variable, _) in std::env::vars_os() {
        let is_of = |prefix| variable.to_string_lossy().starts_with(prefix);
        if is_of("CARGO_PKG_") || is_of("CARGO_MANIFEST_") {
            script.env_remove(&variable);
        }
    }
    script
}

/// Runs a program that prints its own rows.
pub fn finish(command: &mut Command) -> Result<(), Box<dyn std::error::Error>> {
    let status = command.status()?;
    Ok((status.success().then_some(())).ok_or(format!("{command:?} ended with {status}"))?)
}

/// Drops a file's pages from the kernel's cache.
pub fn evict(path: &Path) {
    let file = File::open(path).unwrap();
    file.sync_all().unwrap();
    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
}

/// The most memory that a live process has had, in MiB.
pub fn peak_mib(pid: u64) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

pub fn print_header() {
    println!("| Work | Ours | Baseline | Ratio | Target | Result |");
    println!("|---|---|---|---|---|---|");
}

/// Prints one Markdown row: as MB/s if `bytes` says how much the work moved, else as a time.
pub fn print_row(work: &str, medians: Medians, bytes: Option<u64>, target: impl Into<Option<f64>>) {
    let figure = |time: Duration| match bytes {
        Some(bytes) => format!("{:.0} MB/s", bytes as f64 / 1e6 / time.as_secs_f64()),
        None => format!("{time:.1?}"),
    };
    let (ours, baseline) = (figure(medians.ours), figure(medians.baseline));
    let ratio = medians.ratio();
    let verdict = match target.into() {
        Some(target) if ratio >= target => format!("{target}x | met"),
        Some(target) => format!("{target}x | missed"),
        None => "|".to_owned(),
    };
    println!("| {work} | {ours} | {baseline} | {ratio:.2}x | {verdict} |");
}
