//! Google's URLs and credentials, against stand-ins.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::proxy::{Action, Proxy, Reply, Request};
use support::s3::{Prefix, endpoint};
use support::{assert_same, fail, names_in};
use tempfile::TempDir;

use crate::rig::{Rig, SMALL, inject, lzofs};

/// Google's XML API lists and reads as S3 does.
#[test]
fn google_urls_list_and_read() {
    let s3 = Prefix::public();
    s3.put("a b/c%.lzo", &SMALL.lzo);
    let options = [
        "--views=plain",
        "--no-sign-request",
        "--endpoint-url",
        &endpoint(),
    ];
    let mount = Mount::new(s3.url("").replacen("s3", "gs", 1), &options);
    assert_eq!(names_in(&mount.path("a b")), ["c%"]);
    assert_same(&mount.read("a b/c%"), &SMALL.plain, "gs://");
}

fn public_rig() -> Rig {
    let rig = Rig::at(Prefix::public());
    rig.s3.put("a.lzo", &SMALL.lzo);
    rig
}

fn cat(rig: &Rig, home: &TempDir, credentials: &Value) -> Command {
    let file = home.path().join("credentials.json");
    fs::write(&file, credentials.to_string()).unwrap();
    let url = rig.s3.url("a.lzo").replacen("s3", "gs", 1);
    let mut cat = lzofs(&["cat", "--endpoint-url", &rig.proxy.endpoint(), &url]);
    cat.env("GOOGLE_APPLICATION_CREDENTIALS", file);
    cat
}

fn token_server() -> Proxy {
    Proxy::over(|request| {
        let body = String::from_utf8_lossy(&request.body);
        let reply = match (&*request.target, request.header("authorization")) {
            ("/identity", _) if request.header("metadata") == Some("yes") => {
                json!({"id": "who/i am"})
            }
            ("/token", _) if body.contains("subject_token=who%2Fi+am") => {
                json!({"access_token": "federated"})
            }
            ("/token", _) if body.contains("refresh_token=fresh") => {
                json!({"access_token": "user"})
            }
            ("/robot", Some(bearer)) => {
                json!({"accessToken": bearer.replace("Bearer ", "robot-for-")})
            }
            _ => return Ok(Reply::new(404, "")),
        };
        Ok(Reply::new(200, reply.to_string()))
    })
}

#[test]
fn external_and_impersonated_credentials_are_traded_for_a_token() {
    let (rig, home, tokens) = (public_rig(), folder(), token_server());
    rig.proxy.on_request(|_| Action::Ignore("authorization"));
    let (at, identity) = (
        |path| tokens.endpoint() + path,
        home.path().join("identity"),
    );
    fs::write(&identity, "who/i am\n").unwrap();
    let external = |source: Value| {
        json!({"type": "external_account", "audience": "pool", "subject_token_type": "jwt",
            "token_url": at("/token"), "credential_source": source})
    };
    let mut by_url = external(
        json!({"url": at("/identity"), "headers": {"Metadata": "yes"},
        "format": {"type": "json", "subject_token_field_name": "id"}}),
    );
    by_url["service_account_impersonation_url"] = at("/robot").into();
    let impersonated = json!({"type": "impersonated_service_account",
        "service_account_impersonation_url": at("/robot"),
        "source_credentials": {"type": "authorized_user", "client_id": "1", "client_secret": "2",
            "refresh_token": "fresh", "token_uri": at("/token")}});
    for (credentials, token, trades) in [
        (external(json!({"file": identity})), "Bearer federated", 1),
        (by_url, "Bearer robot-for-federated", 3),
        (impersonated, "Bearer robot-for-user", 2),
    ] {
        SMALL.assert_is_output_of(&mut cat(&rig, &home, &credentials));
        let requests = rig.proxy.take_traffic().0;
        assert!(
            requests
                .iter()
                .all(|request| request.header("authorization") == Some(token))
        );
        assert_eq!(tokens.take_traffic().0.len(), trades);
    }
    let missing = external(json!({"url": at("/absent")}));
    assert_says(
        &fail(&mut cat(&rig, &home, &missing), 1),
        &["Google's credentials"],
    );
    let mut unsupported = cat(&rig, &home, &external(json!({"executable": {}})));
    assert_says(&fail(&mut unsupported, 1), &["executable", "not supported"]);
    SMALL.assert_is_output_of(unsupported.arg("--no-sign-request"));
}

#[test]
fn an_object_that_google_would_unpack_is_refused_by_name() {
    let (rig, home) = (public_rig(), folder());
    inject(&rig.proxy, Request::is_read, |_| {
        let reply = Reply::new(200, SMALL.lzo.clone());
        Action::Answer(reply.with("x-goog-stored-content-encoding", "gzip"))
    });
    let message = fail(cat(&rig, &home, &Value::Null).arg("--no-sign-request"), 1);
    assert_says(&message, &["gzip transcoding"]);
}
