//! Mounting through the real mount(8) and mount.fuse3.

use std::fs;
use std::process::Command;

use support::operating::namespace::{as_user, isolated};
use support::operating::{Site, assert_says, unit};
use support::{fail, limited, names_in, succeed};

const DOCUMENTED_OPTIONS: &str = "ro,views=plain+splits,split-size=64M";

/// mount(8) with an empty environment, as at boot, but for where the index store goes.
fn mount(site: &Site) -> Command {
    fs::create_dir_all(&site.mountpoint).unwrap();
    let mut mount = limited("mount");
    mount.env_clear().env("XDG_CACHE_HOME", site.folder());
    mount
}

/// `mount -a` on an fstab of one line.
fn mount_all(site: &Site, source: &str, options: &str) -> Command {
    let folder = site.folder().display();
    let mountpoint = site.mountpoint.to_str().unwrap().replace(' ', "\\040");
    let line = format!("{folder}/{source} {mountpoint} fuse.lzofs {options} 0 0\n");
    let fstab = site.folder().join("fstab");
    fs::write(&fstab, line).unwrap();
    let mut mount = mount(site);
    mount.args(["--all", "--fstab"]).arg(fstab);
    mount
}

#[track_caller]
fn umount(site: &Site) {
    let daemon = site.daemon();
    succeed(limited("umount").arg(&site.mountpoint));
    site.assert_nothing_left_of(&daemon);
}

#[track_caller]
fn assert_is_the_documented_mount(site: &Site) {
    assert_eq!(site.findmnt("FSTYPE"), "fuse.lzofs");
    assert_eq!(site.findmnt("SOURCE"), site.source.to_str().unwrap());
    assert_says(&site.findmnt("OPTIONS"), &["ro,nosuid,nodev"]);
    assert_eq!(names_in(&site.mountpoint), ["a.csv", "a.csv.lzo.splits"]);
    site.assert_reads_with(limited("cat"));
    fail(as_user("cat").arg(site.mountpoint.join("a.csv")), 1);
}

#[test]
fn the_documented_line_mounts_once_however_often_mount_runs() {
    let line = format!("/data /mnt/lzo fuse.lzofs {DOCUMENTED_OPTIONS} 0 0");
    assert_says(include_str!("../../docs/operations.md"), &[&line]);
    isolated(|| {
        let site = Site::named("it's data", "mount point");
        std::os::unix::fs::symlink(&site.source, site.folder().join("link")).unwrap();
        for source in ["it's\\040data", "it's\\040data/", "link"] {
            for _ in 0..2 {
                succeed(&mut mount_all(&site, source, DOCUMENTED_OPTIONS));
                assert_is_the_documented_mount(&site);
            }
            umount(&site);
        }
    });
}

#[test]
fn generic_options_are_accepted_and_noexec_takes_effect() {
    let cases = [
        ("defaults", false),
        ("rw,auto,nofail,_netdev,noatime,nodiratime,async", false),
        ("suid,dev,relatime,lazytime,sync,default_permissions", false),
        ("x-systemd.automount,X-mount.mkdir,comment=hello", false),
        ("nosuid,nodev,noexec,strictatime", true),
        ("user", true),
        ("users,exec", false),
    ];
    isolated(|| {
        let site = Site::new();
        for (options, is_noexec) in cases {
            succeed(&mut mount_all(&site, "data", options));
            let shown = site.findmnt("OPTIONS");
            assert!(shown.starts_with("ro,nosuid,nodev"), "{options}: {shown}");
            assert_eq!(shown.contains("noexec"), is_noexec, "{options}: {shown}");
            umount(&site);
        }
    });
}

#[test]
fn options_take_values_with_or_without_quotes_and_either_separator() {
    let values = [
        "quote=double,csv-glob=*.csv.lzo",
        r#"quote="double",csv-glob="*.csv.lzo""#,
        r#"csv-glob="*.{tsv,csv}.lzo",comment="a,b""#,
        r#"csv-glob='*.csv.lzo',quote='double'"#,
    ];
    isolated(|| {
        let site = Site::new();
        let assert_has_headers = || {
            let parts = site.mountpoint.join("a.csv.lzo.splits");
            assert_eq!(names_in(&parts), ["part-00000.csv", "part-00001.csv"]);
            let header = site.content.split_inclusive(|&byte| byte == b'\n').next();
            let second = succeed(limited("cat").arg(parts.join("part-00001.csv")));
            assert!(second.starts_with(header.unwrap()));
            umount(&site);
        };
        for values in values {
            let options = format!("views=splits,parts=2,header_lines=1,{values}");
            succeed(&mut mount_all(&site, "data", &options));
            assert_has_headers();
        }
        let bare_quote = r#"quote=",csv-glob="*.lzo",parts=2,header-lines=1"#;
        succeed(site.mount().args(["-o", bare_quote]));
        assert_has_headers();
    });
}

#[test]
fn nosymfollow_takes_effect() {
    isolated(|| {
        let site = Site::new();
        std::os::unix::fs::symlink("a.csv", site.source.join("link")).unwrap();
        for (options, follows) in [("nosymfollow", false), ("nosymfollow,symfollow", true)] {
            succeed(&mut mount_all(&site, "data", options));
            assert_eq!(site.mountpoint.join("link").exists(), follows, "{options}");
            site.assert_reads();
            umount(&site);
        }
    });
}

#[test]
fn a_wrong_line_fails_and_names_what_is_wrong() {
    isolated(|| {
        let site = Site::new();
        for (source, options, cause) in [
            (
                "data",
                "ro,alow_other",
                "unknown mount option \"alow_other\"",
            ),
            ("data", "views=plain,splits", "join lists with +"),
            ("missing", "ro", "missing: No such file"),
        ] {
            assert_says(&fail(&mut mount_all(&site, source, options), 32), &[cause]);
            assert!(!site.is_mounted());
        }
    });
}

#[test]
fn the_mount_unit_works_with_the_commands_that_systemd_runs_for_it() {
    let unit = unit::settings(unit::shipped("examples/mnt-lzo.mount"));
    isolated(|| {
        let site = Site::new();
        let mut mount = mount(&site);
        mount.args([&site.source, &site.mountpoint]);
        succeed(mount.args(["-t", &unit["Type"], "-o", &unit["Options"]]));
        assert_is_the_documented_mount(&site);
        umount(&site);
    });
}

#[test]
fn the_example_settings_give_the_same_mount() {
    let service = unit::settings(unit::shipped("system/lzofs@.service"));
    let mut variables = unit::settings(unit::shipped("examples/data.conf"));
    isolated(|| {
        let site = Site::new();
        let socket = site.folder().join("notify");
        let inbox = support::operating::Inbox::at(&socket);
        let paths = [
            ("SOURCE", &site.source),
            ("MOUNTPOINT", &site.mountpoint),
            ("CACHE_DIRECTORY", &site.folder().join("cache")),
            ("NOTIFY_SOCKET", &socket),
        ];
        variables.extend(paths.map(|(name, path)| (name.into(), path.display().to_string())));
        let mut start = unit::command(&service["ExecStart"], &variables);
        let mut child = start.stderr(std::process::Stdio::null()).spawn().unwrap();
        assert_eq!(inbox.receive(), "READY=1\n");
        assert_is_the_documented_mount(&site);
        umount(&site);
        assert!(child.wait().unwrap().success());
    });
}
