//! What is written appears whole or not at all.

use std::process::Output;
use std::sync::LazyLock;

use support::data::{lzop, noise};
use support::operating::assert_says;
use support::proxy::{Action, Reply, Request};
use support::{assert_same, fail, succeed, with_input};

use crate::rig::{Cluster, Rig, SMALL, Storage, both_storages, inject, lzofs};

/// Three parts.
static INPUT: LazyLock<Vec<u8>> = LazyLock::new(|| noise(7, 18 << 20));

fn upload(rig: &Rig) -> Output {
    with_input(&mut rig.lzofs(&["compress", "-o"], "a.lzo"), &INPUT)
}

fn is_second_part(request: &Request) -> bool {
    request.target.contains("partNumber=2")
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
    let is_completion = |request: &Request| request.method == "POST" && !request.body.is_empty();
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
