//! `lzofs lzop`: against the real lzop, and where it promises more.

mod promises;
mod same_as_lzop;

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Output};

use support::{binary, limited};
use tempfile::TempDir;

/// Files of each kind, with compressed ones from the real lzop whose own modes and times differ
/// from those that they store.
const SAMPLES: &str = "
    seq 1000 >a; seq 5 >b; : >empty; mkdir d; seq 7 >d/c; seq 150000 >big
    chmod 640 a; chmod 755 b; touch -d '2020-01-02 03:04:05.5' a b empty d/c big
    lzop -o x.lzo a; lzop -o multi.lzo a b; lzop <a >stdin.lzo; lzop -P -o path.lzo d/c
    lzop -o large.lzo big; cat x.lzo path.lzo >joined.lzo
    chmod 604 *.lzo; touch -d 2011-01-01 *.lzo";

/// A folder of samples, and one that holds our binary under lzop's names.
struct Stage {
    samples: TempDir,
    links: TempDir,
}

impl Stage {
    fn new() -> Self {
        let [samples, links] = [(); 2].map(|()| TempDir::new().unwrap());
        // Each of the two programs gets some of the command lines.
        let alone = support::lzop_binary();
        for (name, program) in [
            ("lzop", alone),
            ("lzofs-lzop", binary()),
            ("lzofs", binary()),
        ] {
            symlink(program, links.path().join(name)).unwrap();
        }
        support::succeed(&mut shell(samples.path(), SAMPLES));
        Self { samples, links }
    }

    /// Runs a script in a copy of the samples. In it, `lzop` is ours or the real one, and `real`
    /// always the real one.
    fn run(&self, script: &str, is_ours: bool) -> (Output, TempDir) {
        let folder = TempDir::new().unwrap();
        let mut copy = limited("cp");
        support::succeed(copy.arg("-aT").args([self.samples.path(), folder.path()]));
        let links = if is_ours { "$LINKS:" } else { "" };
        let script = format!(
            "REAL=$(command -v lzop); real() {{ \"$REAL\" \"$@\"; }}; PATH={links}$PATH; {script}"
        );
        let output = shell(folder.path(), &script)
            .env("LINKS", self.links.path())
            .output();
        (output.unwrap(), folder)
    }
}

/// The limit on a file's size stops an output that feeds its own input.
fn shell(folder: &Path, script: &str) -> Command {
    let mut command = limited("bash");
    let script = format!("set -o pipefail; umask 022; ulimit -S -f 400000; {script}");
    command.args(["-c", &script]).current_dir(folder);
    command.env_remove("LZOP").env("TZ", "America/New_York");
    command
}
