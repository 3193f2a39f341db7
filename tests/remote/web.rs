//! One file on a web server.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::{Pid, Signal, kill_process};
use support::data::{lzop, noise};
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::proxy::{Action, Proxy, Reply};
use support::sources::{assert_errno, read_range};
use support::{assert_same, fail, json, limited, names_in, succeed};
use tempfile::TempDir;

use crate::faults::version;
use crate::rig::{MEDIUM, SMALL, inject, lzofs, tree_at};

fn site(lzo: &[u8]) -> (Proxy, String, TempDir) {
    let files = folder();
    fs::write(files.path().join("a.lzo"), lzo).unwrap();
    let server = Proxy::serving(files.path());
    let url = format!("{}/a.lzo", server.endpoint());
    (server, url, files)
}

#[test]
fn a_presigned_url_works_everywhere_and_its_query_shows_nowhere() {
    let ((server, url, _files), store) = (site(&MEDIUM.lzo), folder());
    let query = "?X-Amz-Credential=a%2Fb&X-Amz-Signature=hush";
    server.on_request(move |request| {
        match request.method == "GET" && request.target.ends_with(query) {
            true => Action::Pass,
            false => Action::Answer(Reply::new(403, request.target.clone())),
        }
    });
    let (signed, tables) = (format!("{url}{query}"), store.path().to_str().unwrap());
    MEDIUM.assert_is_output_of(&mut lzofs(&["cat", &signed]));
    let parts =
        ["0", "1"].map(|n| succeed(&mut lzofs(&["cat", "--parts=2", "--part", n, &signed])));
    assert_same(&parts.concat(), &MEDIUM.plain, "the parts");
    let mut said = Vec::new();
    for command in ["info", "verify", "splits"] {
        said.extend(succeed(&mut lzofs(&[
            command,
            "--json",
            "--index-dir",
            tables,
            &signed,
        ])));
    }
    said.extend(fail(&mut lzofs(&["index", &signed]), 1).bytes());
    said.extend(fail(&mut lzofs(&["cat", &format!("{signed}2")]), 1).bytes());

    let mount = Mount::new(&signed, &["--index-dir", tables]);
    assert_eq!(
        names_in(mount.root()),
        ["a", "a.lzo", "a.lzo.index", "a.lzo.splits"]
    );
    assert_same(&mount.read("a"), &MEDIUM.plain, "the plain view");
    assert_eq!(mount.stat("files_scanned"), 0);
    said.extend(mount.log().bytes());
    said.extend(succeed(support::lzofs().arg("stats").arg(mount.root())));
    said.extend(fs::read("/proc/self/mountinfo").unwrap());
    said.extend(tree_at(store.path()).into_iter().flat_map(|entry| entry.1));
    let said = String::from_utf8_lossy(&said);
    assert!(
        said.contains(&url) && !said.contains("hush") && !said.contains("X-Amz"),
        "{said}"
    );
}

#[test]
fn a_server_that_ignores_ranges_serves_cat_and_verify() {
    let (server, url, _files) = site(&MEDIUM.lzo);
    server.on_request(|_| Action::Ignore("range"));
    MEDIUM.assert_is_output_of(&mut lzofs(&["cat", &url]));
    assert_eq!(
        json(&succeed(&mut lzofs(&["verify", "--json", &url])))[0]["outcome"],
        "ok"
    );
    for seeks in [
        &["splits", &url][..],
        &["cat", "--parts=2", "--part=1", &url],
    ] {
        assert_says(&fail(&mut lzofs(seeks), 1), &["ignores ranges"]);
    }
}

#[test]
fn a_cut_stream_is_resumed_only_if_its_version_is_known() {
    for has_tag in [true, false] {
        let server = Proxy::over(move |_| {
            let reply = Reply::new(200, MEDIUM.lzo.clone());
            Ok(if has_tag {
                reply.with("etag", "\"1\"")
            } else {
                reply
            })
        });
        inject(
            &server,
            |_| true,
            |number| match number {
                1 => Action::CutAfter(3_000_000),
                _ => Action::Pass,
            },
        );
        let mut cat = lzofs(&["cat", "--allow-truncated", &server.endpoint()]);
        match has_tag {
            true => MEDIUM.assert_is_output_of(&mut cat),
            false => assert_says(&fail(&mut cat, 1), &["cut short"]),
        }
    }
}

#[test]
fn a_reply_of_no_stated_length_is_read_to_its_end() {
    let server = Proxy::over(|_| Ok(Reply::new(200, SMALL.lzo.clone())));
    server.on_request(|_| Action::Withhold(&["content-length"]));
    SMALL.assert_is_output_of(&mut lzofs(&["cat", &server.endpoint()]));
}

#[test]
fn redirects_and_passwords_work_and_a_missing_file_is_named() {
    let (server, url, _files) = site(&SMALL.lzo);
    server.on_request(|request| match request.header("authorization") {
        Some("Basic bWU6aHVzaA==") if request.target == "/old" => {
            Action::Answer(Reply::new(302, "").with("location", "/a.lzo"))
        }
        _ => Action::Pass,
    });
    let with_password = url.replace("://", "://me:hush@");
    SMALL.assert_is_output_of(&mut lzofs(&["cat", &with_password.replace("a.lzo", "old")]));
    let message = fail(&mut lzofs(&["cat", &format!("{with_password}2")]), 1);
    assert!(
        message.contains("No such file") && !message.contains("hush"),
        "{message}"
    );
}

#[test]
fn a_replaced_file_is_never_mixed() {
    let (old, new) = (version(1), version(2));
    let (server, url, files) = site(&old.1);
    let (draft, path) = (files.path().join("new"), files.path().join("a.lzo"));
    fs::write(&draft, new.1).unwrap();
    inject(
        &server,
        |_| true,
        move |number| {
            if number == 2 {
                fs::rename(&draft, &path).unwrap();
            }
            Action::Ignore("if-match")
        },
    );
    let output = lzofs(&["cat", "--connections=1", &url]).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stderr), &["rewritten"]);
    assert!(!output.status.success() && old.0.starts_with(&output.stdout));
}

/// OpenSSL's server, with the small sample as `a.lzo` and a self-signed certificate.
pub struct TlsServer {
    files: TempDir,
    address: String,
    process: Child,
}

impl TlsServer {
    pub fn new(constraints: &str) -> Self {
        let files = folder();
        fs::write(files.path().join("a.lzo"), &SMALL.lzo).unwrap();
        let openssl = |words: &str| {
            let mut command = limited("openssl");
            command.args(words.split(' ')).current_dir(&files);
            command
        };
        succeed(&mut openssl(&format!(
            "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints={constraints}"
        )));
        let mut process = openssl("s_server -WWW -accept 127.0.0.1:0 -key key -cert cert")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let address =
            lines.find_map(|line| line.unwrap().strip_prefix("ACCEPT ").map(String::from));
        Self {
            files,
            address: address.unwrap(),
            process,
        }
    }

    pub fn url(&self, name: &str) -> String {
        format!("https://{}/{name}", self.address)
    }

    pub fn certificate(&self) -> PathBuf {
        self.files.path().join("cert")
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        let _ = self.process.wait();
    }
}

#[test]
fn https_takes_only_a_certificate_that_the_system_trusts() {
    let server = TlsServer::new("CA:FALSE");
    let mut cat = lzofs(&["cat", &server.url("a.lzo")]);
    assert_says(&fail(&mut cat, 1), &["certificate"]);
    SMALL.assert_is_output_of(cat.env("SSL_CERT_FILE", server.certificate()));
}

#[test]
fn with_no_etag_the_time_and_the_size_tell_versions_apart() {
    let now = Arc::new(AtomicUsize::new(0));
    let contents = [(1, 880_000, 1), (2, 1_320_000, 1), (3, 1_320_000, 2)]
        .map(|(seed, size, second)| (lzop(&noise(seed, size), &[]), second));
    let (served, turn) = (contents.clone(), Arc::clone(&now));
    let server = Proxy::over(move |request| {
        let ((bytes, second), (first, last)) =
            (&served[turn.load(SeqCst)], request.range().unwrap());
        Ok(Reply::new(206, &bytes[first as usize..=last as usize])
            .with(
                "content-range",
                format!("bytes {first}-{last}/{}", bytes.len()),
            )
            .with(
                "last-modified",
                format!("Mon, 01 Jan 2024 00:00:0{second} GMT"),
            ))
    });
    let mount = Mount::new(server.endpoint() + "/a.lzo", &["--metadata-ttl=0s"]);
    let mut held = Vec::new();
    for (turn, (bytes, _)) in contents.iter().enumerate() {
        now.store(turn, SeqCst);
        held.push(fs::File::open(mount.path("a.lzo")).unwrap());
        assert_same(&mount.read("a.lzo"), bytes, "the current version");
    }
    for (file, (bytes, _)) in held.iter().zip(&contents) {
        match read_range(file, 0..4096) {
            Ok(start) => assert_same(&start, &bytes[..4096], "a held version"),
            stale => assert_errno(stale, libc::ESTALE, "a held version"),
        }
    }
}
