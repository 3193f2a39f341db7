//! Block maps that outlive a mount.

use std::fs;
use std::path::{Path, PathBuf};

use support::data::noise;
use support::faulty_source::FaultySource;
use support::mount::{Mount, folder};
use support::sources::{Sample, Sources, assert_errno, assert_one_line};
use support::{assert_same, lzofs, names_in, read_until_error, succeed};

/// A file with enough blocks for its block map to be kept, and a place to keep it.
struct Kept {
    sources: Sources,
    store: Sources,
    sample: Sample,
}

impl Kept {
    fn new() -> Self {
        let (sources, store) = (Sources::new(), Sources::new());
        let sample = Sample::of(noise(1, 300_000), 1000, true);
        sources.write("a.lzo", &sample.file.bytes);
        Self {
            sources,
            store,
            sample,
        }
    }

    fn mount(&self, index_dir: &Path) -> Mount {
        self.sources
            .mount(&["--index-dir", index_dir.to_str().unwrap()])
    }

    /// Checks the file through a mount, and returns how many scans that took.
    #[track_caller]
    fn scans_by(&self, mount: &Mount) -> u64 {
        assert_same(&mount.read("a"), &self.sample.content, "a");
        assert_eq!(mount.read("a.lzo.index"), self.sample.file.index());
        assert_eq!((mount.stat("files_indexed"), mount.stat("errors")), (1, 0));
        mount.stat("files_scanned")
    }

    #[track_caller]
    fn scans(&self) -> u64 {
        self.scans_by(&self.mount(self.store.root()))
    }

    fn entry(&self) -> PathBuf {
        let tables = self.store.path(&names_in(self.store.root())[0]);
        let [name] = &names_in(&tables)[..] else {
            panic!("not one entry in {tables:?}");
        };
        tables.join(name)
    }
}

#[test]
fn a_remount_scans_nothing() {
    let kept = Kept::new();
    assert_eq!([kept.scans(), kept.scans()], [1, 0]);
}

#[test]
fn the_store_is_in_the_cache_folder_unless_it_is_off() {
    let kept = Kept::new();
    let cache_home = format!("XDG_CACHE_HOME={}", kept.store.root().display());
    let scans = |options: &[&str]| {
        kept.scans_by(&Mount::start(
            kept.sources.root(),
            options,
            &["env", &cache_home],
            120,
        ))
    };
    let off = ["--index-dir", "none"];
    assert_eq!(scans(&off), 1);
    assert!(names_in(kept.store.root()).is_empty());
    assert_eq!([scans(&[]), scans(&[]), scans(&off)], [1, 0, 1]);
    assert_eq!(names_in(kept.store.root()), ["lzofs"]);
}

#[test]
fn a_changed_file_is_not_served_from_the_store() {
    let mut kept = Kept::new();
    assert_eq!(kept.scans(), 1);
    // The size, the mtime, the head and the tail stay the same.
    let mut content = kept.sample.content.clone();
    content[150_000] ^= 1;
    kept.sample = Sample::of(content, 1000, true);
    kept.sources
        .rewrite_keeping_mtime("a.lzo", &kept.sample.file.bytes);
    assert_eq!([kept.scans(), kept.scans()], [1, 0]);
    assert!(kept.entry().is_file());
}

#[test]
fn damage_is_still_damage_after_a_remount() {
    let kept = Kept::new();
    let cut = kept.sample.file.offsets[290];
    kept.sources
        .write("a.lzo", &kept.sample.file.bytes[..cut + 50]);
    for scans in [1, 0] {
        let mount = kept.mount(kept.store.root());
        let (bytes, result) = read_until_error(&mount.path("a"));
        assert_errno(result, libc::EIO, scans);
        assert_same(&bytes, kept.sample.before(290), "a");
        assert_one_line(&mount, "a.lzo", &[&format!("truncated at offset {cut}")]);
        assert_eq!(mount.stat("files_scanned"), scans);
    }
}

#[test]
fn a_corrupt_entry_is_rebuilt() {
    let kept = Kept::new();
    kept.scans();
    let sound = fs::read(kept.entry()).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for corrupt in [&flipped, &sound[..sound.len() / 2], &[], &noise(2, 5000)] {
        fs::write(kept.entry(), corrupt).unwrap();
        assert_eq!(kept.scans(), 1);
        assert_eq!(fs::read(kept.entry()).unwrap(), sound);
    }
}

#[test]
fn a_store_that_cannot_be_written_costs_one_log_line() {
    let (kept, read_only) = (Kept::new(), folder());
    kept.sources.write("b.lzo", &kept.sample.file.bytes);
    let _storage = FaultySource::mount(kept.store.root(), read_only.path()).unwrap();
    let options = ["--index-dir", kept.store.root().to_str().unwrap()];
    // Writes fail past this size, as on a full disk.
    let full = ["env", "--ignore-signal=XFSZ", "prlimit", "--fsize=1000"];
    let mounts = [
        kept.mount(read_only.path()),
        kept.mount(&kept.sources.path("a.lzo/not a folder")),
        Mount::start(kept.sources.root(), &options, &full, 120),
    ];
    for mount in mounts {
        assert_eq!(kept.scans_by(&mount), 1);
        assert_same(&mount.read("b"), &kept.sample.content, "b");
        assert_eq!(mount.log().matches("cannot keep block maps").count(), 1);
    }
    assert_eq!(kept.scans(), 1);
    assert!(kept.entry().is_file());
}

#[test]
fn commands_share_the_store_with_mounts_and_verify_does_not_trust_it() {
    let (sources, store, mountpoint) = (Sources::new(), Sources::new(), folder());
    let sample = Sample::of(noise(2, 300 * 10_000), 10_000, true);
    sources.write("a.lzo", &sample.file.bytes);
    let storage = FaultySource::mount(sources.root(), mountpoint.path()).unwrap();
    let reads_of = |command: &[&str]| {
        let before = storage.counts("a.lzo").reads;
        let index_dir = ["--index-dir".as_ref(), store.root().as_os_str()];
        succeed(
            lzofs()
                .args(command)
                .args(index_dir)
                .arg(mountpoint.path().join("a.lzo")),
        );
        storage.counts("a.lzo").reads - before
    };
    assert!(reads_of(&["info"]) >= 300);
    assert!(reads_of(&["cat", "--split-size=1000000", "--part=1", "--length=1"]) < 30);
    assert!(reads_of(&["splits"]) < 30 && reads_of(&["info"]) < 30);
    assert!(reads_of(&["verify"]) > 300 && reads_of(&["cat"]) < 300);
    let mount = Mount::new(
        mountpoint.path(),
        &["--index-dir", store.root().to_str().unwrap()],
    );
    assert_same(&mount.read("a"), &sample.content, "a");
    assert_eq!(mount.stat("files_scanned"), 0);
}

#[test]
fn the_store_stays_within_its_size() {
    let kept = Kept::new();
    let store = kept.store.root().to_str().unwrap();
    let entries_after = |name: &str, size: &str| {
        kept.sources.write(name, &kept.sample.file.bytes);
        let flags = ["info", "--index-dir", store, "--index-dir-size", size];
        succeed(lzofs().args(flags).arg(kept.sources.path(name)));
        names_in(&kept.store.path("tables-v1")).len()
    };
    assert_eq!(entries_after("b.lzo", "1M"), 1);
    assert_eq!(entries_after("c.lzo", "1M"), 2);
    // Each entry takes 8 KiB.
    assert_eq!(entries_after("d.lzo", "12K"), 1);
}
