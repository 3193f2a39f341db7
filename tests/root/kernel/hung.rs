//! A source that hangs costs only those who read it, and they can leave.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::Advice;
use rustix::process::{Pid, Signal, kill_process};
use support::faulty_mount::FaultyMount;
use support::faulty_source::{EVERYWHERE, FaultySource};
use support::mount::{Mount, folder};
use support::sources::{Sample, Sources, size_of};
use support::{assert_same, eventually, limited, lzofs, succeed};

/// Not under `timeout`, so that signals reach the reader itself.
fn start(program: &str, arguments: &[&str]) -> Child {
    let mut command = Command::new(program);
    command.args(arguments).stdout(Stdio::piped());
    command.stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_thousand_stuck_reads_of_one_file_leave_the_others_readable() {
    const BLOCKS: usize = 1200;
    let faulty = FaultyMount::new(&[]);
    let (hung, sound) = (
        Sample::text(1, BLOCKS, 8192),
        Sample::text(2, 20, 256 << 10),
    );
    faulty.sources.write("hung.lzo", &hung.file.bytes);
    faulty.sources.write("sound.lzo", &sound.file.bytes);
    let file = File::open(faulty.mount.path("hung")).unwrap();

    faulty.storage.hold("hung.lzo", EVERYWHERE);
    let before = faulty.storage.counts("hung.lzo");
    for block in 0..BLOCKS as u64 {
        rustix::fs::fadvise(&file, block * 8192, 4096.try_into().ok(), Advice::WillNeed).unwrap();
    }
    faulty.wait_until_held("hung.lzo");
    let read = succeed(limited("cat").arg(faulty.mount.path("sound")));
    assert_same(&read, &sound.content, "the other file");
    let counts = faulty.storage.counts("hung.lzo");
    assert_eq!(
        counts.bytes, before.bytes,
        "it waited for the hold to expire"
    );
    assert!((1..200).contains(&counts.held), "{counts:?}");

    faulty.storage.release("hung.lzo");
    assert_same(&faulty.mount.read("hung"), &hung.content, "once it answers");
}

#[test]
fn a_reader_of_a_hung_source_can_be_killed() {
    let faulty = FaultyMount::new(&["--direct-io"]);
    let sample = Sample::text(1, 4, 4096);
    for (source, name) in [("a.lzo", "a"), ("unscanned.lzo", "unscanned")] {
        faulty.sources.write(source, &sample.file.bytes);
        let path = faulty.mount.path(name);
        if name != "unscanned" {
            size_of(&path);
        }
        faulty.storage.hold(source, EVERYWHERE);
        let mut reader = start("cat", &[path.to_str().unwrap()]);
        faulty.wait_until_held(source);
        kill_process(Pid::from_child(&reader), Signal::TERM).unwrap();
        eventually("the reader ends", || reader.try_wait().unwrap().is_some());
        assert_eq!(reader.wait().unwrap().signal(), Some(libc::SIGTERM));
    }
    faulty.storage.heal_all();
    assert_same(&faulty.mount.read("a"), &sample.content, "afterwards");
    eventually("all is closed", || faulty.mount.stat("open_handles") == 0);
}

#[test]
fn a_routine_signal_ends_no_wait_though_the_daemon_cannot_see_the_caller() {
    let (sources, storage_path) = (Sources::new(), folder());
    sources.write("a.lzo", &Sample::text(1, 4, 4096).file.bytes);
    let storage = FaultySource::mount(sources.root(), storage_path.path()).unwrap();
    let own_pids = ["unshare", "--pid", "--kill-child"];
    let mount = Mount::start(storage_path.path(), &[], &own_pids, 240);

    storage.hold("a.lzo", EVERYWHERE);
    let script = "trap : CHLD; test -s \"$0\"";
    let mut waiter = start("sh", &["-c", script, mount.path("a").to_str().unwrap()]);
    eventually("a read is held", || storage.counts("a.lzo").held > 0);
    kill_process(Pid::from_child(&waiter), Signal::CHILD).unwrap();
    // Longer than a request may take before it counts as stuck.
    std::thread::sleep(Duration::from_millis(1500));
    storage.release("a.lzo");
    assert!(waiter.wait().unwrap().success());
    succeed(lzofs().arg("unmount").arg(mount.root()));
}
