//! Where settings come from, and what is said when they are wrong. The metadata address is off.

use std::fs;
use std::process::Command;

use support::mount::{Mount, folder, is_mounted};
use support::operating::assert_says;
use support::proxy::{Action, Proxy, Reply, Request};
use support::s3::{Prefix, endpoint, server_setting};
use support::sources::assert_errno;
use support::{assert_same, fail};

use crate::rig::{MEDIUM, Rig, SMALL, lzofs};

pub fn secret() -> String {
    server_setting("AWS_SECRET_ACCESS_KEY")
}

pub fn without_keys(command: &mut Command) -> &mut Command {
    assert_eq!(server_setting("AWS_EC2_METADATA_DISABLED"), "true");
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
}

#[test]
fn mount_names_what_is_wrong_and_mounts_nothing() {
    let (rig, mountpoint) = (Rig::holding(&SMALL), folder());
    let mount = |url: &str| {
        let mut command = lzofs(&["mount", url]);
        command.arg(mountpoint.path());
        command
    };
    let url = rig.s3.url("");
    let says = |command: &mut Command, words: &str| {
        let message = fail(command, 1);
        assert_says(&message, &[words]);
        assert!(
            !message.contains("hush") && !is_mounted(mountpoint.path()),
            "{message}"
        );
    };
    says(&mut mount("s3://no-such-bucket"), "no such bucket");
    says(&mut mount("s3://no-such-bucket/logs"), "no such bucket");
    says(&mut mount(&rig.s3.url("absent/")), "No such file");
    says(
        mount(&url).env("AWS_SECRET_ACCESS_KEY", "hush"),
        "SignatureDoesNotMatch",
    );
    says(
        mount(&url).env("AWS_ACCESS_KEY_ID", "reader"),
        "AccessDenied",
    );
    says(
        mount(&url).env("AWS_SESSION_TOKEN", "hush\nhush"),
        "control character",
    );
    says(mount(&url).arg("--no-sign-request"), "AccessDenied");
    says(without_keys(&mut mount(&url)), "no AWS credentials");
    says(mount(&url).arg("--profile=absent"), "no AWS profile");
    says(
        mount(&url).arg("--endpoint-url=127.0.0.1:1"),
        "an endpoint is written",
    );
    says(mount(&url).arg("--region=a b"), "name of a region");
    says(
        &mut mount("s3a://id:hush/hush@test/x"),
        "takes no credentials",
    );
    says(&mut mount("s3://a b/x"), "name of a bucket");
    says(&mut mount("s3://test/a//b"), "the key has a name");
    assert_says(
        &fail(&mut mount("ftp://127.0.0.1/x"), 2),
        &["s3://", "hdfs://"],
    );
}

#[test]
fn a_public_bucket_needs_no_credentials() {
    let s3 = Prefix::public();
    s3.put("a.lzo", &SMALL.lzo);
    for scheme in ["s3", "s3a", "s3n"] {
        let url = s3.url("a.lzo").replacen("s3", scheme, 1);
        SMALL.assert_is_output_of(without_keys(&mut lzofs(&[
            "cat",
            "--no-sign-request",
            &url,
        ])));
    }
}

#[test]
fn one_who_may_not_list_can_still_read_an_object() {
    let rig = Rig::new();
    // With no checksums, its `.crc` is looked for.
    let lzo = support::data::lzop(&SMALL.plain, &["--no-checksum"]);
    rig.s3.put("a.lzo", &lzo);
    rig.proxy
        .on_request(|request| match request.target.ends_with(".crc") {
            true => Action::Answer(Reply::new(403, "")),
            false => Action::Pass,
        });
    SMALL.assert_is_output_of(
        rig.lzofs(&["cat"], "a.lzo")
            .env("AWS_ACCESS_KEY_ID", "reader"),
    );
}

#[test]
fn profiles_give_keys_region_and_endpoint_and_flags_override_them() {
    let (rig, home) = (Rig::holding(&SMALL), folder());
    let (config, keys) = (home.path().join("config"), home.path().join("keys.json"));
    let (secret, proxy) = (secret(), rig.proxy.endpoint());
    let settings = format!(
        "[profile work]\nregion = eu-west-3\nendpoint_url = {proxy}\n\
         aws_access_key_id = tester\naws_secret_access_key = {secret}\n\
         [profile program]\nendpoint_url = {proxy}\ncredential_process = cat {}\n",
        keys.display()
    );
    fs::write(&config, settings).unwrap();
    let json = format!(r#"{{"Version":1,"AccessKeyId":"tester","SecretAccessKey":"{secret}"}}"#);
    fs::write(keys, json).unwrap();
    let cases: [(&[&str], &str); 3] = [
        (&["--profile=work"], "eu-west-3"),
        (&["--profile=work", "--region=ap-south-1"], "ap-south-1"),
        (&["--profile=program"], "us-east-1"),
    ];
    for (flags, region) in cases {
        let mut cat = rig.lzofs(&["cat"], "a.lzo");
        cat.args(flags)
            .env("AWS_CONFIG_FILE", &config)
            .env("AWS_SECRET_ACCESS_KEY", "wrong");
        // Should the profile's endpoint be missed, the request still stays on this machine.
        cat.env_remove("AWS_ENDPOINT_URL")
            .env("AWS_ENDPOINT", endpoint());
        SMALL.assert_is_output_of(cat.env_remove("AWS_REGION"));
        assert_says(signature(&rig.proxy.take_traffic().0[0]), &[region]);
    }
}

pub fn signature(request: &Request) -> &str {
    request.header("authorization").unwrap()
}

#[test]
fn a_bucket_in_another_region_is_followed() {
    let rig = Rig::holding(&SMALL);
    rig.proxy
        .on_request(|request| match signature(request).contains("eu-north-1") {
            true => Action::Pass,
            false => Action::Answer(
                Reply::s3_error(301, "PermanentRedirect").with("x-amz-bucket-region", "eu-north-1"),
            ),
        });
    SMALL.assert_is_output_of(&mut rig.lzofs(&["cat"], "a.lzo"));
}

#[test]
fn a_role_is_renewed_before_it_expires() {
    let rig = Rig::holding(&SMALL);
    let soon = humantime::format_rfc3339_seconds(
        std::time::SystemTime::now() + std::time::Duration::from_secs(100),
    );
    let role = format!(
        r#"{{"AccessKeyId":"tester","SecretAccessKey":"{}","Token":"","Expiration":"{soon}"}}"#,
        secret()
    );
    let agent = Proxy::over(move |_| Ok(Reply::new(200, role.clone())));
    let mut cat = rig.lzofs(&["cat"], "a.lzo");
    cat.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.endpoint());
    SMALL.assert_is_output_of(without_keys(&mut cat));
    assert!(agent.take_traffic().0.len() > 1);
}

#[test]
fn expired_credentials_are_an_error_until_their_file_has_new_ones() {
    let (rig, home) = (Rig::holding(&MEDIUM), folder());
    let file = home.path().join("credentials");
    let log_in = |key: &str| {
        let keys = format!(
            "aws_access_key_id = {key}\naws_secret_access_key = {}",
            secret()
        );
        fs::write(&file, format!("[work]\n{keys}\n")).unwrap();
    };
    log_in("tester");
    let setting = format!("AWS_SHARED_CREDENTIALS_FILE={}", file.display());
    let options = ["--profile=work", "--endpoint-url", &rig.proxy.endpoint()];
    let mount = Mount::start(rig.s3.url("").as_ref(), &options, &["env", &setting], 240);
    assert!(mount.path("a.lzo").exists());
    rig.proxy.on_request(|request| {
        match request.is_read() && signature(request).contains("tester") {
            true => Action::Answer(Reply::s3_error(400, "ExpiredToken")),
            false => Action::Pass,
        }
    });
    assert_errno(
        fs::read(mount.path("a.lzo")),
        libc::EIO,
        "with expired keys",
    );
    assert_says(&mount.log(), &["ExpiredToken"]);
    log_in("reader");
    assert_same(&mount.read("a.lzo"), &MEDIUM.lzo, "with new keys");
    assert!(!mount.log().contains(&secret()));
}
