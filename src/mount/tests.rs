//! What only a hook inside the daemon can provoke.

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::{session, unmount};
use crate::split::{SplitPolicy, SplitRules, SplitSize};
use crate::vfs::{Config, Vfs, Views};

pub const NAME_THAT_PANICS: &str = "panic in the handler";

struct Mounted(PathBuf);

impl Mounted {
    fn new(source: &Path, mountpoint: &Path) -> Self {
        let rules = SplitRules {
            size: SplitSize::AtMostParts(NonZeroU64::MIN),
            delimiter: None,
            header_lines: 0,
            quote: None,
        };
        let config = Config {
            source: source.to_owned(),
            mountpoint: mountpoint.to_owned(),
            views: Views::default(),
            splits: SplitPolicy {
                rules,
                csv_glob: None,
            },
            allow_other: false,
            allow_truncated: false,
            write_index: false,
            index_dir: None,
            cache_size: 1 << 20,
            threads: 1,
        };
        let vfs = Arc::new(Vfs::new(config).unwrap());
        thread::spawn(session::attach(&vfs, false).expect("this test needs FUSE"));
        Self(mountpoint.to_owned())
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = unmount::detach(&self.0, true);
    }
}

#[test]
fn a_panic_in_a_handler_is_one_error_and_the_mount_goes_on() {
    let [source, mountpoint] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    fs::write(source.path().join("sound"), "still here").unwrap();
    let mounted = Mounted::new(source.path(), mountpoint.path());

    // More panics than the mount has threads to lose.
    const ROUNDS: usize = 20;
    let (results, next_result) = mpsc::channel();
    let root = mounted.0.clone();
    thread::spawn(move || {
        (0..ROUNDS).try_for_each(|_| {
            let panicked = fs::metadata(root.join(NAME_THAT_PANICS));
            results.send((panicked, fs::read(root.join("sound")))).ok()
        })
    });
    for _ in 0..ROUNDS {
        let (panicked, sound) = next_result.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(panicked.unwrap_err().raw_os_error(), Some(libc::EIO));
        assert_eq!(sound.unwrap(), b"still here");
    }
}
