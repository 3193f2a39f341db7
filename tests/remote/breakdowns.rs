//! Failures that take long to give up on. They run side by side, and first.

use std::fs::{self, File};

use support::mount::folder;
use support::operating::assert_says;
use support::proxy::{Action, Reply, Request};
use support::sources::{assert_errno, size_of};
use support::{assert_same, fail, json, limited, names_in};

use crate::rig::{MEDIUM, Rig, SMALL, inject, lzofs, together};
use crate::{aws_settings, hdfs, uploads};

#[test]
fn what_does_not_pass_is_a_clear_error() {
    together(&[
        a_stalled_body_is_an_error_and_not_damage,
        a_mount_gives_eio_and_then_recovers,
        a_failing_listing_is_neither_short_nor_a_missing_name,
        a_dead_or_silent_endpoint_is_named,
        a_stall_that_passes_costs_only_time,
        a_waiting_reader_can_be_killed,
        hdfs::with_every_data_node_dead_the_error_says_so,
        hdfs::a_dead_name_node_is_named,
        hdfs::a_silent_name_node_is_passed_over,
        a_storage_that_is_down_is_given_up_once_and_not_for_each_file,
        aws_settings::a_slow_helper_is_started_once_and_waited_for,
        aws_settings::a_profile_may_name_the_bundle,
        aws_settings::a_pause_that_the_server_asks_for_is_kept,
        uploads::a_server_that_keeps_failing_is_left_with_nothing,
        uploads::a_completion_that_never_answers_is_seen_to_be_done,
        uploads::a_completion_that_takes_over_a_minute_is_waited_for,
    ]);
}

fn server_error(_: usize) -> Action {
    Action::Answer(Reply::s3_error(500, "InternalError"))
}

fn is_late_read(request: &Request) -> bool {
    request.range().is_some_and(|range| range.1 > 5 << 20)
}

fn a_stalled_body_is_an_error_and_not_damage() {
    let rig = Rig::holding(&MEDIUM);
    inject(&rig.proxy, is_late_read, |_| Action::StallAfter(0));
    let output = (rig.lzofs(&["verify", "--json"], "a.lzo").output()).unwrap();
    assert_eq!(output.status.code(), Some(1));
    let report = &json(&output.stdout)[0];
    assert_eq!(report["outcome"], "unreadable");
    assert_eq!(report["cause"], "the server does not answer");
}

fn a_mount_gives_eio_and_then_recovers() {
    let rig = Rig::holding(&MEDIUM);
    let mount = rig.mount(&[]);
    inject(&rig.proxy, is_late_read, server_error);
    // Engines would skip a name whose `stat` fails.
    assert!(size_of(&mount.path("a")) >= MEDIUM.plain.len());
    assert_says(&mount.log(), &["500 Internal Server Error"]);
    assert!(mount.stat("remote_retries") > 5);
    rig.proxy.on_request(|_| Action::Pass);
    assert_eq!(size_of(&mount.path("a")), MEDIUM.plain.len());
    assert_same(&mount.read("a"), &MEDIUM.plain, "after the failure");
}

fn a_failing_listing_is_neither_short_nor_a_missing_name() {
    let rig = Rig::holding(&SMALL);
    let mount = rig.mount(&["--views=plain"]);
    inject(&rig.proxy, Request::is_listing, |number| match number % 3 {
        0 => server_error(number),
        1 => Action::CutAfter(200),
        _ => Action::Answer(Reply::new(200, "<html>Please log in</html>")),
    });
    std::thread::scope(|scope| {
        scope.spawn(|| assert_errno(File::open(mount.path("a")), libc::EIO, "a lookup"));
        let names = fs::read_dir(mount.root()).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        assert_errno(names, libc::EIO, "a listing");
    });
    rig.proxy.on_request(|_| Action::Pass);
    assert_eq!(names_in(mount.root()), ["a"]);
}

fn a_dead_or_silent_endpoint_is_named() {
    let (mut dead, silent, mountpoint) = (Rig::new(), Rig::new(), folder());
    dead.proxy.stop();
    silent.proxy.on_request(|_| Action::Stall);
    let message = fail(dead.lzofs(&["mount"], "").arg(mountpoint.path()), 1);
    assert_says(&message, &[&dead.proxy.endpoint(), "refused"]);
    let message = fail(&mut silent.lzofs(&["cat"], "a.lzo"), 1);
    assert_says(&message, &["does not answer"]);
    // The 15 seconds have room for one stall, and a short second look.
    assert!(silent.proxy.take_traffic().0.len() <= 2);
    let url = format!("{}/a.lzo?signature=hidden", dead.proxy.endpoint());
    let message = fail(&mut lzofs(&["cat", &url]), 1);
    assert!(
        message.contains("refused") && !message.contains("hidden"),
        "{message}"
    );
}

/// A minute for each eight would pass the command's time limit.
fn a_storage_that_is_down_is_given_up_once_and_not_for_each_file() {
    let rig = Rig::new();
    rig.s3.put_many("[01-60].lzo", &SMALL.lzo[..1000]);
    inject(&rig.proxy, Request::is_read, |_| {
        Action::Answer(Reply::s3_error(503, "SlowDown"))
    });
    let output = rig.lzofs(&["verify", "--json"], "").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let report = json(&output.stdout);
    let count = |words: &str| {
        let causes = report
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["cause"].as_str().unwrap());
        causes.filter(|cause| cause.contains(words)).count()
    };
    let unchecked = count("not checked");
    assert!(
        unchecked > 0 && unchecked + count("SlowDown") == 60,
        "{report}"
    );
    let summary = format!("{unchecked} of 60 were not checked");
    assert_says(&String::from_utf8_lossy(&output.stderr), &[&summary]);
}

fn a_stall_that_passes_costs_only_time() {
    let rig = Rig::holding(&MEDIUM);
    inject(&rig.proxy, Request::is_read, |number| match number {
        1 => Action::Stall,
        2 => Action::StallAfter(70_000),
        _ => Action::Pass,
    });
    MEDIUM.assert_is_output_of(&mut rig.lzofs(&["cat"], "a.lzo"));
}

fn a_waiting_reader_can_be_killed() {
    let rig = Rig::holding(&SMALL);
    let mount = rig.mount(&[]);
    inject(&rig.proxy, Request::is_read, |_| Action::Stall);
    fail(
        limited("timeout").args(["1", "cat"]).arg(mount.path("a")),
        124,
    );
    assert!(mount.stat("remote_retries") < 4, "it waited them out");
    rig.proxy.on_request(|_| Action::Pass);
    assert_same(&mount.read("a"), &SMALL.plain, "after the stall");
}
