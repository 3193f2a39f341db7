//! Faults that pass, and objects that change: the right bytes or a clear error.

use std::fs::File;
use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use support::data::{Assembled, noise};
use support::operating::assert_says;
use support::proxy::{Action, Reply, Request};
use support::s3::{Prefix, endpoint};
use support::sources::{assert_errno, read_range};
use support::{assert_same, eventually, fail, json, names_in};

use crate::rig::{MEDIUM, Rig, SMALL, inject};

#[test]
fn throttling_errors_and_cut_bodies_are_retried() {
    let rig = Rig::holding(&MEDIUM);
    let fault = |number: usize| match number % 7 {
        0 => Action::Answer(Reply::s3_error(503, "SlowDown")),
        1 => Action::CutAfter(100),
        3 => Action::Answer(Reply::s3_error(500, "InternalError")),
        4 => Action::Answer(Reply::new(429, "")),
        5 => Action::CutAfter(100_000),
        _ => Action::Pass,
    };
    inject(&rig.proxy, |_| true, fault);
    MEDIUM.assert_is_output_of(&mut rig.lzofs(&["cat"], "a.lzo"));
    // A cut body is resumed, not fetched again.
    assert_eq!(rig.proxy.take_traffic().1, MEDIUM.lzo.len() as u64);
    let mount = rig.mount(&["--views=plain"]);
    assert_eq!(names_in(mount.root()), ["a"]);
    assert_same(&mount.read("a"), &MEDIUM.plain, "the plain view");
    assert!(mount.stat("remote_retries") > 0);
}

#[test]
fn a_server_that_restarts_is_waited_for() {
    let mut rig = Rig::holding(&MEDIUM);
    inject(&rig.proxy, Request::is_read, |_| Action::StallAfter(50_000));
    let mut cat = rig.lzofs(&["cat"], "a.lzo");
    let cat = cat.stdout(Stdio::piped()).spawn().unwrap();
    eventually("bytes flow", || rig.proxy.take_traffic().1 > 0);
    rig.proxy.stop();
    rig.proxy.on_request(|_| Action::Pass);
    std::thread::sleep(Duration::from_millis(500));
    rig.proxy.start();
    let output = cat.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_same(&output.stdout, &MEDIUM.plain, "across the restart");
}

/// All versions have one size and one layout, and no checksums: only the tag tells them apart.
pub fn version(seed: u64) -> (Vec<u8>, Vec<u8>) {
    let plain = noise(seed, 6 << 20);
    let lzo = Assembled::new(plain.chunks(1 << 18), false).bytes;
    (plain, lzo)
}

#[test]
fn an_object_replaced_or_deleted_under_cat_is_never_mixed() {
    let (old, new) = (version(1), version(2));
    for (heeds_if_match, is_deleted) in [(true, false), (false, false), (true, true)] {
        // A signature would cover the header that the proxy takes out.
        let rig = Rig::at(Prefix::public());
        rig.s3.put("a.lzo", &old.1);
        let (s3, new) = (rig.s3.clone(), new.1.clone());
        inject(&rig.proxy, Request::is_read, move |number| {
            match (number, is_deleted) {
                (1, true) => s3.delete("a.lzo"),
                (1, false) => s3.put("a.lzo", &new),
                _ => {}
            }
            Action::Ignore(if heeds_if_match { "" } else { "if-match" })
        });
        let mut cat = rig.lzofs(&["cat", "--no-sign-request", "--connections=1"], "a.lzo");
        let output = cat.output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_says(&String::from_utf8_lossy(&output.stderr), &["rewritten"]);
        assert!(old.0.starts_with(&output.stdout));
        let mut requests = rig
            .proxy
            .take_traffic()
            .0
            .into_iter()
            .filter(Request::is_read);
        assert!(requests.all(|request| request.header("if-match").is_some()));
    }
}

#[test]
fn a_replaced_object_is_stale_for_its_readers_and_new_for_the_next() {
    let (rig, old, new) = (Rig::new(), version(1), version(2));
    rig.s3.put("a.lzo", &old.1);
    let mount = rig.mount(&[]);
    let file = File::open(mount.path("a.lzo")).unwrap();
    assert_eq!(read_range(&file, 0..4096).unwrap(), old.1[..4096]);
    rig.s3.put("a.lzo", &new.1);
    let far = read_range(&file, 5 << 20..(5 << 20) + 4096);
    assert_errno(far, libc::ESTALE, "the old version");
    assert_same(&mount.read("a"), &new.0, "the new version");
}

#[test]
fn an_archived_object_says_so() {
    let rig = Rig::holding(&SMALL);
    let archived = |_| Action::Answer(Reply::s3_error(403, "InvalidObjectState"));
    inject(&rig.proxy, Request::is_read, archived);
    assert_says(
        &fail(&mut rig.lzofs(&["cat"], "a.lzo"), 1),
        &["archived", "Glacier"],
    );
    let mount = rig.mount(&[]);
    assert_errno(std::fs::read(mount.path("a")), libc::EIO, "a read");
    assert_says(&mount.log(), &["Glacier"]);
}

/// As in a versioned bucket, where a page may hold only deleted keys.
#[test]
fn an_empty_page_that_says_more_follows_decides_nothing() {
    let rig = Rig::at(Prefix::public());
    rig.s3.put("cut.lzo", &SMALL.lzo[..9000]);
    rig.s3.put("folder/a.lzo", &SMALL.lzo);
    let server: SocketAddr = endpoint().trim_start_matches("http://").parse().unwrap();
    rig.proxy.on_request(move |request| {
        let empty_page = |token: &str| {
            let token = format!("<NextContinuationToken>{token}</NextContinuationToken>");
            let page = format!(
                "<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>"
            );
            Action::Answer(Reply::new(200, page))
        };
        match request.target.split_once("continuation-token=") {
            _ if !request.is_listing() => Action::Pass,
            None => empty_page("one"),
            Some((_, token)) if token.starts_with("one") => empty_page("two"),
            Some(_) => {
                let mut first = request.clone();
                first.target = first.target.replace("continuation-token=two", "");
                Action::Answer(first.send_to(server).unwrap())
            }
        }
    });
    let verify = |key| {
        rig.lzofs(&["verify", "--json", "--no-sign-request"], key)
            .output()
            .unwrap()
    };
    assert_eq!(json(&verify("cut.lzo").stdout)[0]["outcome"], "truncated");
    assert_eq!(json(&verify("folder").stdout)[0]["outcome"], "ok");
    assert_eq!(verify("absent").status.code(), Some(1));
}

#[test]
fn a_tiny_object_that_is_deleted_during_a_listing_does_not_fail_it() {
    let rig = Rig::holding(&SMALL);
    rig.s3.put("tiny.lzo", &support::data::lzop(b"", &[]));
    let s3 = rig.s3.clone();
    rig.proxy.on_request(move |request| {
        if request.is_read() && request.target.ends_with("tiny.lzo") {
            s3.delete("tiny.lzo");
        }
        Action::Pass
    });
    let mount = rig.mount(&["--table"]);
    // The listing in which it went may still name it, as on a disk.
    assert_eq!(names_in(mount.root())[0], "a");
    assert_eq!(names_in(mount.root()), ["a"]);
}
