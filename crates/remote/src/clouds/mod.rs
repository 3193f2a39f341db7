//! Each cloud's settings and credentials, taken from where its own command line takes them.

mod aws_credentials;
mod aws_profiles;
mod azure;
mod building;
mod google;
mod google_tokens;
mod renewal;
mod s3;

use lzofs_format::error::Result;
use lzofs_storage::{RemoteOptions, Scheme, Url};

use crate::bucket::Bucket;

pub fn bucket(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    match url.scheme {
        Scheme::Google => google::bucket(url, options),
        Scheme::Azure => azure::bucket(url, options),
        _ => s3::bucket(url, options),
    }
}
