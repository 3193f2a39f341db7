//! Starting, asking and stopping the daemon.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Signal, getsid};
use support::operating::{Daemon, Site, assert_says};
use support::{assert_same, binary, eventually, fail, json, limited, lzofs, names_in, succeed};

#[track_caller]
fn start_in_foreground(site: &Site, lzofs: Command) -> (Child, Daemon) {
    let log = site.folder().join("log");
    let mut command = site.mount_with(lzofs);
    command.arg("--foreground").stdout(Stdio::null());
    let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
    let has_mounted = || fs::read_to_string(&log).unwrap().contains("INFO mounted");
    eventually("the mount answers", has_mounted);
    (child, site.daemon())
}

#[test]
fn mount_returns_once_it_answers_and_unmount_leaves_nothing() {
    let site = Site::named("data", "not/there/yet");
    for _ in 0..5 {
        let output = site.mount().output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(site.plain().is_file());
        assert_eq!(output.stdout, b"");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let daemon = site.daemon();
        site.assert_reads();
        assert_eq!(site.findmnt("FSTYPE"), "fuse.lzofs");
        succeed(&mut site.command("unmount"));
        site.assert_nothing_left_of(&daemon);
    }
}

#[test]
fn the_daemon_keeps_none_of_its_callers_files_folder_or_session() {
    let site = Site::new();
    let mut shell = limited("sh");
    shell.args(["-c", r#""$@" <held >>held 2>&1 7<held"#, "sh", binary()]);
    let held = site.folder().join("held");
    fs::write(&held, "").unwrap();
    succeed(site.mount_with(shell).current_dir(site.folder()));

    let daemon = site.daemon();
    for entry in fs::read_dir(daemon.proc_file("fd")).unwrap() {
        assert_ne!(
            fs::read_link(entry.unwrap().path()).ok(),
            Some(held.clone())
        );
    }
    let folder = fs::read_link(daemon.proc_file("cwd")).unwrap();
    assert_eq!(folder.as_os_str(), "/");
    assert_eq!(getsid(Some(daemon.pid)), Ok(daemon.pid));
}

#[test]
fn mount_works_with_its_standard_streams_closed() {
    let site = Site::new();
    let mut shell = limited("sh");
    shell.args(["-c", r#""$@" <&- >&- 2>&-"#, "sh", binary()]);
    succeed(&mut site.mount_with(shell));
    site.assert_reads();
}

#[test]
fn paths_may_be_relative_and_hold_any_bytes() {
    let odd = |end: &[u8]| [b"-a, b\t\\040\n'\"=#\xff", end].concat();
    let (source, mountpoint) = (odd(b"source"), odd(b"mount"));
    let (source, mountpoint) = (OsStr::from_bytes(&source), OsStr::from_bytes(&mountpoint));
    let site = Site::named(source, mountpoint);
    let run = |name: &str, paths: &[&OsStr]| {
        let mut command = lzofs();
        command.env("XDG_CACHE_HOME", site.folder());
        succeed(
            command
                .args([name, "--"])
                .args(paths)
                .current_dir(site.folder()),
        )
    };
    run("mount", &[source, mountpoint]);
    let daemon = site.daemon();
    site.assert_reads();
    assert!(site.is_mounted());
    run("unmount", &[mountpoint]);
    site.assert_nothing_left_of(&daemon);
}

#[test]
fn a_mount_that_cannot_work_fails_with_the_cause_and_creates_nothing() {
    let site = Site::new();
    fs::write(site.folder().join("file"), "").unwrap();
    symlink("data", site.folder().join("link")).unwrap();
    symlink("mnt/a", site.folder().join("dangling")).unwrap();
    let cases = [
        ("missing mnt", 1, "the source missing: No such file"),
        ("missing mnt --foreground", 1, "folder that holds the .lzo"),
        ("/dev/null mnt", 1, "Not a directory"),
        ("data file", 1, "the mount point is not a folder"),
        ("data file/mnt", 1, "Not a directory"),
        ("data data", 1, "contain one another"),
        ("data link/new/mnt", 1, "contain one another"),
        ("data .", 1, "contain one another"),
        ("data mnt --log-file no/log", 1, "no/log: No such file"),
        ("data mnt --index-dir mnt", 1, "inside the mount point"),
        ("data mnt --index-dir data/../mnt/a/b", 1, "--index-dir"),
        ("data mnt --index-dir dangling/b", 1, "--index-dir"),
        ("data mnt -o csv-glob=\"*.lzo,ro", 2, "no closing quote"),
        ("data", 2, "required arguments"),
        ("data mnt --views plane", 2, "is not one of lzo"),
        ("data mnt -o ro,colour=red", 2, "option \"colour\""),
        ("data mnt -o views=lzo,index", 2, "views=lzo+index"),
        ("data mnt -o split_size=big", 2, "--split-size"),
    ];
    for (arguments, code, cause) in cases {
        let mut mount = lzofs();
        mount.arg("mount").args(arguments.split(' '));
        let message = fail(mount.current_dir(site.folder()), code);
        assert_eq!(message.matches(cause).count(), 1, "{arguments}: {message}");
        assert_eq!(
            names_in(site.folder()),
            ["dangling", "data", "file", "link"]
        );
        assert_eq!(names_in(&site.source), ["a.csv.lzo"]);
    }
}

#[test]
fn the_later_of_exec_and_noexec_wins() {
    let site = Site::new();
    for (options, is_noexec) in [("exec,noexec", true), ("noexec,exec", false)] {
        succeed(site.mount().args(["-o", options]));
        assert_eq!(site.findmnt("OPTIONS").contains("noexec"), is_noexec);
        succeed(&mut site.command("unmount"));
    }
}

#[test]
fn a_second_mount_in_the_same_place_is_refused() {
    let site = Site::new();
    let _daemon = site.start();
    assert_says(&fail(&mut site.mount(), 1), &["already there"]);
    assert_eq!(site.findmnt("FSTYPE"), "fuse.lzofs");
    site.assert_reads();
}

#[test]
fn a_busy_mount_goes_only_lazily_and_serves_its_open_files_to_the_end() {
    let site = Site::new();
    let daemon = site.start();
    let mut file = File::open(site.plain()).unwrap();
    assert_says(&fail(&mut site.command("unmount"), 1), &["busy", "--lazy"]);
    assert!(site.is_mounted());

    succeed(site.command("unmount").arg("--lazy"));
    assert!(!site.is_mounted());
    let mut content = Vec::new();
    file.read_to_end(&mut content).unwrap();
    assert_same(&content, &site.content, "the open file");
    drop(file);
    site.assert_nothing_left_of(&daemon);
}

#[test]
fn unmount_clears_the_mount_of_a_killed_daemon_by_any_of_its_paths() {
    let site = Site::new();
    symlink("mnt", site.folder().join("link")).unwrap();
    for path in ["mnt", "mnt/", "./mnt/.", "link", "data/../mnt"] {
        site.start().kill();
        let message = fail(&mut site.command("stats"), 1);
        assert_says(&message, &["daemon is gone", "lzofs unmount"]);
        succeed(lzofs().args(["unmount", path]).current_dir(site.folder()));
        assert!(!site.is_mounted(), "{path}");
    }
}

#[test]
fn mount_replaces_the_mount_of_a_killed_daemon() {
    let site = Site::new();
    site.start().kill();
    let _daemon = site.start();
    assert_eq!(site.findmnt("FSTYPE"), "fuse.lzofs");
    site.assert_reads();
}

#[test]
fn a_daemon_that_ends_late_leaves_the_next_mount_alone() {
    let site = Site::new();
    let old = site.start();
    old.signal(Signal::STOP);
    succeed(site.command("unmount").arg("--lazy"));
    let _new = site.start();
    old.signal(Signal::CONT);
    old.wait();
    site.assert_reads();
}

#[test]
fn unmount_does_not_wait_for_a_daemon_that_hangs() {
    let site = Site::new();
    let daemon = site.start();
    daemon.signal(Signal::STOP);
    succeed(&mut site.command("unmount"));
    assert!(!site.is_mounted());
    daemon.signal(Signal::CONT);
    daemon.wait();
}

#[test]
fn readiness_reaches_an_abstract_socket() {
    let site = Site::new();
    let name = site.folder().to_str().unwrap();
    let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let limit = Duration::from_secs(60);
    socket.set_read_timeout(Some(limit)).unwrap();
    let mut lzofs = lzofs();
    lzofs.env("NOTIFY_SOCKET", format!("@{name}"));
    let (mut child, _daemon) = start_in_foreground(&site, lzofs);
    let mut message = [0; 64];
    let len = socket.recv(&mut message).unwrap();
    assert_eq!(&message[..len], b"READY=1\n");
    succeed(&mut site.command("unmount"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_log_file_follows_a_rotation_but_not_a_link() {
    let site = Site::new();
    let path = |name: &str| site.folder().join(name);
    succeed(site.mount().arg("--log-file").arg(path("log")));
    let _daemon = site.daemon();
    let log_about = |name: &str| {
        fs::write(site.source.join(format!("{name}.lzo")), "not compressed").unwrap();
        fail(limited("cat").arg(site.mountpoint.join(name)), 1);
    };
    fs::rename(path("log"), path("log.1")).unwrap();
    log_about("first");
    assert_eq!(
        path("log").metadata().unwrap().permissions().mode() & 0o077,
        0
    );
    fs::rename(path("log"), path("log.2")).unwrap();
    symlink("elsewhere", path("log")).unwrap();
    log_about("second");

    let read = |name: &str| fs::read_to_string(path(name)).unwrap();
    assert_eq!(read("log.1").lines().count(), 1);
    assert_says(&read("log.2"), &["first.lzo", "second.lzo"]);
    assert!(!path("elsewhere").exists());
}

#[test]
fn unmount_and_stats_refuse_what_is_no_lzofs_mount_point() {
    let site = Site::new();
    fs::create_dir(site.source.join("inner")).unwrap();
    let _daemon = site.start();
    for name in ["unmount", "stats"] {
        let refusal = |path| fail(lzofs().args([name, path]).current_dir(site.folder()), 1);
        for path in ["data", "mnt/inner", "mnt/a.csv"] {
            assert_says(&refusal(path), &[path, "not the mount point of an lzofs"]);
        }
        assert_says(&refusal("missing"), &["missing: No such file"]);
    }
    site.assert_reads();
}

#[test]
fn signals_leave_nothing_behind_even_when_the_mount_is_busy() {
    let site = Site::new();
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let daemon = site.start();
        daemon.signal(signal);
        site.assert_nothing_left_of(&daemon);

        let (mut child, daemon) = start_in_foreground(&site, lzofs());
        let mut file = File::open(site.plain()).unwrap();
        daemon.signal(signal);
        assert_eq!(child.wait().unwrap().code(), Some(0), "{signal:?}");
        site.assert_nothing_left_of(&daemon);
        assert!(file.read(&mut [0]).is_err(), "it must not look empty");
    }
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let site = Site::new();
    let mut nohup = limited("nohup");
    nohup.arg(binary());
    let (mut child, daemon) = start_in_foreground(&site, nohup);
    daemon.signal(Signal::HUP);
    site.assert_reads();
    daemon.signal(Signal::TERM);
    assert!(child.wait().unwrap().success());
    let log = fs::read_to_string(site.folder().join("log")).unwrap();
    assert_says(&log, &["stopping on signal 15"]);
}

#[test]
fn a_stale_notify_socket_does_not_stop_a_mount() {
    let site = Site::new();
    let mut lzofs = lzofs();
    lzofs.env("NOTIFY_SOCKET", site.folder().join("gone"));
    let (mut child, _daemon) = start_in_foreground(&site, lzofs);
    site.assert_reads();
    succeed(&mut site.command("unmount"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_log_file_is_private_is_appended_to_and_names_damage_and_failures() {
    let site = Site::new();
    fs::write(site.source.join("bad.lzo"), "this is not compressed").unwrap();
    let mut mount = site.mount();
    mount.args(["--log-file", "log"]).current_dir(site.folder());
    succeed(&mut mount);
    let daemon = site.daemon();
    fail(limited("cat").arg(site.mountpoint.join("bad")), 1);
    fail(&mut mount, 1);
    succeed(&mut site.command("unmount"));
    daemon.wait();

    let path = site.folder().join("log");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    let log = fs::read_to_string(path).unwrap();
    let wanted = ["INFO mounted", "bad.lzo", "already there", "INFO unmounted"];
    assert_eq!(log.lines().count(), wanted.len(), "{log}");
    for (line, wanted) in log.lines().zip(wanted) {
        assert_says(line, &[wanted]);
    }
}

#[test]
fn stats_count_the_work_as_json_and_as_text_and_are_all_documented() {
    let site = Site::new();
    fs::write(site.source.join("bad.lzo"), "this is not compressed").unwrap();
    succeed(site.mount().arg("--cache-size=32M"));
    let stats = || json(&succeed(site.command("stats").arg("--json")));
    let counts = |stats: &serde_json::Value| {
        let names = ["files_indexed", "blocks_decoded", "bytes_decoded", "errors"];
        names.map(|name| stats[name].as_u64().unwrap() as usize)
    };
    assert_eq!(counts(&stats()), [0; 4]);
    site.assert_reads();
    assert_eq!(counts(&stats()), [1, 3, site.content.len(), 0]);
    fail(limited("cat").arg(site.mountpoint.join("bad")), 1);
    let stats = stats();
    // The kernel may try a failed read again.
    assert!(stats["errors"].as_u64() >= Some(1));
    assert_eq!(stats["cache_size"], 32 << 20);

    let text = String::from_utf8(succeed(&mut site.command("stats"))).unwrap();
    let rows = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    let rows: Vec<_> = rows.map(|(name, value)| (name.trim(), value)).collect();
    assert!(rows.contains(&("blocks decoded", "3")), "{text}");
    let names = stats.as_object().unwrap().keys();
    assert_eq!(rows.len(), names.len());
    for name in names {
        let is_documented = include_str!("../../docs/operations.md").contains(&format!("`{name}`"));
        assert!(is_documented, "docs/operations.md lacks {name}");
    }
}

#[test]
fn every_command_gets_a_man_page_and_completions() {
    let folder = support::mount::folder();
    succeed(lzofs().arg("generate").arg(folder.path()));
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    for name in "mount unmount stats index splits cat compress verify info".split(' ') {
        assert_says(&read(&format!("man/lzofs-{name}.1")), &[".SH OPTIONS"]);
    }
    assert!(!folder.path().join("man/lzofs-generate.1").exists());
    assert_says(&read("man/lzofs-mount.1"), &[r"\-\-split\-size"]);
    for name in ["lzofs.bash", "lzofs.fish", "_lzofs"] {
        let script = read(&format!("completions/{name}"));
        assert_says(&script, &["unmount", "split-size"]);
        assert!(!script.contains("generate"), "{name} offers it");
    }
}
