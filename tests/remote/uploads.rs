//! What is written appears whole or not at all.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use support::data::{lzop, noise};
use support::operating::assert_says;
use support::proxy::{Action, Reply, Request};
use support::s3::{self, Prefix};
use support::{assert_same, eventually, fail, succeed, with_input};

use crate::rig::{Cluster, Rig, SMALL, Storage, both_storages, inject, lzofs};

/// Three parts.
static INPUT: LazyLock<Vec<u8>> = LazyLock::new(|| noise(7, 18 << 20));

fn upload(rig: &Rig) -> Output {
    with_input(&mut rig.lzofs(&["compress", "-o"], "a.lzo"), &INPUT)
}

fn is_second_part(request: &Request) -> bool {
    request.target.contains("partNumber=2")
}

fn is_completion(request: &Request) -> bool {
    request.method == "POST" && !request.body.is_empty()
}

#[track_caller]
fn assert_arrived(rig: &Rig, output: &Output, content: &[u8]) {
    assert!(output.status.success(), "{output:?}");
    assert_same(
        &lzop(&rig.s3.get("a.lzo").unwrap(), &["-d"]),
        content,
        "the upload",
    );
    assert!(rig.s3.get("a.lzo.index").is_some() && !rig.s3.has_open_upload());
}

/// Lets the server do the first request that `is_target` picks, and gives `reply` for its answer.
fn lose_reply(rig: &Rig, is_target: fn(&Request) -> bool, reply: fn() -> Action) {
    let (server, is_first) = (s3::endpoint()[7..].parse().unwrap(), AtomicBool::new(true));
    rig.proxy.on_request(move |request| {
        if !is_target(request) || !is_first.swap(false, SeqCst) {
            return Action::Pass;
        }
        io::copy(&mut request.send_to(server).unwrap().body, &mut io::sink()).unwrap();
        reply()
    });
}

fn upload_with_index(rig: &Rig, content: &[u8]) -> Output {
    with_input(
        &mut rig.lzofs(&["compress", "--index", "-o"], "a.lzo"),
        content,
    )
}

#[test]
fn an_upload_whose_last_reply_is_lost_is_found_to_be_ours() {
    let is_put: fn(&Request) -> bool = |request| request.method == "PUT";
    for (is_target, content) in [(is_put, &b"small"[..]), (is_completion, &INPUT[..9 << 20])] {
        let rig = Rig::new();
        lose_reply(&rig, is_target, || Action::Answer(Reply::new(504, "")));
        assert_arrived(&rig, &upload_with_index(&rig, content), content);
    }
}

#[test]
fn a_file_that_another_wrote_meanwhile_is_not_taken_for_ours() {
    let rig = Rig::new();
    let s3 = rig.s3.clone();
    rig.proxy.on_request(move |request| {
        if request.method != "PUT" {
            return Action::Pass;
        }
        s3.put("a.lzo", &vec![0; request.body.len()]);
        Action::Answer(Reply::new(504, ""))
    });
    let output = upload_with_index(&rig, b"small");
    assert_says(&String::from_utf8_lossy(&output.stderr), &["File exists"]);
}

pub fn a_completion_that_never_answers_is_seen_to_be_done() {
    let (rig, content) = (Rig::new(), &INPUT[..9 << 20]);
    lose_reply(&rig, is_completion, || Action::Stall);
    assert_arrived(&rig, &upload_with_index(&rig, content), content);
}

pub fn a_completion_that_takes_over_a_minute_is_waited_for() {
    let (rig, content) = (Rig::new(), &INPUT[..9 << 20]);
    inject(&rig.proxy, is_completion, |number| {
        assert_eq!(number, 0, "it was asked again");
        std::thread::sleep(Duration::from_secs(70));
        Action::Pass
    });
    assert_arrived(&rig, &upload_with_index(&rig, content), content);
}

#[test]
fn a_refusal_under_a_status_of_success_is_final_and_keeps_its_code() {
    let rig = Rig::new();
    inject(&rig.proxy, is_completion, |_| {
        Action::Answer(Reply::s3_error(200, "InvalidPart"))
    });
    assert_left_nothing(&rig, &upload(&rig), "InvalidPart");
    let requests = rig.proxy.take_traffic().0;
    // One to begin, and one to complete.
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.method == "POST")
            .count(),
        2
    );
}

#[test]
fn a_signal_leaves_no_parts_and_no_temporary_file() {
    let (s3, hdfs) = (Prefix::new(), Cluster::new());
    let has_leftovers = || s3.has_open_upload() || !hdfs.names().is_empty();
    for (signal, url) in [
        (Signal::INT, s3.url("a.lzo")),
        (Signal::TERM, hdfs.url("a.lzo")),
        (Signal::HUP, s3.url("a.lzo")),
    ] {
        // A background job inherits an ignored SIGINT.
        let mut compress = Command::new("env")
            .args([
                "--default-signal",
                support::binary(),
                "compress",
                "-o",
                &url,
            ])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = compress.stdin.take().unwrap();
        input.write_all(&INPUT[..10 << 20]).unwrap();
        eventually("the upload has begun", has_leftovers);
        kill_process(Pid::from_child(&compress), signal).unwrap();
        // Ctrl-C ends the program that feeds the pipe too.
        let _still_open = (signal != Signal::INT).then_some(input);
        eventually("it has ended", || compress.try_wait().unwrap().is_some());
        assert_eq!(compress.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(!has_leftovers() && s3.get("a.lzo").is_none());
    }
}

#[track_caller]
fn assert_left_nothing(rig: &Rig, output: &Output, words: &str) {
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &[words]);
    assert!(rig.s3.get("a.lzo").is_none() && !rig.s3.has_open_upload());
}

#[test]
fn compress_uploads_with_its_index_and_replaces_only_by_force() {
    for storage in both_storages() {
        let url = storage.url("new/a b.lzo");
        let compress = |flag: &str, input: &[u8]| {
            with_input(&mut lzofs(&["compress", flag, "-o", &url]), input)
                .status
                .code()
        };
        let content = || lzop(&storage.get("new/a b.lzo").unwrap(), &["-d"]);
        assert_eq!(compress("--index", &INPUT), Some(0));
        succeed(&mut lzofs(&["index", "--check", &url]));
        assert_eq!(compress("--index", b"small"), Some(1));
        assert_same(&content(), &INPUT, &url);
        assert_eq!(compress("--force", b"small"), Some(0));
        assert_eq!(content(), b"small");
    }
}

#[test]
fn compress_reads_a_url_and_writes_beside_it() {
    for storage in both_storages() {
        storage.put("a b.csv", &INPUT);
        succeed(&mut lzofs(&["compress", &storage.url("a b.csv")]));
        let written = storage.get("a b.csv.lzo").unwrap();
        assert_same(&lzop(&written, &["-d"]), &INPUT, "the output");
        assert_same(&storage.get("a b.csv").unwrap(), &INPUT, "the input");
    }
}

#[test]
fn parts_are_retried() {
    let rig = Rig::new();
    inject(&rig.proxy, is_second_part, |number| match number {
        0 | 1 => Action::Answer(Reply::s3_error(503, "SlowDown")),
        _ => Action::Pass,
    });
    assert!(upload(&rig).status.success());
    assert_same(
        &lzop(&rig.s3.get("a.lzo").unwrap(), &["-d"]),
        &INPUT,
        "the upload",
    );
}

#[test]
fn a_refused_part_leaves_no_object_and_no_parts() {
    let rig = Rig::new();
    let refusal = |_| Action::Answer(Reply::s3_error(403, "AccessDenied"));
    inject(&rig.proxy, is_second_part, refusal);
    assert_left_nothing(&rig, &upload(&rig), "AccessDenied");
}

pub fn a_server_that_keeps_failing_is_left_with_nothing() {
    let rig = Rig::new();
    // S3 reports this failure under a status of success.
    let failure = |_| Action::Answer(Reply::s3_error(200, "InternalError"));
    inject(&rig.proxy, is_completion, failure);
    assert_left_nothing(&rig, &upload(&rig), "InternalError");
}

#[test]
fn an_index_that_cannot_be_written_is_named_and_leaves_nothing() {
    let (rig, hdfs) = (Rig::holding(&SMALL), Cluster::new());
    let message = fail(
        rig.lzofs(&["index"], "a.lzo")
            .env("AWS_ACCESS_KEY_ID", "reader"),
        1,
    );
    assert_says(&message, &["403"]);
    assert_eq!(rig.s3.get("a.lzo.index"), None);
    hdfs.put("a.lzo", &SMALL.lzo);
    let message = fail(
        lzofs(&["index", &hdfs.url("")]).env("HADOOP_USER_NAME", "guest"),
        1,
    );
    assert_says(&message, &["cannot write its index", "user=guest"]);
    assert_eq!(hdfs.names(), ["a.lzo"]);
}
