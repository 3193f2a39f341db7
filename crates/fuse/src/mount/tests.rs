//! What no input can provoke.

use std::ffi::OsStr;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use fuser::{Filesystem, INodeNo, ReplyEntry, Request};
use rustix::io::Errno;

use super::dispatch::Dispatcher;
use super::pending::Pending;

const RECEIVERS: usize = 2;

struct Panicking(Arc<Dispatcher>);

impl Filesystem for Panicking {
    fn lookup(&self, request: &Request, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let name = name.to_owned();
        self.0.run(request, reply, move |_: &Pending<ReplyEntry>| {
            assert_ne!(name, "panic");
            Err(Errno::NOENT)
        });
    }
}

#[test]
fn a_panic_in_a_handler_is_one_error_and_the_mount_goes_on() {
    let mountpoint = tempfile::tempdir().unwrap();
    let mut config = fuser::Config::default();
    config.n_threads = Some(RECEIVERS);
    let filesystem = Panicking(Dispatcher::new(RECEIVERS).unwrap());
    let _session = fuser::spawn_mount(filesystem, &mountpoint, &config).expect("this needs FUSE");

    // More panics than the mount has threads to lose.
    const ROUNDS: usize = 20;
    let (results, next_result) = mpsc::channel();
    let root = mountpoint.path().to_owned();
    thread::spawn(move || {
        let errno = |name| fs::metadata(root.join(name)).unwrap_err().raw_os_error();
        (0..ROUNDS).try_for_each(|_| results.send(["panic", "missing"].map(errno)))
    });
    for _ in 0..ROUNDS {
        let errnos = next_result.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(errnos, [Some(libc::EIO), Some(libc::ENOENT)]);
    }
}
