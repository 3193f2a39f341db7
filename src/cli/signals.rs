//! Lets an upload clean up after Ctrl-C, SIGTERM or SIGHUP. A local file needs none of this, since it
//! has no name until it is whole, but the parts of an upload would stay and be paid for.

use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;

use lzofs_format::error::Result;
use lzofs_storage::Upload;
use lzofs_threads::interrupt::{self, CHECK_EVERY};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

/// The signal that has been put off, or 0.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// While it is set, the signals end the process at once, as if they had no handlers.
static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let is_fatal = Arc::new(AtomicBool::new(true));
    for signal in [SIGHUP, SIGINT, SIGTERM]
        .into_iter()
        .filter(|&signal| !is_ignored(signal))
    {
        // These fail only for signals that cannot be handled.
        let _ = flag::register_conditional_default(signal, Arc::clone(&is_fatal));
        let _ = flag::register_usize(signal, Arc::clone(&CAUGHT), signal as usize);
    }
    is_fatal
});

/// As under `nohup`, or in a script's background job.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

fn was_caught() -> bool {
    CAUGHT.load(SeqCst) != 0
}

/// A signal during `work` calls `stop`, and fails all that is [`Heeding`]. Once `work` has
/// returned, the process dies of that signal.
pub fn put_off_during<T>(stop: impl FnOnce() + Send, work: impl FnOnce() -> T) -> T {
    IS_FATAL.store(false, SeqCst);
    let result = thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
                if was_caught() {
                    return stop();
                }
            }
        });
        interrupt::scope(was_caught, work)
    });
    IS_FATAL.store(true, SeqCst);
    if was_caught() {
        let _ = signal_hook::low_level::emulate_default_handler(CAUGHT.load(SeqCst) as i32);
    }
    result
}

/// Fails after a signal, on whichever thread it is used.
pub struct Heeding<T>(pub T);

fn heed<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    interrupt::scope(was_caught, || {
        interrupt::check()?;
        work()
    })
}

impl<T: Read> Read for Heeding<T> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        heed(|| self.0.read(into))
    }
}

impl<T: Write> Write for Heeding<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        heed(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        heed(|| self.0.flush())
    }
}

impl Upload for Heeding<Box<dyn Upload>> {
    /// Ctrl-C also ends the program that feeds a pipe, so the input may only seem to be complete.
    fn finish(self: Box<Self>, may_replace: bool) -> Result<()> {
        Ok(heed(|| Ok(self.0.finish(may_replace)?))?)
    }
}
