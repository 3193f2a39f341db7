//! What building any cloud's client takes.

use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_storage::Url;
use object_store::RetryConfig;

use crate::backend::Fault;
use crate::bucket::Store;
use crate::keys::invalid;
use crate::refusal::root_cause;

pub fn no_retries() -> RetryConfig {
    RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    }
}

/// `object_store` panics on what cannot be part of a URL.
pub fn word<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._$".contains(c);
    match text.chars().all(is_plain) && text.contains(char::is_alphanumeric) && text.len() < 256 {
        true => Ok(text),
        false => Err(invalid(format!("that is not the name of a {what}"))),
    }
}

pub fn bucket_of(url: &Url) -> Result<&str> {
    match url.authority_and_key().0 {
        name if name.contains([':', '@']) => Err(invalid(
            "a bucket's URL takes no credentials or port: use the variables, or --endpoint-url",
        )),
        name => word("bucket", name),
    }
}

pub fn endpoint(text: &str) -> Result<String> {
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

pub fn built(store: object_store::Result<impl Store>) -> Result<Arc<dyn Store>> {
    match store {
        Ok(store) => Ok(Arc::new(store)),
        Err(error) => Err(invalid(root_cause(&error))),
    }
}

/// Carries a fault of our own through `object_store`.
pub fn carried(fault: Fault) -> object_store::Error {
    object_store::Error::Generic {
        store: "credentials",
        source: fault.into(),
    }
}
