//! Sources that behave as network filesystems and file servers make them.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::mount::UnmountFlags;
use support::faulty_mount::FaultyMount;
use support::faulty_source::FaultySource;
use support::mount::{Mount, folder};
use support::operating::{Site, set_mode};
use support::sample_tree::let_changes_show;
use support::sources::{Sample, Sources, assert_errno};
use support::{assert_same, eventually, limited, names_in, succeed};

use super::trace::trace_while;

/// Ends a FUSE mount as the death of its daemon and a cleanup would.
fn cut_off(mountpoint: &Path) {
    rustix::mount::unmount(mountpoint, UnmountFlags::FORCE | UnmountFlags::DETACH).unwrap();
}

#[test]
fn a_source_that_is_mounted_again_works_again_and_is_never_empty_in_between() {
    let (sources, sample, site) = (Sources::new(), Sample::text(1, 4, 4096), folder());
    sources.write("a.lzo", &sample.file.bytes);
    let path = |name: &str| -> PathBuf { site.path().join(name) };
    let mount_storage = |at: &str| FaultySource::mount(sources.root(), &path(at)).unwrap();
    let mut storages = vec![mount_storage("above/source")];
    let mount = Mount::new(path("above/source"), &["--views=plain"]);
    let assert_fails = || {
        let_changes_show();
        let listing = fs::read_dir(mount.root()).and_then(|mut names| names.next().transpose());
        assert!(listing.is_err(), "{listing:?}");
        let error = fs::read(mount.path("a")).unwrap_err();
        assert_ne!(error.kind(), std::io::ErrorKind::NotFound);
    };
    for _ in 0..2 {
        assert_eq!(names_in(mount.root()), ["a"]);
        assert_same(&mount.read("a"), &sample.content, "a");
        cut_off(&path("above/source"));
        assert_fails();
        storages.push(mount_storage("above/source"));
    }

    cut_off(&path("above/source"));
    fs::rename(path("above"), path("moved")).unwrap();
    symlink("moved", path("above")).unwrap();
    storages.push(mount_storage("moved/source"));
    assert_fails();
}

#[test]
fn a_file_under_a_lease_opens_once_its_holder_lets_go() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 4, 4096));
    let mount = sources.mount(&[]);
    for (source, name, expected) in [
        ("a.lzo", "a", &sample.content),
        ("b.lzo", "b.lzo", &sample.file.bytes),
    ] {
        sources.write(source, &sample.file.bytes);
        let holder = File::open(sources.path(source)).unwrap();
        // SAFETY: none of these commands takes a pointer.
        let fcntl =
            |command, value: i32| unsafe { libc::fcntl(holder.as_raw_fd(), command, value) };
        // Another test's child may have the file open until it executes its program.
        eventually("the lease is granted", || {
            fcntl(libc::F_SETLEASE, libc::F_WRLCK) == 0
        });
        // With no owner, nobody gets SIGIO.
        assert_eq!(fcntl(libc::F_SETOWN, 0), 0);
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| mount.read(name));
            eventually("the lease is recalled", || {
                fcntl(libc::F_GETLEASE, 0) != libc::F_WRLCK
            });
            assert_eq!(fcntl(libc::F_SETLEASE, libc::F_UNLCK), 0);
            assert_same(&reader.join().unwrap(), expected, name);
        });
    }
}

#[test]
fn a_rewrite_within_the_second_shows_where_times_are_whole_seconds() {
    let faulty = FaultyMount::new(&[]);
    faulty.storage.keep_whole_seconds();
    // Stored blocks, so that every version has the same size.
    for seed in 0..3 {
        let mut content = vec![0; 8192];
        fastrand::Rng::with_seed(seed).fill(&mut content);
        let sample = Sample::of(content, 4096, false);
        faulty.sources.write("a.lzo", &sample.file.bytes);
        assert_same(&faulty.mount.read("a"), &sample.content, "the latest");
    }
}

#[test]
fn a_user_stays_inside_a_folder_whose_inode_number_changes_and_no_other() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 1, 4096));
    // A copy has other numbers, as a network filesystem's folders do once it has forgotten them.
    let replace_tree = |mode: u32| {
        fs::create_dir_all(sources.path("new/inner")).unwrap();
        set_mode(sources.path("new"), mode);
        sources.write("new/inner/a.lzo", &sample.file.bytes);
        let _ = fs::rename(
            sources.path("outer"),
            sources.path(&fastrand::u64(..).to_string()),
        );
        fs::rename(sources.path("new"), sources.path("outer")).unwrap();
        let_changes_show();
    };
    let mount = sources.mount(&["--allow-other"]);
    replace_tree(0o755);
    let inner = File::open(mount.path("outer/inner")).unwrap();
    let inside = PathBuf::from(format!("/proc/self/fd/{}", inner.as_raw_fd()));

    replace_tree(0o755);
    assert_same(&fs::read(inside.join("a")).unwrap(), &sample.content, "a");
    assert_eq!(names_in(&inside).len(), 4);
    let number = mount.path("outer/inner").metadata().unwrap().ino();
    assert_eq!(inner.metadata().unwrap().ino(), number);

    replace_tree(0o700);
    assert_errno(fs::read(inside.join("a")), libc::ESTALE, "now private");
}

#[test]
fn a_deep_tree_costs_a_few_calls_for_each_folder() {
    // Longer than a path may be.
    const DEPTH: usize = 200;
    const NAME: &str = "a folder with a name of 32 bytes";
    let site = Site::new();
    let mut folder = OwnedFd::from(File::open(&site.source).unwrap());
    for _ in 0..DEPTH {
        rustix::fs::mkdirat(&folder, NAME, Mode::RWXU).unwrap();
        folder = rustix::fs::openat(folder, NAME, OFlags::CLOEXEC, Mode::empty()).unwrap();
    }
    let trace = trace_while(&site, &["--trace=openat,openat2"], || {
        let mut find = limited("find");
        find.arg(&site.mountpoint)
            .args(["-name", NAME, "-printf", "x"]);
        assert_eq!(succeed(&mut find).len(), DEPTH);
    });
    let calls = trace.lines().count();
    assert!(calls < 40 * DEPTH, "{calls}");
    // The standard library's removal keeps a descriptor for each level.
    succeed(limited("rm").arg("-r").arg(site.source.join(NAME)));
}

#[test]
fn a_listing_answers_for_missing_names_until_the_folder_changes() {
    let site = Site::new();
    // Only a folder that has been still for a while is trusted to show its next change.
    std::thread::sleep(Duration::from_millis(2100));
    let trace = trace_while(&site, &["--trace=newfstatat,statx"], || {
        names_in(&site.mountpoint);
        assert!(!site.mountpoint.join("missing").exists());
        fs::copy(site.source.join("a.csv.lzo"), site.source.join("odd.LzO")).unwrap();
        assert!(site.mountpoint.join("odd").exists());
    });
    assert_eq!(trace.matches("\"missing").count(), 0, "{trace}");
}
