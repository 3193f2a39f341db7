//! Old kernels, bare containers and low limits.

use std::fs;
use std::os::unix::fs::chown;

use rustix::mount::MountFlags;
use support::operating::namespace::{cover, isolated};
use support::operating::{Site, assert_says};
use support::{assert_same, fail, limited, lzofs, names_in, succeed};

use super::trace::{trace_while, traced};

/// Has no other process, so that a limit on its threads is exact.
const LONE_USER: u32 = 54_330;

fn trace_of_a_mount(options: &[&str]) -> String {
    let site = Site::new();
    fs::create_dir_all(site.source.join("in/deep")).unwrap();
    fs::write(site.source.join("in/deep/file"), "").unwrap();
    trace_while(&site, options, || {
        site.assert_reads();
        assert_eq!(names_in(&site.mountpoint.join("in/deep")), ["file"]);
        assert_eq!(site.findmnt("FSTYPE"), "fuse.lzofs");
    })
}

#[test]
fn root_mounts_without_the_option_that_old_kernels_refuse() {
    let trace = trace_of_a_mount(&["--trace=mount"]);
    assert_says(&trace, &["\"fuse.lzofs\"", "rootmode="]);
    assert!(!trace.contains("subtype"), "{trace}");
}

#[test]
fn newer_system_calls_may_be_missing_or_blocked() {
    for errno in ["EPERM", "ENOSYS"] {
        let calls = "statx,openat2,preadv2";
        let options = [
            format!("--trace={calls}"),
            format!("--inject={calls}:error={errno}"),
        ];
        let options = options.each_ref().map(String::as_str);
        assert_says(&trace_of_a_mount(&options), &["INJECTED"]);

        let site = Site::new();
        let mut cat = traced(&site, &options);
        let content = succeed(cat.arg("cat").arg(site.source.join("a.csv.lzo")));
        assert_same(&content, &site.content, errno);
    }
}

#[test]
fn without_proc_the_commands_work_and_mounting_names_the_cause() {
    isolated(|| {
        let site = Site::new();
        let (mut cat, mut index, mut compress) = (lzofs(), lzofs(), lzofs());
        let mut failing = [site.mount(), site.mount(), site.command("unmount")];
        failing[1].arg("--foreground");
        fs::create_dir(&site.mountpoint).unwrap();
        rustix::mount::mount("tmpfs", "/proc", "tmpfs", MountFlags::empty(), c"").unwrap();

        for command in &mut failing {
            assert_says(&fail(command, 1), &["/proc is missing"]);
        }
        let plain = site.source.join("b.csv");
        fs::write(&plain, &site.content).unwrap();
        succeed(compress.arg("compress").arg(&plain));
        succeed(index.arg("index").arg(&site.source));
        assert!(site.source.join("b.csv.lzo.index").exists());
        let content = succeed(cat.arg("cat").arg(site.source.join("b.csv.lzo")));
        assert_same(&content, &site.content, "b.csv");
    });
}

#[test]
fn under_any_limit_a_mount_works_or_names_the_limit() {
    let as_lone_user = |limit: &str| {
        let mut command = limited("setpriv");
        command.args([
            format!("--reuid={LONE_USER}"),
            format!("--regid={LONE_USER}"),
        ]);
        command.args(["--clear-groups", "prlimit", limit, "lzofs"]);
        command.current_dir("/");
        command
    };
    let threads = [3, 5, 8, 11, 12, 40].map(|n| (format!("--nproc={n}"), "ulimit -u"));
    let space = [150, 190, 220, 260, 500].map(|n| (format!("--as={}", n << 20), "ulimit -v"));
    isolated(|| {
        let site = Site::new();
        chown(site.folder(), Some(LONE_USER), None).unwrap();
        cover("/etc/fuse.conf", "user_allow_other\n");
        let entry = format!("lone:x:{LONE_USER}:{LONE_USER}::/:/bin/sh\n");
        cover("/etc/passwd", &entry);
        for limits in [&threads[..], &space] {
            let mut outcomes = Vec::new();
            for (limit, advice) in limits {
                let mut mount = site.mount_with(as_lone_user(limit));
                let output = mount
                    .args(["--threads=2", "--allow-other"])
                    .output()
                    .unwrap();
                outcomes.push(output.status.success());
                if output.status.success() {
                    let daemon = site.daemon();
                    site.assert_reads();
                    succeed(&mut site.command("unmount"));
                    daemon.wait();
                } else {
                    assert_eq!(output.status.code(), Some(1), "{limit}: {output:?}");
                    assert_says(&String::from_utf8_lossy(&output.stderr), &[advice]);
                }
                assert!(!site.is_mounted(), "{limit}");
            }
            assert_eq!([outcomes[0], outcomes[limits.len() - 1]], [false, true]);
        }
    });
}
