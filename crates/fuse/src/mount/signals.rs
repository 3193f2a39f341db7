//! Which signal a waiting caller got. The kernel says only that it got one, and only once.

use std::sync::LazyLock;

use rustix::process::Signal;

/// Signals that programs get all the time, and those of job control. Few expect one to make
/// `stat` fail, and the kernel does not repeat a request that was answered `EINTR`.
const ROUTINE: [Signal; 10] = [
    Signal::STOP,
    Signal::TSTP,
    Signal::TTIN,
    Signal::TTOU,
    Signal::CONT,
    Signal::CHILD,
    Signal::URG,
    Signal::WINCH,
    Signal::PROF,
    Signal::VTALARM,
];

/// A `/proc` of another PID namespace has other threads under the same numbers.
static PROC_IS_OURS: LazyLock<bool> = LazyLock::new(|| {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    field(&status, "NSpid:").is_none_or(|pids| pids.split_whitespace().count() == 1)
});

/// Whether a signal that asks `thread` to stop waiting is pending. `None` for a thread that this
/// process cannot see, such as one outside its PID namespace.
pub fn wants_to_stop(thread: u32) -> Option<bool> {
    let status = PROC_IS_OURS.then(|| std::fs::read_to_string(format!("/proc/{thread}/status")));
    let status = status?.ok()?;
    let mask = |name: &str| u64::from_str_radix(field(&status, name)?.trim(), 16).ok();
    let routine: u64 = ROUTINE.iter().map(|s| 1 << (s.as_raw() - 1)).sum();
    Some((mask("SigPnd:")? | mask("ShdPnd:")?) & !mask("SigBlk:")? & !routine != 0)
}

/// Of a `status` file in `/proc`.
pub fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| line.strip_prefix(name))
}
