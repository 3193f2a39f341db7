//! AWS credentials. The first source that is configured is the only one asked: were a failure to
//! fall through to the next, the work would be done under another identity.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use lzofs_format::error::{Error, Result};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::aws_profiles::{Profiles, Section, tidy_name};
use super::building::carried;
use super::renewal::{Fetched, Renewed, refused};
use crate::backend::Attempt;
use crate::keys::variable;
use crate::refusal::{broken, causes, whole_body};
use crate::transport::Transport;

/// Outside a cloud, nothing answers at its metadata address.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const SERVICE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY: usize = 1 << 20;
/// A profile with any of these says where its credentials come from.
const SOURCES: [&str; 7] = [
    "aws_access_key_id",
    "credential_process",
    "login_session",
    "role_arn",
    "sso_account_id",
    "sso_role_name",
    "web_identity_token_file",
];
const NONE_FOUND: &str = "found no AWS credentials; for a public bucket, use --no-sign-request";

#[derive(Debug)]
pub struct AwsCredentials {
    /// Of `--profile`, which overrides the variables.
    pub profile: Option<String>,
    /// Roles are assumed in it.
    pub region: String,
    pub transport: Transport,
    pub renewed: Renewed<AwsCredential>,
}

impl AwsCredentials {
    async fn fetch(&self) -> Attempt<Fetched<AwsCredential>> {
        // The library's log lines would repeat the error.
        let found = self
            .ask_source()
            .with_subscriber(NoSubscriber::new())
            .await?;
        let token = found.session_token().filter(|token| !token.is_empty());
        let sent = [found.access_key_id(), token.unwrap_or_default()];
        if sent.concat().contains(char::is_control) {
            return Err(refused("the AWS credentials hold a control character").into());
        }
        let credential = AwsCredential {
            key_id: found.access_key_id().into(),
            secret_key: found.secret_access_key().into(),
            token: token.map(String::from),
        };
        Ok((Arc::new(credential), found.expiry()))
    }

    async fn ask_source(&self) -> Result<Credentials> {
        let unless_overridden = |name| variable(name).filter(|_| self.profile.is_none());
        if let Some(key) = unless_overridden("AWS_ACCESS_KEY_ID") {
            let why = "AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not";
            let secret = variable("AWS_SECRET_ACCESS_KEY").ok_or_else(|| refused(why))?;
            let token = variable("AWS_SESSION_TOKEN").or(variable("AWS_SECURITY_TOKEN"));
            return Ok(Credentials::new(key, secret, token, None, "variables"));
        }
        // Read each time, since a login rewrites the files.
        let mut profiles = Profiles::load(self.profile.as_deref())?;
        if let Some(file) = unless_overridden("AWS_WEB_IDENTITY_TOKEN_FILE")
            && profiles.get("role_arn").is_none()
        {
            let why = "AWS_WEB_IDENTITY_TOKEN_FILE is set, and AWS_ROLE_ARN is not";
            let role = variable("AWS_ROLE_ARN").ok_or_else(|| refused(why))?;
            let mut identity = Section::from([
                ("role_arn".into(), role),
                ("web_identity_token_file".into(), file),
            ]);
            identity
                .extend(variable("AWS_ROLE_SESSION_NAME").map(|n| ("role_session_name".into(), n)));
            profiles
                .section("profile", &profiles.chosen.clone())
                .extend(identity);
        }
        let config = self.provider_config();
        let is_set = |name| variable(&format!("AWS_CONTAINER_CREDENTIALS_{name}_URI")).is_some();
        if SOURCES.iter().any(|key| profiles.get(key).is_some()) {
            of_profile(&profiles, &config).await
        } else if is_set("RELATIVE") || is_set("FULL") {
            let container = EcsCredentialsProvider::builder().configure(&config).build();
            (container.provide_credentials().await).map_err(|error| failed("the container", &error))
        } else {
            // This one heeds `AWS_EC2_METADATA_DISABLED`.
            let machine = ImdsCredentialsProvider::builder()
                .configure(&config)
                .build();
            (machine.provide_credentials().await).map_err(|error| match error {
                CredentialsError::CredentialsNotLoaded(_) => refused(NONE_FOUND),
                error => failed("the machine's role", &error),
            })
        }
    }

    fn provider_config(&self) -> ProviderConfig {
        let connector = SharedHttpConnector::new(Connector(self.transport.clone()));
        ProviderConfig::without_region()
            .with_region(Some(Region::new(self.region.clone())))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_retry_config(RetryConfig::standard())
            .with_http_client(http_client_fn(move |_, _| connector.clone()))
    }
}

async fn of_profile(profiles: &Profiles, config: &ProviderConfig) -> Result<Credentials> {
    let source = format!("the profile {:?}", profiles.chosen);
    if let Some(key) = ["mfa_serial", "login_session"]
        .into_iter()
        .find(|key| profiles.get(key).is_some())
    {
        return Err(refused(format!(
            "{source} has {key}, which is not supported: use `aws configure export-credentials`"
        )));
    }
    let files =
        EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, profiles.tidy_text());
    let provider = ProfileFileCredentialsProvider::builder()
        .configure(config)
        .profile_files(files.build())
        .profile_name(tidy_name(&profiles.chosen))
        .build();
    (provider.provide_credentials().await).map_err(|error| failed(&source, &error))
}

fn failed(source: &str, error: &CredentialsError) -> Error {
    let mut reasons: Vec<String> = causes(error).skip(1).map(ToString::to_string).collect();
    reasons.retain(|reason| !reason.starts_with("an error occurred while loading"));
    reasons.dedup();
    // A helper's message may have several lines.
    let reasons = Vec::from_iter(reasons.join(": ").split_whitespace().map(String::from)).join(" ");
    refused(format!(
        "cannot get AWS credentials from {source}: {reasons}"
    ))
}

#[async_trait]
impl CredentialProvider for AwsCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let fetch = async { Box::pin(self.fetch()).await };
        self.renewed.get(fetch).await.map_err(carried)
    }
}

/// Lends our HTTP client to `aws-config`.
#[derive(Clone, Debug)]
struct Connector(Transport);

impl Connector {
    async fn carry(self, request: HttpRequest) -> Attempt<HttpResponse> {
        let request = request.try_into_http1x().map_err(Error::failed)?;
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut request = reqwest::Request::try_from(request).map_err(broken)?;
        let is_metadata = request.url().scheme() == "http" && request.method() != "POST";
        *request.timeout_mut() = Some(if is_metadata {
            METADATA_TIMEOUT
        } else {
            SERVICE_TIMEOUT
        });
        let reply = self.0.send(request).await?;
        let mut whole = http::Response::new(SdkBody::empty());
        (*whole.status_mut(), *whole.headers_mut()) = (reply.status(), reply.headers().clone());
        *whole.body_mut() = whole_body(reply, MAX_REPLY).await?.into();
        Ok(whole.try_into().map_err(Error::failed)?)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let reply = self.clone().carry(request);
        // The library would try again after an `io` error, and miss the 15 seconds.
        let once = |fault: crate::backend::Fault| ConnectorError::other(fault.into(), None);
        HttpConnectorFuture::new(async move { reply.await.map_err(once) })
    }
}
