//! Where a bucket of S3 is.

use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_storage::{RemoteOptions, Url};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};

use super::aws_credentials::AwsCredentials;
use super::aws_profiles::Profiles;
use super::building::{bucket_of, built, endpoint, no_retries, word};
use super::renewal::Renewed;
use crate::backend::Remedy;
use crate::bucket::Bucket;
use crate::keys::{invalid, variable};
use crate::transport::Transport;

const DEFAULT_REGION: &str = "us-east-1";
/// By the start of a region's name.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
];

pub fn bucket(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    let name = bucket_of(url)?.to_owned();
    let profiles = Profiles::load(options.profile.as_deref())?;
    let region = (options.region.clone())
        .or(variable("AWS_REGION"))
        .or(profiles.setting("AWS_DEFAULT_REGION", "region"))
        .unwrap_or(DEFAULT_REGION.into());
    let addressing = Addressing::of(options, &profiles)?;
    let transport = Transport::new(profiles.get("ca_bundle"));
    let credentials = Arc::new(AwsCredentials {
        profile: options.profile.clone(),
        region: region.clone(),
        transport: transport.clone(),
        renewed: Renewed::new(),
    });
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(&name)
        .with_credentials(Arc::clone(&credentials) as _)
        .with_config(AmazonS3ConfigKey::DisableBulkDelete, "true")
        // This makes `object_store` take the endpoint as the bucket's whole address.
        .with_virtual_hosted_style_request(true)
        .with_http_connector(transport)
        .with_retry(no_retries());
    if options.no_sign_request {
        builder = builder.with_skip_signature(true);
    }
    let in_region = move |region: &str| {
        let address = addressing.address(&name, word("region", region)?);
        let builder = builder.clone().with_region(region);
        built(
            builder
                .with_config(AmazonS3ConfigKey::S3Endpoint, address)
                .build(),
        )
    };
    let store = in_region(&region)?;
    let mend = move |remedy: &Remedy| {
        match remedy {
            Remedy::Region(region) => return in_region(region).ok(),
            Remedy::NewCredentials => credentials.renewed.forget(),
            Remedy::None | Remedy::Waiting => {}
        }
        None
    };
    Ok(Bucket::new(store, Box::new(mend)))
}

#[derive(Default)]
struct Addressing {
    /// Without one, the bucket is at AWS.
    endpoint: Option<String>,
    /// Whether the bucket goes into the host's name, and not into the path. `None` is `auto`.
    is_virtual: Option<bool>,
    is_fips: bool,
    is_dual_stack: bool,
    is_accelerated: bool,
}

impl Addressing {
    fn of(options: &RemoteOptions, profiles: &Profiles) -> Result<Self> {
        let is_true = |value: Option<&str>| value.is_some_and(|on| on.eq_ignore_ascii_case("true"));
        let is_on = |key: &str| {
            is_true(
                profiles
                    .setting(&format!("AWS_{}", key.to_uppercase()), key)
                    .as_deref(),
            )
        };
        let configured = variable("AWS_ENDPOINT_URL_S3")
            .or(variable("AWS_ENDPOINT_URL"))
            .or(profiles.of_services("s3.endpoint_url")?.map(String::from))
            .or(profiles.get("endpoint_url").map(String::from))
            .or(variable("AWS_ENDPOINT"))
            .filter(|_| !is_on("ignore_configured_endpoint_urls"));
        let given = options.endpoint_url.clone().or(configured);
        Ok(Self {
            endpoint: given.as_deref().map(endpoint).transpose()?,
            is_virtual: match profiles.get("s3.addressing_style").unwrap_or("auto") {
                "auto" => None,
                "virtual" => Some(true),
                "path" => Some(false),
                _ => return Err(invalid("addressing_style is auto, virtual or path")),
            },
            is_fips: is_on("use_fips_endpoint"),
            is_dual_stack: is_on("use_dualstack_endpoint")
                || is_true(profiles.get("s3.use_dualstack_endpoint")),
            is_accelerated: is_true(profiles.get("s3.use_accelerate_endpoint")),
        })
    }

    /// The URL that a bucket's keys are appended to.
    fn address(&self, bucket: &str, region: &str) -> String {
        let server = (self.endpoint.clone()).unwrap_or_else(|| self.server_of_aws(region));
        let (scheme, host) = server.split_once("://").unwrap_or_default();
        // No certificate covers a name with more dots.
        let is_in_label = |c: char| {
            c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.' && scheme == "http"
        };
        let is_label = bucket.chars().all(is_in_label)
            && (3..64).contains(&bucket.len())
            && bucket.trim_matches(['-', '.']) == bucket;
        let has_name = reqwest::Url::parse(&server).is_ok_and(|url| url.domain().is_some());
        match is_label && has_name && self.is_virtual.unwrap_or(self.endpoint.is_none()) {
            true => format!("{scheme}://{bucket}.{host}"),
            false => format!("{server}/{bucket}"),
        }
    }

    fn server_of_aws(&self, region: &str) -> String {
        let domain = DOMAINS.iter().find(|(start, _)| region.starts_with(start));
        let domain = domain.map_or("amazonaws.com", |(_, domain)| domain);
        let stack = if self.is_dual_stack { ".dualstack" } else { "" };
        match (self.is_fips, self.is_accelerated) {
            (true, _) => format!("https://s3-fips{stack}.{region}.{domain}"),
            (false, true) => format!("https://s3-accelerate{stack}.{domain}"),
            (false, false) => format!("https://s3{stack}.{region}.{domain}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(bucket: &str, region: &str, change: fn(&mut Addressing)) -> String {
        let mut addressing = Addressing::default();
        change(&mut addressing);
        addressing.address(bucket, region)
    }

    #[test]
    fn hosts_are_those_of_the_aws_command_line() {
        let cases = [
            (
                address("logs", "eu-west-1", |_| ()),
                "logs.s3.eu-west-1.amazonaws.com",
            ),
            (
                address("a.b", "eu-west-1", |_| ()),
                "s3.eu-west-1.amazonaws.com/a.b",
            ),
            (
                address("Old_Name", "us-east-1", |_| ()),
                "s3.us-east-1.amazonaws.com/Old_Name",
            ),
            (
                address("logs", "cn-north-1", |_| ()),
                "logs.s3.cn-north-1.amazonaws.com.cn",
            ),
            (
                address("logs", "us-gov-west-1", |a| a.is_fips = true),
                "logs.s3-fips.us-gov-west-1.amazonaws.com",
            ),
            (
                address("logs", "us-east-2", |a| {
                    (a.is_fips, a.is_dual_stack) = (true, true)
                }),
                "logs.s3-fips.dualstack.us-east-2.amazonaws.com",
            ),
            (
                address("logs", "us-east-2", |a| a.is_accelerated = true),
                "logs.s3-accelerate.amazonaws.com",
            ),
            (
                address("logs", "us-east-2", |a| a.is_virtual = Some(false)),
                "s3.us-east-2.amazonaws.com/logs",
            ),
        ];
        for (built, expected) in cases {
            assert_eq!(built, format!("https://{expected}"));
        }
    }

    #[test]
    fn an_endpoint_takes_the_bucket_in_its_path_unless_told_otherwise() {
        let at = |endpoint: &str, is_virtual| {
            let addressing = Addressing {
                endpoint: Some(endpoint.into()),
                is_virtual,
                ..Addressing::default()
            };
            addressing.address("logs", DEFAULT_REGION)
        };
        assert_eq!(at("https://s3.example", None), "https://s3.example/logs");
        assert_eq!(
            at("https://s3.example:9", Some(true)),
            "https://logs.s3.example:9"
        );
        assert_eq!(
            at("http://127.0.0.1:9", Some(true)),
            "http://127.0.0.1:9/logs"
        );
    }
}
