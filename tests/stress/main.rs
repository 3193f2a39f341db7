//! Many readers check every byte while the sources change, for `LZOFS_STRESS_SECONDS`.

mod versions;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::fs::{Advice, fadvise};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use support::eventually;
use support::mount::{Mount, folder};
use versions::{MEMBERS, SPLIT_SIZE, SURE_PARTS, Version, View};

const READERS: usize = 64;
const VERSIONS: u64 = 5;
const STALL: Duration = Duration::from_secs(60);
const MEMORY_LIMIT_KIB: u64 = 128 << 10;
const GROWTH_LIMIT_KIB: u64 = 24 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Change {
    Never,
    RenamedOver,
    Appended,
    Rewritten,
}

#[derive(Default)]
struct Tally {
    changes: AtomicU64,
    handles: AtomicU64,
    bytes: AtomicU64,
    /// Read right from a version that a change had made.
    changed_bytes: AtomicU64,
    stale: AtomicU64,
    half_written: AtomicU64,
}

struct Subject<'a> {
    name: String,
    change: Change,
    versions: &'a [Version],
    tally: Tally,
}

/// Gives readers a moment to meet the half-written file.
fn write_in_two_steps(mut file: &File, bytes: &[u8], rng: &mut Rng) -> io::Result<()> {
    let (first, rest) = bytes.split_at(rng.usize(..bytes.len()));
    file.write_all(first)?;
    thread::sleep(Duration::from_millis(rng.choice([0, 5, 150]).unwrap()));
    file.write_all(rest)
}

impl Subject<'_> {
    fn replace(&self, folder: &Path, version: &Version, members: usize) -> io::Result<()> {
        let new = folder.join(format!("{}.new", self.name));
        fs::write(&new, version.members[..members].concat())?;
        fs::rename(new, self.source(folder))
    }

    fn source(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.lzo", self.name))
    }

    fn change_once(&self, folder: &Path, rng: &mut Rng) -> io::Result<()> {
        let version = rng.choice(self.versions).unwrap();
        let pause = |rng: &mut Rng| thread::sleep(Duration::from_millis(rng.u64(..400)));
        match self.change {
            Change::Never => {}
            Change::RenamedOver => self.replace(folder, version, rng.usize(1..=MEMBERS))?,
            Change::Rewritten => {
                let file = File::create(self.source(folder))?;
                write_in_two_steps(&file, &version.members.concat(), rng)?;
            }
            Change::Appended => {
                self.replace(folder, version, 1)?;
                let end = OpenOptions::new().append(true).open(self.source(folder))?;
                for member in &version.members[1..] {
                    pause(rng);
                    write_in_two_steps(&end, member, rng)?;
                }
            }
        }
        let is_change = self.change != Change::Never;
        self.tally.changes.fetch_add(is_change.into(), Relaxed);
        pause(rng);
        Ok(())
    }

    /// Reads through one handle, all of whose answers must fit one version.
    fn read(&self, mount: &Mount, view: View, rng: &mut Rng) -> io::Result<()> {
        let (name, has_changed) = (&self.name, self.tally.changes.load(Relaxed) > 0);
        let file = File::open(mount.path(match view {
            View::Plain => name.clone(),
            View::Index => format!("{name}.lzo.index"),
            View::Part(number) => format!("{name}.lzo.splits/part-{number:05}"),
        }))?;
        self.tally.handles.fetch_add(1, Relaxed);
        // Or the kernel's cache would answer nearly every read.
        fadvise(&file, 0, None, Advice::DontNeed)?;
        let is_rewritten = self.change == Change::Rewritten;
        let versions = self.versions.iter();
        let mut possible = Vec::from_iter(versions.filter_map(|v| v.expected(view, is_rewritten)));
        let size = file.metadata()?.len() as usize;

        let mut buffer = vec![0; rng.choice([4096, 70_001, 1 << 20]).unwrap()];
        let is_sequential = rng.bool();
        let mut offset = 0;
        for _ in 0..if is_sequential { usize::MAX } else { 12 } {
            if !is_sequential {
                offset = rng.usize(..size.max(1));
            }
            let len = file.read_at(&mut buffer, offset as u64)?;
            possible.retain(|expected| match len {
                0 => offset == size && expected.ends.contains(&size),
                _ => expected.bytes.get(offset..offset + len) == Some(&buffer[..len]),
            });
            let place = format_args!("{len} bytes at {offset} of {size}");
            assert!(!possible.is_empty(), "{name} {view:?}: wrong: {place}");
            self.tally.bytes.fetch_add(len as u64, Relaxed);
            if has_changed && !matches!(view, View::Index) {
                self.tally.changed_bytes.fetch_add(len as u64, Relaxed);
            }
            offset += len;
            if len == 0 {
                break;
            }
        }
        Ok(())
    }

    fn read_some_view(&self, mount: &Mount, rng: &mut Rng) {
        let part = View::Part(rng.usize(..7));
        let view = rng.choice([View::Plain, View::Plain, View::Index, part, part]);
        let view = view.unwrap();
        let Err(error) = self.read(mount, view, rng) else {
            return;
        };
        let is_rewritten = self.change == Change::Rewritten;
        match (Errno::from_io_error(&error), view) {
            (Some(Errno::NOENT), View::Part(number)) if number >= SURE_PARTS || is_rewritten => {}
            (Some(Errno::STALE), _) if self.change != Change::Never => {
                self.tally.stale.fetch_add(1, Relaxed);
            }
            (Some(Errno::IO), _) if is_rewritten || self.change == Change::Appended => {
                self.tally.half_written.fetch_add(1, Relaxed);
            }
            _ => panic!("{} {view:?}: {error}", self.name),
        }
    }

    /// Errors alone would pass for a run with no wrong byte.
    fn was_read(&self) -> bool {
        match self.change {
            Change::Never => self.tally.bytes.load(Relaxed) > 0,
            _ => self.tally.changed_bytes.load(Relaxed) > 0,
        }
    }

    fn summarize(&self) {
        let tally = &self.tally;
        let bytes = tally.bytes.load(Relaxed);
        println!(
            "{:<22}{:>6?} changes {:>8?} handles {:>8} MB right {:>6?} ESTALE {:>5?} EIO",
            self.name,
            tally.changes,
            tally.handles,
            bytes / 1_000_000,
            tally.stale,
            tally.half_written
        );
    }
}

struct Daemon(Pid);

impl Daemon {
    fn memory_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let mut words = status.split_whitespace().skip_while(|&w| w != "VmRSS:");
        words.nth(1).unwrap().parse().unwrap()
    }

    fn descriptors(&self) -> usize {
        let folder = format!("/proc/{}/fd", self.0);
        fs::read_dir(folder).unwrap().count()
    }
}

/// Runs readers and writers, and returns the daemon's memory at each tenth of a second.
fn load(mount: &Mount, source: &Path, subjects: &[Subject<'_>], time: Duration) -> Vec<u64> {
    let (daemon, started) = (Daemon(mount.daemon()), Instant::now());
    let stop = &AtomicBool::new(false);
    let last_seen = &[const { AtomicU64::new(0) }; READERS];
    let mut memory = Vec::new();
    thread::scope(|scope| {
        let repeat = |seed: usize, step: &dyn Fn(&mut Rng)| {
            let mut rng = Rng::with_seed(seed as u64);
            // A busy machine may need longer to read every kind of file.
            let is_due =
                || started.elapsed() < time + STALL && !subjects.iter().all(Subject::was_read);
            while !stop.load(Relaxed) && (started.elapsed() < time || is_due()) {
                step(&mut rng);
            }
        };
        let writers = subjects.iter().enumerate().map(|(seed, subject)| {
            scope.spawn(move || repeat(seed, &|rng| subject.change_once(source, rng).unwrap()))
        });
        let readers = last_seen.iter().enumerate().map(|(seed, seen)| {
            scope.spawn(move || {
                repeat(seed, &|rng| {
                    rng.choice(subjects).unwrap().read_some_view(mount, rng);
                    seen.store(started.elapsed().as_secs(), Relaxed);
                })
            })
        });
        let threads = Vec::from_iter(writers.chain(readers));
        while !threads.iter().all(|thread| thread.is_finished()) {
            // Before the time is up, a thread ends only by failing.
            stop.fetch_or(threads.iter().any(|thread| thread.is_finished()), Relaxed);
            let slowest = last_seen.iter().map(|seen| seen.load(Relaxed)).min();
            if started.elapsed() > Duration::from_secs(slowest.unwrap()) + STALL {
                kill_process(daemon.0, Signal::KILL).unwrap();
                panic!("a reader stalled");
            }
            memory.push(daemon.memory_kib());
            thread::sleep(Duration::from_millis(100));
        }
    });
    memory
}

#[test]
fn readers_get_no_wrong_byte_while_sources_change() {
    let seconds = std::env::var("LZOFS_STRESS_SECONDS").map_or(3, |s| s.parse().unwrap());
    let pools = [("checksums", true), ("bare", false)].map(|(name, with_checksums)| {
        let versions = (0..VERSIONS).map(|seed| Version::new(seed, with_checksums));
        (name, Vec::from_iter(versions))
    });
    let source = folder();
    let mut subjects = Vec::new();
    for (kind, versions) in &pools {
        use Change::{Appended, Never, RenamedOver, Rewritten};
        for change in [Never, RenamedOver, Appended, Rewritten] {
            let subject = Subject {
                name: format!("{change:?}-{kind}"),
                change,
                versions,
                tally: Tally::default(),
            };
            let first = &versions[subjects.len() % versions.len()];
            subject.replace(source.path(), first, MEMBERS).unwrap();
            subjects.push(subject);
        }
    }
    let split_size = format!("--split-size={SPLIT_SIZE}");
    let options = ["--cache-size=1M", "--threads=4", &split_size];
    let mount = Mount::start(source.path(), &options, &[], seconds + 240);
    let daemon = Daemon(mount.daemon());
    let idle_descriptors = daemon.descriptors();

    let time = Duration::from_secs(seconds);
    let memory = load(&mount, source.path(), &subjects, time);
    subjects.iter().for_each(Subject::summarize);
    for subject in &subjects {
        assert!(subject.was_read(), "{} was never read", subject.name);
    }
    let (early, late) = memory.split_at(memory.len() / 2);
    let [early, late] = [early, late].map(|half| *half.iter().max().unwrap());
    println!("peak memory: {early} KiB in the first half, {late} KiB in the second");
    assert!(late < MEMORY_LIMIT_KIB && late < early + GROWTH_LIMIT_KIB);
    eventually("the daemon has closed all that it opened", || {
        mount.stat("open_handles") == 0 && daemon.descriptors() <= idle_descriptors
    });
    let (inodes, decoded) = (mount.stat("inodes"), mount.stat("blocks_decoded"));
    println!("{READERS} readers, {seconds} s: {decoded} blocks decoded, {inodes} inodes left");
    assert!(decoded > 0 && inodes < 20 * subjects.len() as u64);
    assert!(!mount.log().contains("panic"));
}
