//! An ordinary user's mounts through fusermount3, and what is said when the machine lacks a part.

use std::fs::{self, File};
use std::os::unix::fs::chown;
use std::path::Path;

use rustix::mount::{MountFlags, UnmountFlags};
use rustix::process::Signal;
use support::operating::namespace::{USER, as_user, cover, isolated};
use support::operating::{Daemon, Inbox, Site, assert_says, set_mode};
use support::{fail, limited, names_in, succeed};

fn users_site() -> Site {
    let site = Site::named("data, 1\\", "new/mount point");
    chown(site.folder(), Some(USER), Some(USER)).unwrap();
    site
}

fn user_command(site: &Site, name: &str) -> std::process::Command {
    let mut command = as_user("lzofs");
    command.arg(name).arg(&site.mountpoint);
    command
}

#[track_caller]
fn start_as_user(site: &Site, options: &[&str]) -> Daemon {
    succeed(site.mount_with(as_user("lzofs")).args(options));
    Daemon::from_stats(&mut user_command(site, "stats"))
}

#[track_caller]
fn assert_user_is_told(site: &Site, options: &[&str], wanted: &[&str]) {
    let message = fail(site.mount_with(as_user("lzofs")).args(options), 1);
    assert_says(&message, wanted);
    assert_eq!(message.lines().count(), 1, "{message}");
    assert_eq!(names_in(site.folder()).len(), 1, "a new folder was left");
}

#[test]
fn a_user_mounts_reads_and_unmounts() {
    isolated(|| {
        let site = users_site();
        let daemon = start_as_user(&site, &[]);
        assert_eq!(site.findmnt("FSTYPE"), "fuse.lzofs");
        assert_eq!(site.findmnt("SOURCE"), site.source.to_str().unwrap());
        site.assert_reads_with(as_user("cat"));
        let refusal = fail(limited("cat").arg(site.plain()).env("LC_ALL", "C"), 1);
        assert_says(&refusal, &["Permission denied"]);
        assert_says(&fail(&mut site.command("stats"), 1), &["--allow-other"]);
        succeed(&mut user_command(&site, "unmount"));
        site.assert_nothing_left_of(&daemon);
    });
}

#[test]
fn a_users_mount_goes_on_a_signal_after_a_kill_and_at_roots_command() {
    isolated(|| {
        let site = users_site();
        let daemon = start_as_user(&site, &[]);
        daemon.signal(Signal::TERM);
        site.assert_nothing_left_of(&daemon);

        start_as_user(&site, &[]).kill();
        start_as_user(&site, &[]).kill();
        succeed(&mut user_command(&site, "unmount"));
        assert!(!site.is_mounted());

        let daemon = start_as_user(&site, &[]);
        succeed(&mut site.command("unmount"));
        site.assert_nothing_left_of(&daemon);
    });
}

#[test]
fn a_user_unmounts_where_there_is_no_mtab() {
    isolated(|| {
        succeed(limited("cp").args(["--archive", "/etc", "/run/etc"]));
        succeed(limited("rm").args(["--force", "/run/etc/mtab"]));
        rustix::mount::mount_bind("/run/etc", "/etc").unwrap();
        let site = users_site();
        for options in [&[][..], &["--lazy"]] {
            let daemon = start_as_user(&site, &[]);
            succeed(user_command(&site, "unmount").args(options));
            site.assert_nothing_left_of(&daemon);
        }
        let daemon = start_as_user(&site, &[]);
        daemon.signal(Signal::TERM);
        site.assert_nothing_left_of(&daemon);

        start_as_user(&site, &[]).kill();
        succeed(&mut user_command(&site, "unmount"));
        assert!(!site.is_mounted());
    });
}

#[test]
fn allow_other_needs_its_line_in_fuse_conf() {
    isolated(|| {
        let site = users_site();
        let advice = ["add the line `user_allow_other` to /etc/fuse.conf"];
        assert_user_is_told(&site, &["--allow-other"], &advice);

        cover("/etc/fuse.conf", "user_allow_other\n");
        let daemon = start_as_user(&site, &["--allow-other"]);
        site.assert_reads();
        let file = File::open(site.plain()).unwrap();
        let mut unmount = user_command(&site, "unmount");
        assert_says(&fail(&mut unmount, 1), &["busy", "--lazy"]);
        succeed(unmount.arg("--lazy"));
        drop(file);
        site.assert_nothing_left_of(&daemon);
    });
}

#[test]
fn each_missing_part_comes_with_advice() {
    isolated(|| {
        let site = users_site();
        set_mode(&site.source, 0o700);
        assert_user_is_told(&site, &[], &["Permission denied", "readable folder"]);
        set_mode(&site.source, 0o755);

        cover("/bin/fusermount3", "");
        assert_user_is_told(&site, &[], &["fusermount3", "install the fuse3 package"]);
        set_mode("/dev/fuse", 0o600);
        assert_user_is_told(&site, &[], &["chmod 666 /dev/fuse"]);
        fs::remove_file("/dev/fuse").unwrap();
        assert_user_is_told(&site, &[], &["modprobe fuse", "--device /dev/fuse"]);
    });
}

#[test]
fn no_new_privileges_is_named_as_a_cause() {
    isolated(|| {
        let site = users_site();
        let mut lzofs = as_user("setpriv");
        lzofs.args(["--no-new-privs", "lzofs"]);
        assert_says(&fail(&mut site.mount_with(lzofs), 1), &["NoNewPrivileges"]);
    });
}

#[test]
fn root_needs_no_fusermount3() {
    isolated(|| {
        let site = Site::new();
        cover("/bin/fusermount3", "");
        let daemon = site.start();
        site.assert_reads();
        succeed(&mut site.command("unmount"));
        site.assert_nothing_left_of(&daemon);
    });
}

#[test]
fn unmount_leaves_another_filesystem_alone() {
    isolated(|| {
        let site = Site::new();
        fs::create_dir(&site.mountpoint).unwrap();
        let flags = MountFlags::empty();
        rustix::mount::mount("tmpfs", &site.mountpoint, "tmpfs", flags, c"").unwrap();
        let daemon = site.start();
        succeed(&mut site.command("unmount"));
        daemon.wait();
        let refusal = fail(&mut site.command("unmount"), 1);
        assert_says(&refusal, &["not the mount point of an lzofs mount"]);
        assert_eq!(site.findmnt("FSTYPE"), "tmpfs");
    });
}

#[test]
fn without_syslog_the_log_is_in_the_state_folder_or_mount_warns() {
    isolated(|| {
        let site = Site::new();
        let remarks = |state: &Path, options: &[&str]| {
            let remarks = fail(site.mount().env("XDG_STATE_HOME", state).args(options), 0);
            succeed(&mut site.command("unmount"));
            remarks
        };
        let (state, no_folder) = (site.folder().join("state"), Path::new("/dev/null"));
        assert_eq!(remarks(&state, &[]), "");
        let log = fs::read_to_string(state.join("lzofs/mount.log")).unwrap();
        assert_says(&log, &["mounted /"]);

        assert_says(&remarks(no_folder, &[]), &["log is lost", "--log-file"]);
        assert_eq!(remarks(no_folder, &["--log-file=/dev/null"]), "");
        let _syslog = Inbox::at("/dev/log");
        assert_eq!(remarks(no_folder, &[]), "");
    });
}

#[test]
fn a_daemon_logs_to_syslog_and_clears_its_mount_when_the_connection_is_aborted() {
    isolated(|| {
        let site = Site::new();
        let syslog = Inbox::at("/dev/log");
        let daemon = site.start();
        let tag = format!("lzofs[{}]: ", daemon.pid.as_raw_nonzero());
        assert_says(&syslog.receive(), &[&format!("<30>{tag}mounted /")]);

        let _file = File::open(site.plain()).unwrap();
        rustix::mount::unmount(&site.mountpoint, UnmountFlags::FORCE).unwrap_err();
        site.assert_nothing_left_of(&daemon);
        assert_says(&syslog.receive(), &["unmounted"]);
        assert_says(&syslog.receive(), &[&format!("<27>{tag}"), "aborted"]);
    });
}
