//! When a mount reads its source, and who waits for that.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::os::unix::thread::JoinHandleExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use support::faulty_mount::FaultyMount;
use support::faulty_source::{EVERYWHERE, FaultySource};
use support::mount::{Mount, folder};
use support::sources::{Sample, Sources, assert_errno, size_of};
use support::{assert_same, eventually, names_in};

/// Several times as long as the daemon takes to look at a waiting caller.
const A_WHILE: Duration = Duration::from_millis(200);

fn sample() -> Sample {
    Sample::text(1, 4, 100_000)
}

/// A mount of `count` files named by number, each of whose reads is held.
fn stalled(count: usize, sample: &Sample) -> FaultyMount {
    let faulty = FaultyMount::new(&["--index-dir", "none"]);
    for name in (0..count).map(|number| format!("{number}.lzo")) {
        faulty.sources.write(&name, &sample.file.bytes);
        faulty.storage.hold(name, EVERYWHERE);
    }
    faulty
}

fn start_stat(faulty: &FaultyMount, name: &str) -> Child {
    let mut stat = Command::new("stat");
    stat.arg("--format=%s").arg(faulty.mount.path(name));
    stat.stdout(Stdio::piped()).spawn().unwrap()
}

#[test]
fn mounting_reads_nothing() {
    let (sources, mountpoint) = (Sources::new(), folder());
    sources.write("a.lzo", &sample().file.bytes);
    let storage = FaultySource::mount(sources.root(), mountpoint.path()).unwrap();
    let mount = Mount::new(mountpoint.path(), &["--write-index"]);
    thread::sleep(A_WHILE);
    assert_eq!((storage.visits(), mount.stat("files_indexed")), (0, 0));
}

#[test]
fn a_listing_waits_for_no_scan_but_queues_them_all() {
    let sample = sample();
    let faulty = stalled(10, &sample);
    let FaultyMount { mount, storage, .. } = &faulty;
    assert_eq!(names_in(mount.root()).len(), 4 * 10);
    assert_eq!(size_of(&mount.path("0.lzo")), sample.file.bytes.len());
    assert_eq!(
        (mount.stat("files_queued"), mount.stat("files_indexed")),
        (10, 0)
    );

    storage.heal_all();
    eventually("the queue is empty", || mount.stat("files_queued") == 0);
    assert_eq!(mount.stat("files_scanned"), 10);
    let before = storage.counts("9.lzo");
    assert_eq!(size_of(&mount.path("9")), sample.content.len());
    assert_eq!(storage.counts("9.lzo"), before);
}

#[test]
fn a_size_waits_for_its_own_file_only_ahead_of_the_queue() {
    let sample = sample();
    let faulty = stalled(10, &sample);
    names_in(faulty.mount.root());
    faulty.storage.release("9.lzo");
    assert_eq!(size_of(&faulty.mount.path("9")), sample.content.len());
    assert_eq!(faulty.mount.stat("files_scanned"), 1);
    assert_eq!(faulty.mount.stat("blocks_decoded"), 0);
}

#[test]
fn waiting_for_a_file_moves_its_folder_to_the_front_of_the_queue() {
    let (sources, slow_files, sample) = (Sources::new(), Sources::new(), sample());
    let storage = FaultySource::mount(slow_files.root(), &sources.path("slow")).unwrap();
    fs::create_dir(sources.path("wanted")).unwrap();
    for name in (0..10).map(|number| format!("{number}.lzo")) {
        sources.write(&format!("wanted/{name}"), &sample.file.bytes);
        slow_files.write(&name, &sample.file.bytes);
        storage.hold(name, EVERYWHERE);
    }
    let mount = sources.mount(&[]);
    names_in(&mount.path("slow"));
    eventually("every worker is held", || storage.counts("3.lzo").held > 0);
    names_in(&mount.path("wanted"));
    size_of(&mount.path("wanted/5"));
    // The one worker that this frees would be held again by the next slow file.
    storage.release("0.lzo");
    eventually("the folder is indexed", || {
        mount.stat("files_scanned") == 11
    });
    storage.heal_all();
}

#[test]
fn a_file_is_scanned_once_however_many_ask() {
    let sample = sample();
    let faulty = stalled(1, &sample);
    let mount = &faulty.mount;
    let views = ["0", "0.lzo.index", "0.lzo.splits/part-00000"];
    thread::scope(|scope| {
        for view in views.into_iter().cycle().take(30) {
            scope.spawn(move || (names_in(mount.root()), mount.read(view)));
        }
        faulty.wait_until_held("0.lzo");
        thread::sleep(A_WHILE);
        let reads = faulty.storage.counts("0.lzo").reads;
        faulty.storage.release("0.lzo");
        assert_eq!(reads, 1);
    });
    assert_eq!(mount.stat("files_scanned"), 1);
}

#[test]
fn dozens_of_waiters_hold_up_no_other_file_and_can_be_killed() {
    const WAITERS: usize = 60;
    let sample = sample();
    let faulty = stalled(WAITERS, &sample);
    let stat = |number: usize| start_stat(&faulty, &number.to_string());
    let mut waiters: Vec<Child> = (0..WAITERS).map(stat).collect();
    (0..WAITERS).for_each(|number| faulty.wait_until_held(&format!("{number}.lzo")));

    faulty.sources.write("other.lzo", &sample.file.bytes);
    assert_same(&faulty.mount.read("other"), &sample.content, "other");
    assert_eq!(names_in(faulty.mount.root()).len(), 4 * (WAITERS + 1));
    for (waiter, signal) in waiters
        .iter()
        .zip([Signal::TERM, Signal::KILL].iter().cycle())
    {
        kill_process(Pid::from_child(waiter), *signal).unwrap();
    }
    for waiter in &mut waiters {
        eventually("the waiter ends", || waiter.try_wait().unwrap().is_some());
        assert!(waiter.wait().unwrap().signal().is_some());
    }

    // The scans go on without them.
    faulty.storage.heal_all();
    let scanned = || faulty.mount.stat("files_scanned");
    eventually("the scans end", || scanned() == WAITERS as u64 + 1);
    assert_eq!(size_of(&faulty.mount.path("0")), sample.content.len());
    assert_eq!(scanned(), WAITERS as u64 + 1);
}

#[test]
fn a_waiter_on_a_tiny_file_can_be_killed_too() {
    let faulty = stalled(1, &Sample::text(1, 1, 100));
    let mut waiter = start_stat(&faulty, "0");
    faulty.wait_until_held("0.lzo");
    waiter.kill().unwrap();
    eventually("the waiter ends", || waiter.try_wait().unwrap().is_some());
}

#[test]
fn stopping_and_continuing_a_waiter_does_not_make_it_fail() {
    let sample = sample();
    let faulty = stalled(1, &sample);
    let waiter = start_stat(&faulty, "0");
    faulty.wait_until_held("0.lzo");
    for signal in [Signal::STOP, Signal::CONT] {
        kill_process(Pid::from_child(&waiter), signal).unwrap();
        thread::sleep(A_WHILE);
    }
    faulty.storage.release("0.lzo");
    let printed = waiter.wait_with_output().unwrap().stdout;
    assert_eq!(printed, format!("{}\n", sample.content.len()).as_bytes());
}

#[test]
fn a_handled_signal_interrupts_a_wait_unless_it_is_routine() {
    if support::rerun_in_own_process() {
        return;
    }
    let sample = sample();
    let faulty = stalled(2, &sample);
    let stat_and_signal = |name: &str, signal| {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false))).unwrap();
        let path = faulty.mount.path(name);
        let waiter = thread::spawn(move || fs::metadata(path));
        faulty.wait_until_held(&format!("{name}.lzo"));
        // SAFETY: the thread has not been joined, so its id is valid.
        let error = unsafe { libc::pthread_kill(waiter.as_pthread_t(), signal) };
        assert_eq!(error, 0);
        waiter
    };
    let patient = stat_and_signal("0", libc::SIGCHLD);
    let alarmed = stat_and_signal("1", libc::SIGALRM);
    assert_errno(alarmed.join().unwrap(), libc::EINTR, "SIGALRM");
    thread::sleep(A_WHILE);
    faulty.storage.release("0.lzo");
    let size = patient.join().unwrap().unwrap().len();
    assert_eq!(size, sample.content.len() as u64);
}
