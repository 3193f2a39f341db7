//! Inodes that the kernel reaches without a lookup: by a file handle, or through a bind mount.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use support::mount::folder;
use support::operating::namespace::{as_user, isolated};
use support::operating::{Site, set_mode};
use support::sample_tree::let_changes_show;
use support::sources::{Sample, Sources, assert_errno};
use support::{assert_same, eventually, fail, succeed};

/// A `struct file_handle`, whose first field is the room after its header.
struct FileHandle([u32; 34]);

impl FileHandle {
    fn of(path: &Path) -> Self {
        let path = CString::new(path.as_os_str().as_bytes()).unwrap();
        let mut handle = Self([128; 34]);
        let (call, out) = (libc::SYS_name_to_handle_at, handle.0.as_mut_ptr());
        // SAFETY: the handle has the room that it claims, and every pointer outlives the call.
        let status = unsafe { libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), out, &mut 0, 0) };
        assert_eq!(status, 0, "{}", io::Error::last_os_error());
        handle
    }

    fn open(&self, mount: &Path) -> io::Result<File> {
        let (call, mount) = (libc::SYS_open_by_handle_at, File::open(mount)?);
        // SAFETY: the kernel filled the handle in, and nothing else owns the new descriptor.
        unsafe {
            match libc::syscall(call, mount.as_raw_fd(), self.0.as_ptr(), libc::O_CLOEXEC) {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(File::from_raw_fd(fd as i32)),
            }
        }
    }
}

#[test]
fn an_old_file_handle_does_not_open_a_new_version() {
    let sources = Sources::new();
    sources.write("a.lzo", &Sample::text(1, 2, 4096).file.bytes);
    let mount = sources.mount(&[]);
    let plain = mount.path("a");
    let (number, old) = (plain.metadata().unwrap().ino(), FileHandle::of(&plain));
    old.open(mount.root()).unwrap();

    fs::remove_file(sources.path("a.lzo")).unwrap();
    eventually("it is forgotten", || {
        !plain.exists() && mount.stat("inodes") == 1
    });
    sources.write("a.lzo", &Sample::text(2, 2, 4096).file.bytes);
    assert_eq!(plain.metadata().unwrap().ino(), number);
    assert_errno(old.open(mount.root()), libc::ESTALE, "the old handle");
    FileHandle::of(&plain).open(mount.root()).unwrap();
}

#[test]
fn a_view_that_is_bound_elsewhere_follows_its_sources_mode_but_no_rewrite() {
    isolated(|| {
        for with_checksums in [true, false] {
            let (site, elsewhere) = (Site::new(), folder());
            let (source, bound) = (
                site.source.join("a.csv.lzo"),
                elsewhere.path().join("bound"),
            );
            let sample = Sample::of(site.content.clone(), 4096, with_checksums);
            fs::write(&source, &sample.file.bytes).unwrap();
            succeed(site.mount().arg("--allow-other"));
            let _daemon = site.daemon();
            fs::write(&bound, "").unwrap();
            rustix::mount::mount_bind(site.plain(), &bound).unwrap();

            for mode in [0o444, 0o600, 0o644] {
                set_mode(&source, mode);
                assert_same(&fs::read(&bound).unwrap(), &site.content, "at once");
                let_changes_show();
                assert_eq!(bound.metadata().unwrap().mode() & 0o777, mode & 0o444);
                fail(as_user("cat").arg(&bound), i32::from(mode == 0o600));
            }
            let touched = File::open(&source)
                .unwrap()
                .set_modified(std::time::UNIX_EPOCH);
            touched.unwrap();
            assert_eq!(fs::read(&bound).is_ok(), with_checksums);

            fs::write(&source, Sample::text(2, 3, 4096).file.bytes).unwrap();
            assert_errno(fs::read(&bound), libc::ESTALE, "after a rewrite");
            rustix::mount::unmount(&bound, rustix::mount::UnmountFlags::DETACH).unwrap();
        }
    });
}
