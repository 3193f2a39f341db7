//! What a second user can reach through a mount, and other matters that need root.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{CWD, FileType, Mode, OFlags, RenameFlags};
use rustix::mount::{MountFlags, UnmountFlags};

use support::data::text;
use support::mount::Mount;
use support::sample_tree::{SampleTree, chmod, compressed, let_changes_show};
use support::{eventually, limited, names_in, succeed};

const GUEST: u32 = 54_321;
const GUEST_GROUP: u32 = 54_322;
const SECOND_GROUP: u32 = 54_323;
const VIEWS: [&str; 4] = ["a.lzo", "a", "a.lzo.index", "a.lzo.splits/part-00000"];
const ACLS: [&str; 9] = [
    "",
    "u:54321:r",
    "u:54321:rx",
    "u:54321:-",
    "u:54321:-,m::w",
    "u:54321:rx,m::x",
    "u:54321:rx,m::-",
    "g:54323:rx",
    "g:54323:w",
];

fn tree_as_root() -> SampleTree {
    let is_root = rustix::process::geteuid().is_root();
    assert!(is_root, "these tests need root: run them through sudo");
    SampleTree::new()
}

fn guest(program: &str) -> Command {
    let mut command = limited("setpriv");
    command.arg(format!("--reuid={GUEST}"));
    command.arg(format!("--regid={GUEST_GROUP}"));
    command.args([&format!("--groups={SECOND_GROUP}"), program]);
    command.current_dir("/");
    command
}

/// Whether the guest can open each file or folder for reading.
fn guest_can_read(paths: &[PathBuf]) -> Vec<bool> {
    let script = r#"for path; do if true <"$path"; then printf y; else printf n; fi; done"#;
    let answers = succeed(guest("sh").args(["-c", script, "sh"]).args(paths));
    assert_eq!(answers.len(), paths.len());
    answers.into_iter().map(|answer| answer == b'y').collect()
}

#[derive(Clone, Copy, Debug)]
struct Rights {
    owner: (u32, u32),
    mode: u32,
    acl: &'static str,
}

impl Rights {
    fn all(modes: &[u32]) -> Vec<Self> {
        let mut all = Vec::new();
        for owner in [(0, 0), (GUEST, 0), (0, GUEST_GROUP), (0, SECOND_GROUP)] {
            for &mode in modes {
                all.extend(ACLS.map(|acl| Self { owner, mode, acl }));
            }
        }
        all
    }
}

/// Gives each path its rights, with few runs of setfacl.
fn grant(cases: &[(PathBuf, Rights)]) {
    let paths = cases.iter().map(|case| &case.0);
    succeed(limited("setfacl").arg("--remove-all").args(paths));
    for (path, rights) in cases {
        chown(path, Some(rights.owner.0), Some(rights.owner.1)).unwrap();
        chmod(path, rights.mode);
    }
    for acl in &ACLS[1..] {
        let paths = cases.iter().filter(|c| c.1.acl == *acl).map(|c| &c.0);
        succeed(limited("setfacl").args(["--modify", acl]).args(paths));
    }
}

/// Folder N of the tree holds case N.
fn assert_rights_as_in_source(tree: &SampleTree, mount: &Mount, cases: &[(PathBuf, Rights)]) {
    let can_read = |root: &Path, name: &str| {
        let paths = (0..cases.len()).map(|number| root.join(format!("{number}/{name}")));
        guest_can_read(&Vec::from_iter(paths))
    };
    let mut counterparts = Vec::from(VIEWS.map(|view| (view, "a.lzo")));
    counterparts.extend([("a.lzo.splits", "a.lzo"), ("", "")]);
    for (view, source) in counterparts {
        let expected = can_read(tree.root(), source);
        assert!(expected.contains(&true) && expected.contains(&false));
        let answers = can_read(mount.root(), view).into_iter().zip(expected);
        for ((actual, expected), (path, rights)) in answers.zip(cases) {
            let mode = rights.mode;
            assert_eq!(actual, expected, "{view}: {path:?} {mode:o} {rights:?}");
        }
    }
}

#[test]
fn a_guest_reads_in_every_view_just_what_modes_and_acls_allow() {
    let tree = tree_as_root();
    let of_files = Rights::all(&[0o644, 0o640, 0o600, 0o604, 0o044, 0o624, 0o333]);
    let of_folders = Rights::all(&[0o755, 0o750, 0o700, 0o711, 0o744, 0o705]);
    let mut cases = Vec::new();
    for (all, name) in [(of_files, "a.lzo"), (of_folders, "")] {
        for rights in all {
            tree.put_lzo(format!("{}/a.lzo", cases.len()), "content");
            cases.push((tree.path(format!("{}/{name}", cases.len())), rights));
        }
    }
    grant(&cases);
    let mount = tree.mount(&["--allow-other"]);
    assert_rights_as_in_source(&tree, &mount, &cases);

    let mut rights = Vec::from_iter(cases.iter().map(|case| case.1));
    fastrand::Rng::with_seed(1).shuffle(&mut rights);
    for (case, rights) in cases.iter_mut().zip(rights) {
        case.1 = rights;
    }
    grant(&cases);
    let_changes_show();
    assert_rights_as_in_source(&tree, &mount, &cases);
}

#[test]
fn a_copy_of_all_attributes_keeps_the_acl() {
    let (tree, copies) = (tree_as_root(), SampleTree::new());
    tree.put_lzo("a.lzo", "content");
    tree.put_lzo("bare.lzo", "content");
    succeed(
        limited("setfacl")
            .args(["-m", "u:54321:-"])
            .arg(tree.path("a.lzo")),
    );
    let mount = tree.mount(&["--allow-other"]);
    let listed = |name: &str| {
        let mut names = [0; 256];
        let len = rustix::fs::listxattr(mount.path(name), &mut names).unwrap();
        names[..len].to_vec()
    };
    for view in VIEWS {
        assert_eq!(listed(view), b"system.posix_acl_access\0", "{view}");
    }
    assert_eq!([listed("bare"), listed("")], [b""; 2]);

    let mut tar = limited("sh");
    let script = "tar -C \"$0\" -c --xattrs a bare | tar -C \"$1\" -x --xattrs-include='*'";
    succeed(tar.args(["-c", script]).args([mount.root(), copies.root()]));
    let copies = ["a", "bare"].map(|name| copies.path(name));
    assert_eq!(guest_can_read(&copies), [false, true]);
}

#[test]
fn the_rights_of_the_root_count_too() {
    let tree = tree_as_root();
    tree.put_lzo("a.lzo", "content");
    let mount = tree.mount(&["--allow-other"]);
    assert_eq!(succeed(guest("cat").arg(mount.path("a"))), b"content");
    succeed(limited("setfacl").arg("-mu:54321:-").arg(tree.root()));
    let_changes_show();
    assert_eq!(guest_can_read(&VIEWS.map(|v| mount.path(v))), [false; 4]);
}

#[test]
fn without_allow_other_a_guest_gets_nothing() {
    let tree = tree_as_root();
    tree.put_lzo("a.lzo", "content");
    let mount = tree.mount(&[]);
    assert_eq!(guest_can_read(&[tree.path("a.lzo")]), [true]);
    for name in VIEWS.iter().chain(&["", "a.lzo.splits"]) {
        // The kernel now has the name and its attributes in its cache.
        File::open(mount.path(name)).unwrap();
        assert_eq!(guest_can_read(&[mount.path(name)]), [false], "{name}");
    }
}

#[test]
fn a_mount_grants_no_setuid_and_no_devices() {
    let tree = tree_as_root();
    fs::copy("/usr/bin/id", tree.path("id")).unwrap();
    chmod(&tree.path("id"), 0o4755);
    let (null, kind) = (rustix::fs::makedev(1, 3), FileType::CharacterDevice);
    rustix::fs::mknodat(CWD, tree.path("null"), kind, Mode::ROTH, null).unwrap();
    let mount = tree.mount(&["--allow-other"]);
    let id = succeed(guest("env").arg(mount.path("id")).arg("-u"));
    assert_eq!(id, format!("{GUEST}\n").as_bytes());
    assert_eq!(guest_can_read(&[mount.path("null")]), [false]);
}

/// The same names as in `public_folder`, in a folder that only root may enter.
fn private_folder(tree: &SampleTree, name: &str) -> PathBuf {
    tree.put_lzo(format!("{name}/a.lzo"), "SECRET");
    symlink("SECRET", tree.path(format!("{name}/link"))).unwrap();
    chmod(&tree.path(name), 0o700);
    tree.path(name)
}

fn public_folder(tree: &SampleTree) -> PathBuf {
    tree.put_lzo("public/a.lzo", "public");
    symlink("public", tree.path("public/link")).unwrap();
    tree.path("public")
}

fn exchange(a: &Path, b: &Path) {
    rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).unwrap();
}

fn holds(bytes: &[u8], word: &str) -> bool {
    memchr::memmem::find(bytes, word.as_bytes()).is_some()
}

#[test]
fn under_allow_other_the_daemon_follows_no_symlink() {
    let (tree, outside) = (tree_as_root(), SampleTree::new());
    let private = private_folder(&outside, "private");
    symlink(private.join("a.lzo"), tree.path("a.lzo")).unwrap();
    symlink(&private, tree.path("door")).unwrap();
    let mount = tree.mount(&["--allow-other"]);
    assert_eq!(names_in(mount.root()), ["a.lzo", "door"]);
    assert!(mount.log().contains("a.lzo: a symlink gets no views"));
    assert!(mount.path("a.lzo").is_symlink());
    for view in VIEWS {
        let paths = [mount.path(view), mount.path("door").join(view)];
        assert_eq!(guest_can_read(&paths), [false; 2], "{view}");
    }
}

/// What can take the place of `public` or of the file in it, as pairs of paths to exchange.
fn swaps(tree: &SampleTree, outside: &SampleTree) -> [(PathBuf, PathBuf); 4] {
    let (public, far) = (public_folder(tree), private_folder(outside, "far"));
    symlink(&far, outside.path("folder-link")).unwrap();
    symlink(far.join("a.lzo"), outside.path("file-link")).unwrap();
    chmod(&outside.put_lzo("file", "SECRET"), 0o600);
    [
        (public.clone(), private_folder(outside, "private")),
        (public.clone(), outside.path("folder-link")),
        (public.join("a.lzo"), outside.path("file-link")),
        (public.join("a.lzo"), outside.path("file")),
    ]
}

#[test]
fn a_guest_inside_a_folder_gains_nothing_when_it_is_swapped() {
    let (tree, outside) = (tree_as_root(), SampleTree::new());
    for (place, substitute) in swaps(&tree, &outside) {
        for (folder, script) in [
            (
                "public",
                "cat a a.lzo a.lzo.splits/part-00000; readlink link",
            ),
            ("public/a.lzo.splits", "cat part-00000"),
        ] {
            let mount = tree.mount(&["--allow-other"]);
            let held = File::open(mount.path(folder)).unwrap();
            let look = || {
                let held = held.try_clone().unwrap();
                let mut shell = guest("sh");
                // SAFETY: between fork and exec, this makes one system call and nothing else.
                unsafe { shell.pre_exec(move || Ok(rustix::process::fchdir(&held)?)) };
                shell.args(["-c", script]).output().map(|out| out.stdout)
            };
            assert!(holds(&look().unwrap(), "public"));
            exchange(&place, &substitute);
            let seen = look().unwrap_or_default();
            exchange(&place, &substitute);
            assert!(!holds(&seen, "SECRET"), "{substitute:?} in {folder}");
        }
    }
}

#[test]
fn a_guest_gains_nothing_while_paths_are_swapped_again_and_again() {
    let (tree, outside) = (tree_as_root(), SampleTree::new());
    let swaps = swaps(&tree, &outside);
    let mount = tree.mount(&["--allow-other"]);
    let paths = Vec::from_iter((0..2000).map(|n| mount.path("public").join(VIEWS[n % 4])));
    let seen = std::thread::scope(|scope| {
        // The open of a file that has just changed waits a moment, so several run at once.
        let read = |paths| scope.spawn(move || guest("cat").args(paths).output().unwrap().stdout);
        let readers = Vec::from_iter(paths.chunks(200).map(read));
        let mut rng = fastrand::Rng::with_seed(1);
        while !readers.iter().all(|reader| reader.is_finished()) {
            let (place, substitute) = &swaps[rng.usize(..swaps.len())];
            for _ in 0..2 {
                exchange(place, substitute);
                std::thread::sleep(std::time::Duration::from_micros(rng.u64(..300)));
            }
        }
        Vec::from_iter(
            readers
                .into_iter()
                .flat_map(|reader| reader.join().unwrap()),
        )
    });
    assert!(!holds(&seen, "SECRET"));
    let_changes_show();
    assert_eq!(succeed(guest("cat").arg(mount.path("public/a"))), b"public");
}

#[test]
fn a_folder_swapped_for_a_link_does_not_lead_the_owner_out_either() -> io::Result<()> {
    let (tree, outside) = (tree_as_root(), SampleTree::new());
    let [_, (public, link), ..] = swaps(&tree, &outside);
    let mount = tree.mount(&[]);
    let held = File::open(mount.path("public"))?;
    let read = |view: &str| -> io::Result<usize> {
        let file = rustix::fs::openat(&held, view, OFlags::RDONLY, Mode::empty())?;
        File::from(file).read_to_end(&mut Vec::new())
    };
    assert_eq!(read("a")?, "public".len());
    exchange(&public, &link);
    assert!(VIEWS.iter().all(|view| read(view).is_err()));
    Ok(())
}

#[test]
fn the_index_store_reveals_nothing() {
    let (tree, cache) = (tree_as_root(), SampleTree::new());
    tree.put_lzo("a.lzo", text(1, 300 * 4096));
    let options = [
        "--allow-other",
        "--index-dir",
        cache.root().to_str().unwrap(),
    ];
    let no_umask = ["sh", "-c", r#"umask 0; exec "$@""#, "sh"];
    let mount = Mount::start(tree.root(), &options, &no_umask, 240);
    succeed(guest("cat").arg(mount.path("a.lzo.index")));
    let found = succeed(limited("find").arg(cache.root()).args(["-mindepth", "1"]));
    let paths = Vec::from_iter(str::from_utf8(&found).unwrap().lines().map(PathBuf::from));
    assert!(paths.iter().any(|path| path.is_file()));
    assert!(!guest_can_read(&paths).contains(&true));
}

struct Tmpfs(PathBuf);

impl Drop for Tmpfs {
    fn drop(&mut self) {
        let _ = rustix::mount::unmount(&self.0, UnmountFlags::DETACH);
    }
}

#[test]
fn submounts_are_mirrored_though_their_inode_numbers_collide() {
    let tree = tree_as_root();
    let _submounts = ["one", "two"].map(|name| {
        let path = tree.path(name);
        fs::create_dir(&path).unwrap();
        rustix::mount::mount("tmpfs", &path, "tmpfs", MountFlags::empty(), None).unwrap();
        let submount = Tmpfs(path);
        tree.put_lzo(format!("{name}/a.lzo"), name);
        submount
    });
    for options in [&[][..], &["--allow-other"]] {
        let mount = tree.mount(options);
        let [one, two] = ["one", "two"].map(|name| {
            let folder = mount.path(name);
            assert_eq!(fs::read(folder.join("a")).unwrap(), name.as_bytes());
            let source = fs::read(folder.join("a.lzo")).unwrap();
            assert_eq!(source, compressed(name).bytes);
            VIEWS.map(|view| fs::metadata(folder.join(view)).unwrap().ino())
        });
        assert!(one.iter().all(|inode| !two.contains(inode)));
    }
}

#[test]
fn inodes_that_the_kernel_forgets_are_released() {
    let tree = tree_as_root();
    for number in 0..50 {
        tree.put_lzo(format!("{number}/a.lzo"), "content");
    }
    let mount = tree.mount(&[]);
    let list_inodes = || succeed(limited("find").arg(mount.root()).args(["-ls"]));
    let before = list_inodes();
    assert_eq!(mount.stat("inodes"), 1 + 50 * 6);
    eventually("only the root is left", || {
        // A remount drops the unused names of this one filesystem from the kernel's cache.
        let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
        rustix::mount::mount_remount(mount.root(), flags, "").unwrap();
        mount.stat("inodes") == 1
    });
    assert!(list_inodes() == before, "inode numbers changed");
}
