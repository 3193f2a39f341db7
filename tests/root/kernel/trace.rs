//! Watching and failing the system calls of `lzofs`.

use std::process::Command;

use support::operating::Site;
use support::{binary, eventually, limited, succeed};

pub fn traced(site: &Site, options: &[&str]) -> Command {
    let mut strace = limited("strace");
    strace.args(["-f", "--seccomp-bpf", "-s", "200", "-o"]);
    strace.arg(site.folder().join("trace"));
    strace.args(options).arg(binary());
    strace
}

/// Mounts under strace, runs `work`, unmounts, and returns the trace.
pub fn trace_while(site: &Site, options: &[&str], work: impl FnOnce()) -> String {
    let mut mount = site.mount_with(traced(site, options));
    mount.args(["--foreground", "--log-file=/dev/null"]);
    let mut child = mount.spawn().unwrap();
    eventually("the mount is there", || site.is_mounted());
    work();
    succeed(&mut site.command("unmount"));
    assert!(child.wait().unwrap().success());
    std::fs::read_to_string(site.folder().join("trace")).unwrap()
}
