//! Google Cloud Storage's settings.

use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_storage::{RemoteOptions, Url};
use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};

use super::building::{bucket_of, built, endpoint, no_retries};
use super::google_tokens::GoogleTokens;
use crate::bucket::Bucket;
use crate::keys::variable;
use crate::transport::Transport;

pub fn bucket(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    let emulator = variable("STORAGE_EMULATOR_HOST");
    let mut builder = GoogleCloudStorageBuilder::from_env();
    let keys = [
        GoogleConfigKey::ServiceAccount,
        GoogleConfigKey::ServiceAccountKey,
    ];
    if options.no_sign_request || emulator.is_some() {
        // With no credentials of its own, the builder would read the user's, and might fail.
        let bearer = String::new();
        let none = StaticCredentialProvider::new(GcpCredential { bearer });
        builder = GoogleCloudStorageBuilder::new().with_skip_signature(true);
        builder = builder.with_credentials(Arc::new(none));
    } else if keys
        .iter()
        .all(|key| builder.get_config_value(key).is_none())
        && let Some(tokens) = GoogleTokens::of_application()?
    {
        builder = builder.with_credentials(Arc::new(tokens));
    }
    if let Some(url) = options.endpoint_url.as_ref().or(emulator.as_ref()) {
        builder = builder.with_base_url(&endpoint(url)?);
    }
    let builder = builder
        .with_bucket_name(bucket_of(url)?)
        .with_http_connector(Transport::new(None))
        .with_retry(no_retries());
    Ok(Bucket::plain(built(builder.build())?))
}
