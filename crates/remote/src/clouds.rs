//! Each cloud's settings.

use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_storage::{RemoteOptions, Scheme, Url};
use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;

use crate::aws::{Aws, variable};
use crate::backend::Remedy;
use crate::bucket::{Bucket, Store};
use crate::keys::invalid;
use crate::transport::{Transport, root_cause};

fn no_retries() -> RetryConfig {
    RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    }
}

/// `object_store` panics on what cannot be part of a URL.
fn word<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._$".contains(c);
    match text.chars().all(is_plain) && text.contains(char::is_alphanumeric) && text.len() < 256 {
        true => Ok(text),
        false => Err(invalid(format!("that is not the name of a {what}"))),
    }
}

fn bucket_of(url: &Url) -> Result<&str> {
    match url.authority_and_key().0 {
        name if name.contains([':', '@']) => Err(invalid(
            "a bucket's URL takes no credentials or port: use the variables, or --endpoint-url",
        )),
        name => word("bucket", name),
    }
}

fn endpoint(text: &str) -> Result<String> {
    let is_plain = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.username() == ""
    };
    match reqwest::Url::parse(text).ok().filter(is_plain) {
        Some(url) => Ok(url.as_str().trim_end_matches('/').into()),
        None => Err(invalid(
            "an endpoint is written https://HOST or http://HOST",
        )),
    }
}

fn built(store: object_store::Result<impl Store>) -> Result<Arc<dyn Store>> {
    match store {
        Ok(store) => Ok(Arc::new(store)),
        Err(error) => Err(invalid(root_cause(&error))),
    }
}

pub async fn bucket(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    match url.scheme {
        Scheme::Google => google(url, options),
        Scheme::Azure => azure(url, options),
        _ => s3(url, options).await,
    }
}

async fn s3(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    let aws = Arc::new(Aws::load(options).await?);
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket_of(url)?)
        .with_credentials(Arc::clone(&aws) as _)
        .with_config(AmazonS3ConfigKey::DisableBulkDelete, "true")
        .with_http_connector(Transport)
        .with_retry(no_retries());
    if options.no_sign_request {
        builder = builder.with_skip_signature(true);
    }
    if let Some(url) = &aws.endpoint {
        builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint(url)?);
    }
    let in_region =
        move |region: &str| built(builder.clone().with_region(word("region", region)?).build());
    let store = in_region(&aws.region)?;
    let mend = move |remedy: &Remedy| {
        match remedy {
            Remedy::Region(region) => return in_region(region).ok(),
            Remedy::NewCredentials => aws.forget_credentials(),
            Remedy::None | Remedy::Waiting => {}
        }
        None
    };
    Ok(Bucket::new(store, Box::new(mend)))
}

fn google(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    let mut builder = GoogleCloudStorageBuilder::from_env()
        .with_bucket_name(bucket_of(url)?)
        .with_http_connector(Transport)
        .with_retry(no_retries());
    let emulator = variable("STORAGE_EMULATOR_HOST");
    if options.no_sign_request || emulator.is_some() {
        builder = builder.with_skip_signature(true);
    }
    if let Some(url) = options.endpoint_url.as_ref().or(emulator.as_ref()) {
        builder = builder.with_base_url(&endpoint(url)?);
    }
    Ok(Bucket::new(built(builder.build())?, Box::new(|_| None)))
}

fn azure(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    let mut builder = MicrosoftAzureBuilder::from_env()
        .with_http_connector(Transport)
        .with_retry(no_retries());
    // `object_store` knows other names for what Azure's own command line reads.
    let connection = variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    let setting = |field: &str, name: &str| {
        let mut fields = connection
            .split(';')
            .filter_map(|pair| pair.split_once('='));
        let value = fields.find(|pair| pair.0 == field);
        value.map(|pair| pair.1.to_owned()).or(variable(name))
    };
    if let Some(account) = setting("AccountName", "AZURE_STORAGE_ACCOUNT") {
        builder = builder.with_account(word("storage account", &account)?);
    }
    if let Some(key) = setting("AccountKey", "AZURE_STORAGE_KEY") {
        builder = builder.with_access_key(key);
    }
    if let Some(token) = setting("SharedAccessSignature", "AZURE_STORAGE_SAS_TOKEN") {
        builder = builder.with_config(AzureConfigKey::SasKey, token);
    }
    let configured = setting("BlobEndpoint", "AZURE_STORAGE_SERVICE_ENDPOINT");
    if let Some(url) = options.endpoint_url.as_ref().or(configured.as_ref()) {
        builder = builder.with_endpoint(endpoint(url)?);
    }
    if options.no_sign_request {
        builder = builder.with_skip_signature(true);
    }
    let authority = url.authority_and_key().0;
    for name in authority.splitn(2, '@') {
        word("container or its account", name)?;
    }
    let store = built(builder.with_url(format!("az://{authority}")).build())?;
    Ok(Bucket::new(store, Box::new(|_| None)))
}
