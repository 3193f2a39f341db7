//! The S3 server of `scripts/with-servers`, reached through curl and not through lzofs.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{limited, succeed, with_input};

/// One of the variables that `scripts/with-servers` sets.
#[track_caller]
pub fn server_setting(name: &str) -> String {
    std::env::var(name).expect("this needs servers: run it under scripts/with-servers")
}

#[track_caller]
pub fn endpoint() -> String {
    server_setting("LZOFS_TEST_S3")
}

pub fn encode(key: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    key.bytes().map(encode).collect()
}

fn curl() -> Command {
    let mut curl = limited("curl");
    curl.args(["--silent", "--show-error", "--fail", "--path-as-is"])
        .args(["--aws-sigv4", "aws:amz:us-east-1:s3"])
        .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
        .arg("--user")
        .arg(format!(
            "tester:{}",
            server_setting("AWS_SECRET_ACCESS_KEY")
        ));
    curl
}

/// A prefix that no other test uses.
#[derive(Clone)]
pub struct Prefix {
    bucket: &'static str,
    pub name: String,
}

impl Prefix {
    pub fn new() -> Self {
        Self::within("test")
    }

    /// Anyone may read and list it.
    pub fn public() -> Self {
        Self::within("public")
    }

    fn within(bucket: &'static str) -> Self {
        let name = format!("{:016x}", fastrand::u64(..));
        Self { bucket, name }
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{}/{key}", self.bucket, self.name)
    }

    /// The path of the key's address on the server.
    pub fn target(&self, key: &str) -> String {
        format!("/{}/{}/{}", self.bucket, self.name, encode(key))
    }

    fn request(&self, method: &str, key: &str) -> Command {
        let mut curl = curl();
        curl.args(["--request", method, &(endpoint() + &self.target(key))]);
        curl
    }

    #[track_caller]
    pub fn put(&self, key: &str, bytes: &[u8]) {
        let mut curl = self.request("PUT", key);
        curl.args(["--header", "content-type: application/octet-stream"]);
        let output = with_input(curl.args(["--data-binary", "@-"]), bytes);
        assert!(output.status.success(), "{key}: {output:?}");
    }

    #[track_caller]
    pub fn put_file(&self, key: &str, file: &Path) {
        succeed(self.request("PUT", key).arg("--upload-file").arg(file));
    }

    /// `keys` is a pattern of curl's, such as `part-[0001-2000].lzo`.
    #[track_caller]
    pub fn put_many(&self, keys: &str, bytes: &[u8]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let urls = endpoint() + &self.target("") + keys;
        let mut curl = curl();
        curl.args(["--parallel", "--parallel-max", "8", "--upload-file"]);
        succeed(curl.arg(file.path()).arg(urls));
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let output = self.request("GET", key).output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    #[track_caller]
    pub fn delete(&self, key: &str) {
        succeed(&mut self.request("DELETE", key));
    }

    /// Whether the parts of an upload are still kept, and so paid for.
    #[track_caller]
    pub fn has_open_upload(&self) -> bool {
        let uploads = succeed(curl().arg(format!("{}/{}?uploads=", endpoint(), self.bucket)));
        String::from_utf8_lossy(&uploads).contains(&self.name)
    }
}
