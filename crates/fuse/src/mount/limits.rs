//! Fitting the daemon into its resource limits before it mounts. Afterwards, a thread or a buffer
//! that cannot be had would abort it and leave a dead mount.

use std::{io, thread};

use parking_lot::RwLock;
use rustix::process::{Resource, getrlimit, setrlimit};
use tracing::warn;

const MIB: u64 = 1 << 20;
/// fuser's buffer, and a stack.
const ADDRESS_SPACE_OF_A_RECEIVER: u64 = 19 * MIB;
/// The stacks of the other threads, and a modest heap.
const OTHER_ADDRESS_SPACE: u64 = 96 * MIB;
/// The main one aside: for signals, interrupts and the session, and a few to scan and decode.
const OTHER_THREADS: usize = 6;

pub fn raise_open_files() {
    let mut open_files = getrlimit(Resource::Nofile);
    open_files.current = open_files.maximum;
    let _ = setrlimit(Resource::Nofile, open_files);
}

/// As much of `cache_size` as the address space has room for. To be called before the first
/// thread starts.
pub fn fit_cache(cache_size: usize, receivers: usize) -> io::Result<usize> {
    let Some(limit) = getrlimit(Resource::As).current else {
        return Ok(cache_size);
    };
    let needed = address_space_in_use().unwrap_or_default()
        + OTHER_ADDRESS_SPACE
        + receivers as u64 * ADDRESS_SPACE_OF_A_RECEIVER;
    let Some(spare) = limit.checked_sub(needed) else {
        return Err(io::Error::other(format!(
            "the address space is limited to {} MiB, and this mount needs {} MiB; raise \
             `ulimit -v` or LimitAS=, or lower --threads",
            limit / MIB,
            needed / MIB
        )));
    };
    // glibc would reserve 64 MiB for each thread's own heap.
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` takes no pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, (1 + spare / (1024 * MIB)).min(64) as _);
    }
    // Block maps and inodes need the other half.
    let room = usize::try_from(spare / 2).unwrap_or(usize::MAX);
    if room < cache_size {
        let room = room as u64 / MIB;
        warn!("the limit on address space leaves {room} MiB for --cache-size");
    }
    Ok(cache_size.min(room))
}

fn address_space_in_use() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = super::signals::field(&status, "VmSize:")?;
    Some(size.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// Only trying tells, since the user's other processes and the cgroup's count too.
pub fn check_threads(receivers: usize) -> io::Result<()> {
    let needed = receivers + OTHER_THREADS;
    let gate = RwLock::new(());
    let started = thread::scope(|scope| {
        let closed = gate.write();
        let start = |_| thread::Builder::new().spawn_scoped(scope, || drop(gate.read()));
        let threads: io::Result<Vec<_>> = (0..needed).map(start).collect();
        drop(closed);
        // A thread counts until it is joined, which the scope's own wait does not do.
        threads.map(|threads| threads.into_iter().for_each(|thread| drop(thread.join())))
    });
    started.map_err(|error| {
        io::Error::other(format!(
            "cannot start {needed} threads: {error}; raise `ulimit -u` or TasksMax=, or lower \
             --threads"
        ))
    })
}

/// glibc keeps freed memory for itself, as after the kernel forgets a large tree.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` takes no pointer and is thread-safe.
    unsafe {
        libc::malloc_trim(0);
    }
}
