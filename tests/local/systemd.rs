//! The units: systemd's own check of them, and their commands run as systemd would run them.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::Signal;
use support::operating::unit::{self, Variables};
use support::operating::{Inbox, Site, assert_says};
use support::{binary, fail, limited, mount, names_in, succeed};

const SERVICES: [&str; 2] = ["system/lzofs@.service", "user/lzofs@.service"];

/// The instance `test` of a template service, with all of its folders inside a site.
struct Instance {
    settings: Variables,
    variables: Variables,
    inbox: Inbox,
    journal: File,
}

impl Instance {
    fn new(service: &str, site: &Site, options: &str) -> Self {
        let settings = unit::settings(unit::shipped(service));
        assert_eq!(settings["Type"], "notify");
        assert_eq!(settings["Restart"], "on-failure");
        let inside = |name: &str| site.folder().join(name).display().to_string();

        let file = settings["EnvironmentFile"].replace("/etc", "%E");
        let file = file.replace("%E", &inside("etc")).replace("%i", "test");
        let (source, mountpoint) = (site.source.display(), site.mountpoint.display());
        let text = format!("SOURCE={source}\nMOUNTPOINT={mountpoint}\n{options}\n");
        fs::create_dir_all(inside("etc/lzofs")).unwrap();
        fs::write(inside("etc/lzofs/test.conf"), text).unwrap();
        let mut variables = unit::settings(file);

        let journal = File::create(inside("journal")).unwrap();
        let stream = journal.metadata().unwrap();
        let stream = format!("{}:{}", stream.dev(), stream.ino());
        variables.insert("JOURNAL_STREAM".into(), stream);
        variables.insert("NOTIFY_SOCKET".into(), inside("notify"));
        variables.insert("XDG_CACHE_HOME".into(), inside("cache"));
        if let Some(cache) = settings.get("CacheDirectory") {
            let cache = inside(&cache.replace("%i", "test"));
            variables.insert("CACHE_DIRECTORY".into(), cache);
        }
        Self {
            settings,
            variables,
            inbox: Inbox::at(inside("notify")),
            journal,
        }
    }

    fn command(&self, setting: &str) -> Command {
        unit::command(&self.settings[setting], &self.variables)
    }

    #[track_caller]
    fn start(&self) -> Child {
        let mut start = self.command("ExecStart");
        start.stderr(self.journal.try_clone().unwrap());
        let child = start.spawn().unwrap();
        assert_eq!(self.inbox.receive(), "READY=1\n");
        child
    }
}

#[test]
fn systemd_analyze_finds_nothing_wrong() {
    let examples = ["examples/mnt-lzo.mount", "examples/mnt-lzo.automount"];
    let scopes = [
        ("--system", vec![SERVICES[0], examples[0], examples[1]]),
        ("--user", vec![SERVICES[1]]),
    ];
    for (scope, units) in scopes {
        let folder = mount::folder();
        let mut verify = limited("systemd-analyze");
        verify.args(["verify", "--man=no", scope]);
        for name in units {
            let text = fs::read_to_string(unit::shipped(name)).unwrap();
            let copy = folder.path().join(Path::new(name).file_name().unwrap());
            fs::write(
                &copy,
                text.replace("/usr/bin/lzofs", &format!("{:?}", binary())),
            )
            .unwrap();
            verify.arg(copy);
        }
        let output = verify
            .env("XDG_RUNTIME_DIR", folder.path())
            .output()
            .unwrap();
        let remarks = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{remarks}");
        // An unknown setting is only a warning, and the machine's own units may get some too.
        assert!(!remarks.contains("lzo"), "{remarks}");
    }
}

#[test]
fn a_service_reports_readiness_logs_with_priorities_and_stops_while_busy() {
    for service in SERVICES {
        let site = Site::named("the data", "the mount");
        let instance = Instance::new(service, &site, "OPTIONS=--views plain --threads 2");
        let mut child = instance.start();
        assert_eq!(names_in(&site.mountpoint), ["a.csv"]);
        site.assert_reads();

        let daemon = site.daemon();
        let _file = File::open(site.plain()).unwrap();
        succeed(&mut instance.command("ExecStop"));
        assert!(!site.is_mounted());
        daemon.signal(Signal::TERM);
        assert_eq!(child.wait().unwrap().code(), Some(0));
        let journal = fs::read_to_string(site.folder().join("journal")).unwrap();
        assert!(journal.starts_with("<6>mounted "), "{journal}");
        assert_says(&journal, &["\n<6>unmounted "]);
    }
}

#[test]
fn a_service_starts_again_over_what_a_crash_left() {
    for service in SERVICES {
        let site = Site::new();
        let instance = Instance::new(service, &site, "");
        let mut child = instance.start();
        site.daemon().kill();
        assert!(!child.wait().unwrap().success());

        let mut child = instance.start();
        site.assert_reads();
        succeed(&mut instance.command("ExecStop"));
        assert_eq!(child.wait().unwrap().code(), Some(0));
        assert!(!site.is_mounted());
    }
}

#[test]
fn a_wrong_option_gives_the_exit_status_that_prevents_restarts() {
    for service in SERVICES {
        let site = Site::new();
        let instance = Instance::new(service, &site, "OPTIONS=--colour");
        let status = instance.settings["RestartPreventExitStatus"].parse();
        let message = fail(&mut instance.command("ExecStart"), status.unwrap());
        assert_says(&message, &["--colour"]);
    }
}
