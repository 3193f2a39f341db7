//! The storages that speak HTTP.

mod aws;
mod bucket;
mod clouds;
mod transport;
mod web;
mod xml;

use std::sync::Arc;

use super::backend::Backend;
use crate::error::Result;
use crate::storage::{RemoteOptions, Scheme, Url};

pub async fn connect(url: &Url, options: &RemoteOptions) -> Result<Arc<dyn Backend>> {
    Ok(match url.scheme {
        Scheme::Web => Arc::new(web::Web::new(url)?),
        Scheme::Google => Arc::new(clouds::google(url, options)?),
        Scheme::Azure => Arc::new(clouds::azure(url, options)?),
        _ => Arc::new(clouds::s3(url, options).await?),
    })
}
