//! The AWS command line's settings, in all the ways that it takes them. Every endpoint, and every
//! source of credentials, is a mock on loopback.

use std::fs;
use std::process::Command;

use support::mount::folder;
use support::operating::assert_says;
use support::proxy::{Action, Proxy, Reply, Request};
use support::s3::endpoint;
use support::{fail, succeed};
use tempfile::TempDir;

use crate::credentials::{secret, signature, without_keys};
use crate::rig::{Rig, SMALL, inject, lzofs};
use crate::web::TlsServer;

/// A user's files, and an object to read with them.
struct Home {
    rig: Rig,
    folder: TempDir,
}

impl Home {
    fn new() -> Self {
        let home = Self {
            rig: Rig::holding(&SMALL),
            folder: folder(),
        };
        let keys = r#"{"Version":1,"AccessKeyId":"tester","SecretAccessKey":"SECRET"}"#;
        home.write("my keys; #1.json", keys);
        home
    }

    /// `HOME`, `PROXY` and `SECRET` stand for their values.
    fn write(&self, name: &str, text: &str) {
        let text = (text.replace("HOME", self.folder.path().to_str().unwrap()))
            .replace("PROXY", &self.rig.proxy.endpoint())
            .replace("\"SECRET\"", &format!("{:?}", secret()))
            .replace("= SECRET", &format!("= {}", secret()));
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn cat(&self, config: &str, credentials: &str) -> Command {
        self.write("config", config);
        self.write("credentials", credentials);
        let mut cat = self.rig.lzofs(&["cat"], "a.lzo");
        without_keys(&mut cat)
            .env("AWS_CONFIG_FILE", self.folder.path().join("config"))
            .env(
                "AWS_SHARED_CREDENTIALS_FILE",
                self.folder.path().join("credentials"),
            )
            .env_remove("AWS_REGION");
        cat
    }

    fn first_request(&self) -> Request {
        self.rig.proxy.take_traffic().0.remove(0)
    }
}

const KEYS: &str = "aws_access_key_id = tester\naws_secret_access_key = SECRET\n";

fn container_agent() -> Proxy {
    let role = format!(
        r#"{{"AccessKeyId":"tester","SecretAccessKey":"{}","Token":"","Expiration":"2099-01-01T00:00:00Z"}}"#,
        secret()
    );
    Proxy::over(move |_| Ok(Reply::new(200, role.clone())))
}

#[test]
fn a_source_that_fails_is_an_error_and_no_other_is_asked() {
    let (home, agent) = (Home::new(), container_agent());
    let cases = [
        (
            "credential_process = sh -c 'echo Log in again >&2; exit 3'",
            "Log in again",
        ),
        ("credential_process = echo nonsense", "could not parse"),
        ("aws_access_key_id = tester", "aws_secret_access_key"),
        (
            "role_arn = arn:aws:iam::1:role/a\nsource_profile = gone",
            "gone",
        ),
        (
            "role_arn = arn:aws:iam::1:role/a\nmfa_serial = 1",
            "mfa_serial",
        ),
    ];
    for (profile, words) in cases {
        let mut cat = home.cat(&format!("[default]\n{profile}"), "");
        cat.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.endpoint());
        let message = fail(&mut cat, 1);
        assert_says(&message, &[words, "\"default\""]);
        assert_eq!(message.lines().count(), 1, "{message}");
    }
    let mut cat = home.cat("", "");
    cat.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.endpoint());
    assert_says(
        &fail(cat.env("AWS_ACCESS_KEY_ID", "tester"), 1),
        &["AWS_SECRET_ACCESS_KEY"],
    );
    assert!(agent.take_traffic().0.is_empty());
}

pub fn a_slow_helper_is_started_once_and_waited_for() {
    let home = Home::new();
    home.write(
        "helper",
        "echo started >>HOME/log; sleep 13; cat HOME/my*.json",
    );
    SMALL.assert_is_output_of(&mut home.cat("[default]\ncredential_process = sh HOME/helper", ""));
    assert_eq!(
        fs::read(home.folder.path().join("log")).unwrap(),
        b"started\n"
    );
}

#[test]
fn files_are_read_as_the_command_line_reads_them() {
    let home = Home::new();
    let region = "region = eu-west-3\n";
    let shouted =
        "  REGION = eu-west-3\n  AWS_ACCESS_KEY_ID = tester\n  Aws_Secret_Access_Key = SECRET";
    let helper = "credential_process = \"cat\" 'HOME/my keys; #1.json'\n";
    let cases = [
        (
            "",
            format!("[profile default]\n{region}{KEYS}"),
            String::new(),
        ),
        ("", format!("\u{feff}[default]\r\n{shouted}"), String::new()),
        (
            "my work",
            format!("[profile \"my work\"]\n{region}"),
            format!("[my work]\n{KEYS}"),
        ),
        ("a", format!("[profile a]\n{region}{helper}"), String::new()),
        (
            "a",
            format!("[profile a]\n{region}"),
            format!("[a]\n{helper}"),
        ),
        (
            "a",
            format!("[profile a]\n{region}credential_process = false"),
            format!("[a]\n{KEYS}"),
        ),
    ];
    for (profile, config, credentials) in cases {
        SMALL.assert_is_output_of(
            home.cat(&config, &credentials)
                .env("AWS_DEFAULT_PROFILE", profile),
        );
        assert_says(signature(&home.first_request()), &["eu-west-3"]);
    }
    let message = fail(&mut home.cat("[default]\nhush", ""), 1);
    assert!(
        message.contains("line 2") && !message.contains("hush"),
        "{message}"
    );
}

#[test]
fn a_services_section_gives_the_endpoint() {
    let home = Home::new();
    // Should the section be missed, the profile's own endpoint keeps the request on this machine.
    let config = format!(
        "[default]\n{KEYS}endpoint_url = {}\nservices = local\n\
         [services local]\ns3 =\n  endpoint_url = PROXY\n",
        endpoint()
    );
    SMALL.assert_is_output_of(home.cat(&config, "").env_remove("AWS_ENDPOINT_URL"));
    assert!(home.first_request().is_listing());
}

#[test]
fn roles_are_assumed_by_keys_and_by_a_web_identity() {
    let home = Home::new();
    let sts = Proxy::over(|request| {
        let form = String::from_utf8_lossy(&request.body);
        let action = match request.header("authorization") {
            Some(signed) if signed.contains("Credential=source/") => "AssumeRole",
            None if form.contains("WebIdentityToken=who-i-am") => "AssumeRoleWithWebIdentity",
            _ => return Ok(Reply::new(403, "")),
        };
        let credentials = format!(
            "<Credentials><AccessKeyId>tester</AccessKeyId><SecretAccessKey>{}</SecretAccessKey>\
             <SessionToken></SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>",
            secret()
        );
        let result = format!("<{action}Result>{credentials}</{action}Result>");
        Ok(Reply::new(
            200,
            format!("<{action}Response>{result}</{action}Response>"),
        ))
    });
    let role = "arn:aws:iam::1:role/reader";
    let mut cat = home.cat(
        &format!("[default]\nrole_arn = {role}\nsource_profile = my keys"),
        "[my keys]\naws_access_key_id = source\naws_secret_access_key = other",
    );
    SMALL.assert_is_output_of(cat.env("AWS_ENDPOINT_URL_STS", sts.endpoint()));
    home.write("token", "who-i-am");
    let mut cat = home.cat("", "");
    cat.env(
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        home.folder.path().join("token"),
    );
    SMALL.assert_is_output_of(
        cat.env("AWS_ROLE_ARN", role)
            .env("AWS_ENDPOINT_URL_STS", sts.endpoint()),
    );
    assert_eq!(sts.take_traffic().0.len(), 2);
}

#[test]
fn a_self_signed_certificate_is_trusted_through_a_bundle_for_its_own_name() {
    let server = TlsServer::new("CA:TRUE");
    let (bundle, url) = (server.certificate(), server.url("a.lzo"));
    let mut cat = lzofs(&["cat", &url]);
    assert_says(&fail(&mut cat, 1), &["certificate"]);
    SMALL.assert_is_output_of(cat.env("AWS_CA_BUNDLE", &bundle));
    let mut cat = lzofs(&["cat", &url.replace("127.0.0.1", "localhost")]);
    assert_says(
        &fail(cat.env("AWS_CA_BUNDLE", &bundle), 1),
        &["not valid for name"],
    );
}

pub fn a_profile_may_name_the_bundle() {
    let (home, server) = (Home::new(), TlsServer::new("CA:TRUE"));
    let config = format!(
        "[default]\n{KEYS}ca_bundle = {}",
        server.certificate().display()
    );
    let mut cat = home.cat(&config, "");
    // This server is no S3, so getting as far as its answer is all that can be seen.
    let message = fail(cat.env("AWS_ENDPOINT_URL", server.url("")), 1);
    assert_says(&message, &["not a listing"]);
}

#[test]
fn a_redirect_is_signed_again_for_its_region_and_takes_no_secret_along() {
    let (rig, elsewhere) = (Rig::holding(&SMALL), Proxy::to(&endpoint()));
    let redirect = |region: Option<&'static str>| {
        let target = elsewhere.endpoint();
        rig.proxy.on_request(move |request| {
            let reply = Reply::s3_error(307, "TemporaryRedirect");
            let reply = reply.with("location", format!("{target}{}", request.target));
            match region {
                Some(region) if signature(request).contains(region) => Action::Pass,
                Some(region) => Action::Answer(reply.with("x-amz-bucket-region", region)),
                None => Action::Answer(reply),
            }
        });
    };
    redirect(Some("eu-north-1"));
    SMALL.assert_is_output_of(&mut rig.lzofs(&["cat"], "a.lzo"));
    redirect(None);
    let message = fail(
        rig.lzofs(&["cat"], "a.lzo")
            .env("AWS_SESSION_TOKEN", "hush"),
        1,
    );
    assert_says(&message, &["307", "redirect to 127.0.0.9"]);
    assert!(elsewhere.take_traffic().0.is_empty());
}

pub fn a_pause_that_the_server_asks_for_is_kept() {
    let rig = Rig::holding(&SMALL);
    let first = std::sync::OnceLock::new();
    inject(&rig.proxy, Request::is_read, move |number| {
        let waited = first.get_or_init(std::time::Instant::now).elapsed();
        Action::Answer(match number {
            0 => Reply::s3_error(503, "SlowDown").with("retry-after", 3),
            1 if waited.as_secs() < 3 => Reply::s3_error(403, "TooSoon"),
            _ => return Action::Pass,
        })
    });
    succeed(&mut rig.lzofs(&["cat", "--connections=1"], "a.lzo"));
}

#[test]
fn headers_that_are_not_ascii_do_no_harm() {
    let server = endpoint().trim_start_matches("http://").parse().unwrap();
    let rig = Rig::holding(&SMALL);
    rig.proxy.on_request(move |request| {
        let reply = request.send_to(server).unwrap();
        let reply = reply.with("content-disposition", "attachment; filename=\"été.lzo\"");
        Action::Answer(reply.with("x-amz-meta-city", "Zürich"))
    });
    SMALL.assert_is_output_of(&mut rig.lzofs(&["cat"], "a.lzo"));
}
