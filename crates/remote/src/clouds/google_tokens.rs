//! The kinds of Google's credentials that `object_store` lacks. Each trades one token for another:
//! an `external_account` that of another identity provider, and an `impersonated_service_account`
//! that of its source.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use lzofs_format::error::{Error, Result};
use lzofs_storage::shown;
use object_store::CredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::building::carried;
use super::renewal::{Fetched, Renewed, refused};
use crate::backend::{Attempt, Fault, Remedy};
use crate::bucket;
use crate::keys::{invalid, variable};
use crate::refusal::{broken, refusal, whole_body};
use crate::transport::Transport;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const USERS_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
/// What is asked for when a service account is impersonated.
const LIFETIME: Duration = Duration::from_secs(3600);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY: usize = 1 << 20;

pub struct GoogleTokens {
    /// The content of the credentials file.
    file: Value,
    transport: Transport,
    renewed: Renewed<GcpCredential>,
}

impl GoogleTokens {
    /// `None` if the application's default credentials are absent, or of another kind.
    pub fn of_application() -> Result<Option<Self>> {
        let of_gcloud = || {
            let name = ".config/gcloud/application_default_credentials.json";
            Some(std::env::home_dir()?.join(name)).filter(|path| path.exists())
        };
        let given = variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
        let Some(path) = given.or_else(of_gcloud) else {
            return Ok(None);
        };
        let unusable = |why: String| invalid(format!("{}: {why}", shown(&path)));
        let bytes = std::fs::read(&path).map_err(|error| unusable(error.to_string()))?;
        let file: Value = serde_json::from_slice(&bytes).map_err(|e| unusable(e.to_string()))?;
        let is_known = matches!(text(&file, "type")?, "service_account" | "authorized_user");
        Ok((!is_known).then(|| Self {
            file,
            transport: Transport::new(None),
            renewed: Renewed::new(),
        }))
    }

    async fn fetch(&self) -> Attempt<Fetched<GcpCredential>> {
        let source = self.file.get("source_credentials").unwrap_or(&self.file);
        let (mut bearer, mut lifetime) = self.token_of(source).await?;
        if let Some(url) = self.file["service_account_impersonation_url"].as_str() {
            let delegates = self.file.get("delegates").cloned().unwrap_or(json!([]));
            let seconds = format!("{}s", LIFETIME.as_secs());
            let wish = json!({"scope": [SCOPE], "lifetime": seconds, "delegates": delegates});
            let request = self.client()?.post(url).bearer_auth(bearer);
            let request = request.header("content-type", "application/json");
            let reply = parsed(&self.send(request.body(wish.to_string())).await?)?;
            (bearer, lifetime) = (text(&reply, "accessToken")?.into(), LIFETIME);
        }
        let expiry = SystemTime::now() + lifetime.min(LIFETIME);
        Ok((Arc::new(GcpCredential { bearer }), Some(expiry)))
    }

    /// With how long it lasts.
    async fn token_of(&self, source: &Value) -> Attempt<(String, Duration)> {
        match text(source, "type")? {
            "external_account" => {
                let subject = self.subject_token(&source["credential_source"]).await?;
                let project = source.get("workforce_pool_user_project");
                let options = project.map(|project| json!({"userProject": project}).to_string());
                let mut form = vec![
                    (
                        "grant_type",
                        "urn:ietf:params:oauth:grant-type:token-exchange",
                    ),
                    (
                        "requested_token_type",
                        "urn:ietf:params:oauth:token-type:access_token",
                    ),
                    ("scope", SCOPE),
                    ("audience", text(source, "audience")?),
                    ("subject_token_type", text(source, "subject_token_type")?),
                    ("subject_token", subject.trim()),
                ];
                form.extend(options.as_deref().map(|options| ("options", options)));
                self.trade(text(source, "token_url")?, &form).await
            }
            "authorized_user" | "external_account_authorized_user" => {
                let mut form = vec![("grant_type", "refresh_token")];
                for name in ["client_id", "client_secret", "refresh_token"] {
                    form.push((name, text(source, name)?));
                }
                let url = text(source, "token_url").or(text(source, "token_uri"));
                self.trade(url.unwrap_or(USERS_TOKEN_URL), &form).await
            }
            // Its key signs a token on the spot, which is good for one exchange.
            "service_account" => {
                let signer = GoogleCloudStorageBuilder::new()
                    .with_bucket_name("unused")
                    .with_service_account_key(source.to_string())
                    .with_http_connector(self.transport.clone());
                let signer = signer.build().map_err(bucket::fault)?;
                let token = signer.credentials().get_credential().await;
                Ok((token.map_err(bucket::fault)?.bearer.clone(), Duration::ZERO))
            }
            kind => Err(refused(format!("those of the type {kind:?} are not supported")).into()),
        }
    }

    /// What the other identity provider has issued.
    async fn subject_token(&self, source: &Value) -> Attempt<String> {
        let bytes = match (source["file"].as_str(), source["url"].as_str()) {
            (Some(path), _) => {
                std::fs::read(path).map_err(|error| refused(format!("{}: {error}", shown(path))))?
            }
            (None, Some(url)) if source.get("environment_id").is_none() => {
                let mut request = self.client()?.get(url);
                for (name, value) in source["headers"].as_object().into_iter().flatten() {
                    request = request.header(name, value.as_str().unwrap_or_default());
                }
                self.send(request).await?
            }
            _ => Err(refused(
                "an external_account's credential_source must be a file or a url: AWS, an \
                 executable and a certificate are not supported",
            ))?,
        };
        Ok(
            match source["format"]["subject_token_field_name"].as_str() {
                Some(field) => text(&parsed(&bytes)?, field)?.into(),
                None => String::from_utf8_lossy(&bytes).into(),
            },
        )
    }

    async fn trade(&self, url: &str, form: &[(&str, &str)]) -> Attempt<(String, Duration)> {
        // A form is encoded as a query is.
        let encoded = reqwest::Url::parse_with_params("form:", form).map_err(invalid)?;
        let request = self.client()?.post(url);
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        let body = encoded.query().unwrap_or_default().to_owned();
        let reply = parsed(&self.send(request.body(body)).await?)?;
        let lifetime = reply["expires_in"]
            .as_u64()
            .map_or(LIFETIME, Duration::from_secs);
        Ok((text(&reply, "access_token")?.into(), lifetime))
    }

    fn client(&self) -> Result<reqwest::Client> {
        self.transport.client(false)
    }

    async fn send(&self, request: RequestBuilder) -> Attempt<Vec<u8>> {
        let reply = request.timeout(TIMEOUT).send().await.map_err(broken)?;
        match reply.status().is_success() {
            true => Ok(whole_body(reply, MAX_REPLY).await?.into()),
            false => Err(refusal(reply).await),
        }
    }
}

fn parsed(bytes: &[u8]) -> Result<Value> {
    serde_json::from_slice(bytes).map_err(Error::failed)
}

fn text<'a>(object: &'a Value, name: &str) -> Result<&'a str> {
    let missing = || refused(format!("Google's credentials lack {name:?}"));
    object[name].as_str().ok_or_else(missing)
}

#[async_trait]
impl CredentialProvider for GoogleTokens {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        self.renewed.get(self.fetch()).await.map_err(|fault| {
            // A token server's 404 must not pass for a missing object.
            let message = format!("cannot get Google's credentials: {fault}");
            carried(match fault.remedy {
                Remedy::Waiting => Fault::passing(message),
                _ => refused(message).into(),
            })
        })
    }
}

impl std::fmt::Debug for GoogleTokens {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.renewed.fmt(formatter)
    }
}
