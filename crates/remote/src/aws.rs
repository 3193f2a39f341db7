//! Region, endpoint and credentials, from where the AWS command line takes them.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use lzofs_format::error::{Error, Result};
use lzofs_storage::RemoteOptions;
use lzofs_threads::sync::Mutex;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use reqsign_aws_core::{Credential, DefaultCredentialProvider, SharedConfig};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, FileRead, HttpSend, ProvideCredential,
    SigningCredential, StaticEnv,
};
use ring::{digest, hmac};

use crate::backend::{Attempt, Fault};
use crate::keys::invalid;
use crate::transport;

const DEFAULT_REGION: &str = "us-east-1";
/// Outside a cloud, nothing answers at its metadata address.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPLY: usize = 1 << 20;
/// A profile with none of these is taken to be a slip of the keyboard.
const PROFILE_SETTINGS: [&str; 8] = [
    "aws_access_key_id",
    "credential_process",
    "endpoint_url",
    "output",
    "region",
    "role_arn",
    "sso_session",
    "sso_start_url",
];

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[derive(Debug)]
pub struct Aws {
    pub region: String,
    pub endpoint: Option<String>,
    context: Context,
    sources: DefaultCredentialProvider,
    kept: Mutex<Option<Credential>>,
    renewing: tokio::sync::Mutex<()>,
}

impl Aws {
    pub async fn load(options: &RemoteOptions) -> Result<Self> {
        let mut variables: HashMap<String, String> = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let mut sources = DefaultCredentialProvider::builder();
        if let Some(profile) = &options.profile {
            variables.insert("AWS_PROFILE".into(), profile.clone());
            sources = sources.no_env();
        }
        if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|on| on.eq_ignore_ascii_case("true")) {
            sources = sources.no_imds();
        }
        let profile = SharedConfig::new().load(&context(&variables)).await;
        let profile = profile.map_err(invalid)?;
        let is_known = PROFILE_SETTINGS
            .iter()
            .any(|key| profile.get(key).is_some());
        if !is_known && profile.name() != "default" {
            let name = profile.name();
            return Err(invalid(format!("there is no AWS profile {name:?}")));
        }
        let region = options.region.as_deref().or(profile.region());
        let region = region.unwrap_or(DEFAULT_REGION).to_owned();
        // Roles are assumed in this region.
        variables.insert("AWS_REGION".into(), region.clone());
        let endpoint = (options.endpoint_url.clone())
            .or(variable("AWS_ENDPOINT_URL_S3"))
            .or(profile.endpoint_url().map(String::from))
            .or(variable("AWS_ENDPOINT"));
        Ok(Self {
            region,
            endpoint,
            context: context(&variables),
            sources: sources.build(),
            kept: Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
        })
    }

    pub fn forget_credentials(&self) {
        *self.kept.lock() = None;
    }

    async fn credentials(&self) -> Attempt<Credential> {
        let _alone = self.renewing.lock().await;
        let kept = self.kept.lock().clone();
        if let Some(kept) = kept.clone().filter(Credential::is_valid) {
            return Ok(kept);
        }
        let refused = |why: &str| Error::new(ErrorKind::PermissionDenied, why);
        let found = match self.sources.provide_credential(&self.context).await {
            Ok(Some(found)) => found,
            // They have been found before, so their source may be back soon.
            _ if kept.is_some() => return Err(Fault::passing("cannot renew the AWS credentials")),
            Ok(None) => Err(refused(
                "found no AWS credentials; for a public bucket, use --no-sign-request",
            ))?,
            Err(error) => Err(refused(&format!("cannot get AWS credentials: {error}")))?,
        };
        let token = found.session_token.as_deref().unwrap_or_default();
        if [&found.access_key_id, token]
            .concat()
            .contains(char::is_control)
        {
            return Err(refused("the AWS credentials hold a control character").into());
        }
        Ok(self.kept.lock().insert(found).clone())
    }
}

#[async_trait]
impl CredentialProvider for Aws {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        match self.credentials().await {
            Ok(found) => Ok(Arc::new(AwsCredential {
                key_id: found.access_key_id,
                secret_key: found.secret_access_key,
                token: found.session_token,
            })),
            Err(fault) => Err(object_store::Error::Generic {
                store: "S3",
                source: fault.into(),
            }),
        }
    }
}

fn context(variables: &HashMap<String, String>) -> Context {
    Context::new()
        .with_env(StaticEnv {
            home_dir: std::env::home_dir(),
            envs: variables.clone(),
        })
        .with_file_read(Host)
        .with_http_send(Host)
        .with_command_execute(Host)
        .with_crypto(Host)
}

/// What `reqsign` needs from the program that it is in.
#[derive(Debug)]
struct Host;

fn unexpected(error: impl ToString) -> reqsign_core::Error {
    reqsign_core::Error::unexpected(error.to_string())
}

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        std::fs::read(path).map_err(unexpected)
    }
}

impl HttpSend for Host {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let request = reqwest::Request::try_from(request).map_err(transport::broken);
        let mut request = request.map_err(unexpected)?;
        *request.timeout_mut() = (request.url().scheme() == "http").then_some(METADATA_TIMEOUT);
        let reply = transport::send(request).await.map_err(unexpected)?;
        let mut whole = http::Response::new(Bytes::new());
        (*whole.status_mut(), *whole.headers_mut()) = (reply.status(), reply.headers().clone());
        let body = transport::whole_body(reply, MAX_REPLY).await;
        *whole.body_mut() = body.map_err(unexpected)?;
        Ok(whole)
    }
}

impl CommandExecute for Host {
    async fn command_execute(
        &self,
        program: &str,
        arguments: &[&str],
    ) -> reqsign_core::Result<CommandOutput> {
        let mut command = std::process::Command::new(program);
        command.args(arguments);
        let output = tokio::task::spawn_blocking(move || command.output()).await;
        let output = output.map_err(unexpected)?.map_err(unexpected)?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

fn array<const N: usize>(sum: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    sum.as_ref().try_into().map_err(unexpected)
}

impl CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key);
        array(hmac::sign(&key, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}
