//! What the tests share: the built binary, real mounts with a time limit, and sample data.

#![expect(
    clippy::new_without_default,
    reason = "these constructors make folders and mounts"
)]

pub mod data;
pub mod faulty_mount;
pub mod faulty_source;
mod http;
pub mod mount;
pub mod operating;
pub mod proxy;
pub mod s3;
pub mod sample_tree;
pub mod sources;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The `lzofs` that `LZOFS_TEST_BINARY` names, or else the one that Cargo built beside the running
/// test or benchmark.
pub fn binary() -> &'static str {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let test = std::env::current_exe().unwrap();
        let beside = test.parent().unwrap().with_file_name("lzofs");
        std::env::var_os("LZOFS_TEST_BINARY").map_or(beside, PathBuf::from)
    });
    PATH.to_str().unwrap()
}

/// The `lzofs-lzop` beside [`binary`].
pub fn lzop_binary() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| format!("{}-lzop", binary()));
    &PATH
}

/// A command that is killed if it takes more than two minutes.
pub fn limited(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", "120"]).arg(program);
    command.stdin(Stdio::null());
    // Commands keep block maps and logs, and not in the home of whoever runs the tests.
    let home = Path::new(binary()).with_file_name("test-cache");
    command.env("XDG_CACHE_HOME", &home);
    command.env("XDG_STATE_HOME", &home);
    command
}

pub fn lzofs() -> Command {
    limited(binary())
}

/// Runs the calling test again, alone in a new process, and returns true once it has passed there.
/// In that process it returns false. This is for a test that would disturb the others, as by
/// handling a signal, or that counts the threads or the memory of its process.
#[must_use]
pub fn rerun_in_own_process() -> bool {
    const MARK: &str = "LZOFS_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return false;
    }
    // The test harness names each thread after its test.
    let thread = std::thread::current();
    let mut test = limited(std::env::current_exe().unwrap());
    test.args(["--exact", "--nocapture", thread.name().unwrap()]);
    let report = succeed(test.env(MARK, "1"));
    assert!(String::from_utf8_lossy(&report).contains(" 1 passed"));
    true
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?}: {}: {stderr}",
        output.status
    );
    output.stdout
}

/// Runs a command that must exit with `code`, and returns its standard error.
#[track_caller]
pub fn fail(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(code), "{command:?}: {stderr}");
    stderr
}

/// Runs a command with `input` on a pipe.
pub fn with_input(command: &mut Command, input: &[u8]) -> Output {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // A command may stop reading early.
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    })
}

#[track_caller]
pub fn json(bytes: &[u8]) -> serde_json::Value {
    serde_json::from_slice(bytes).unwrap()
}

/// Polls until `condition` holds, for at most 30 seconds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// What a file gives before its end or its first error.
pub fn read_until_error(path: &Path) -> (Vec<u8>, io::Result<()>) {
    let mut bytes = Vec::new();
    let result = File::open(path).and_then(|mut file| file.read_to_end(&mut bytes));
    (bytes, result.map(drop))
}

/// A folder's names in order, with bytes that are not printable ASCII escaped.
#[track_caller]
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let name = |entry: std::fs::DirEntry| entry.file_name().as_bytes().escape_ascii().to_string();
    let mut names: Vec<String> = entries.map(|entry| name(entry.unwrap())).collect();
    names.sort();
    names
}

/// Compares large contents without printing them.
#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8], what: &str) {
    let difference = actual.iter().zip(expected).position(|(a, b)| a != b);
    assert_eq!(difference, None, "{what}: first wrong byte");
    assert_eq!(actual.len(), expected.len(), "{what}: length");
}
