//! The library's writer in a child of `fork`, which has none of its parent's threads.

use std::io::Write;

use rustix::process::{Pid, WaitOptions, waitpid};
use support::data::{BLOCK, text};

const SAME_AS_PARENT: i32 = 0;
const TOLD_TO_FLUSH: i32 = 1;

/// Finishes the writer in a child, and returns how that went.
fn finish_in_a_child(writer: lzofs::Writer<Vec<u8>>, expected: &[u8]) -> Option<i32> {
    // SAFETY: the only other threads are the writer's, whose locks survive a fork.
    let Some(child) = Pid::from_raw(unsafe { libc::fork() }) else {
        let outcome = match writer.finish() {
            Ok(packed) if packed == expected => SAME_AS_PARENT,
            Err(error) if error.to_string().contains("flush before a fork") => TOLD_TO_FLUSH,
            _ => 2,
        };
        // SAFETY: takes no pointer, and keeps the child out of the test harness.
        unsafe { libc::_exit(outcome) }
    };
    let (_, status) = waitpid(Some(child), WaitOptions::empty()).unwrap()?;
    status.exit_status()
}

#[test]
fn a_child_finishes_a_flushed_writer_and_never_loses_its_parents_blocks() {
    if support::rerun_in_own_process() {
        return;
    }
    let content = text(1, 3 * BLOCK);
    let begun = || {
        let mut writer = lzofs::Writer::new(Vec::new()).unwrap();
        writer.write_all(&content).unwrap();
        writer
    };
    let expected = begun().finish().unwrap();

    let mut flushed = begun();
    flushed.flush().unwrap();
    assert_eq!(finish_in_a_child(flushed, &expected), Some(SAME_AS_PARENT));

    // Now and then every block is back before the fork.
    let mut outcomes = (0..200).map(|_| finish_in_a_child(begun(), &expected));
    let first_other = outcomes.find(|outcome| *outcome != Some(SAME_AS_PARENT));
    assert_eq!(first_other, Some(Some(TOLD_TO_FLUSH)));
}
