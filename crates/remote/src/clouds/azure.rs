//! Which of Azure's accounts a URL means, where it is, and its key.

use lzofs_format::error::Result;
use lzofs_storage::{RemoteOptions, Url};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};

use super::building::{built, endpoint, no_retries, word};
use crate::bucket::Bucket;
use crate::keys::{invalid, variable};
use crate::transport::Transport;

const PUBLIC_SUFFIX: &str = "core.windows.net";
/// A token of the machine or of a service principal is good for any account, so a URL alone may
/// send it only to Azure's own clouds.
const SUFFIXES: [&str; 4] = [
    PUBLIC_SUFFIX,
    "core.chinacloudapi.cn",
    "core.usgovcloudapi.net",
    "fabric.microsoft.com",
];

pub fn bucket(url: &Url, options: &RemoteOptions) -> Result<Bucket> {
    let mut builder = MicrosoftAzureBuilder::from_env();
    let mut settings =
        Settings::of(&variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default());
    // `object_store` knows other names for what Azure's own command line reads.
    let or_else = |setting: &mut Option<String>, name: &str, key| {
        *setting = setting
            .take()
            .or(variable(name))
            .or(builder.get_config_value(&key));
    };
    or_else(
        &mut settings.endpoint,
        "AZURE_STORAGE_SERVICE_ENDPOINT",
        AzureConfigKey::Endpoint,
    );
    or_else(
        &mut settings.account,
        "AZURE_STORAGE_ACCOUNT",
        AzureConfigKey::AccountName,
    );
    // A key from the variables would win over the connection string's token.
    if settings.key.is_none() && settings.token.is_none() {
        settings.key = variable("AZURE_STORAGE_KEY");
        settings.token = variable("AZURE_STORAGE_SAS_TOKEN");
    }
    settings.has_secret = settings.key.is_some()
        || settings.token.is_some()
        || builder
            .get_config_value(&AzureConfigKey::AccessKey)
            .is_some();
    if options.no_sign_request {
        (settings.has_secret, builder) = (false, builder.with_skip_signature(true));
    }
    let (container, account, address) = settings.place(url.authority_and_key().0)?;
    builder = builder
        .with_container_name(container)
        .with_account(account)
        .with_endpoint(endpoint(options.endpoint_url.as_ref().unwrap_or(&address))?)
        .with_http_connector(Transport::new(None))
        .with_retry(no_retries());
    if let Some(key) = settings.key {
        builder = builder.with_access_key(key);
    }
    if let Some(token) = settings.token {
        builder = builder.with_config(AzureConfigKey::SasKey, token);
    }
    Ok(Bucket::plain(built(builder.build())?).with_real_folders())
}

struct Settings {
    account: Option<String>,
    endpoint: Option<String>,
    protocol: Option<String>,
    suffix: Option<String>,
    key: Option<String>,
    token: Option<String>,
    /// One that belongs to the account of these settings.
    has_secret: bool,
}

impl Settings {
    fn of(connection_string: &str) -> Self {
        let field = |wanted: &str| {
            let mut fields = (connection_string.split(';')).filter_map(|pair| pair.split_once('='));
            let found = fields.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.trim().to_owned())
        };
        let endpoint = field("BlobEndpoint");
        let (key, token) = (field("AccountKey"), field("SharedAccessSignature"));
        Self {
            account: field("AccountName").or_else(|| account_at(endpoint.as_ref()?)),
            protocol: field("DefaultEndpointsProtocol"),
            suffix: field("EndpointSuffix"),
            has_secret: key.is_some() || token.is_some(),
            endpoint,
            key,
            token,
        }
    }

    /// The container, the account and the account's address, for `CONTAINER` or `CONTAINER@HOST`.
    fn place<'a>(&self, authority: &'a str) -> Result<(&'a str, String, String)> {
        let (container, host) = authority.split_once('@').unwrap_or((authority, ""));
        word("container or its account", container)?;
        let ours = (self.account.clone()).or_else(|| account_at(self.endpoint.as_ref()?));
        let (account, suffix) = match host {
            "" => {
                let why = "no Azure account is named: set AZURE_STORAGE_ACCOUNT, or use \
                    abfss://CONTAINER@ACCOUNT.dfs.core.windows.net";
                let account = ours.clone().ok_or_else(|| invalid(why))?;
                (account, self.suffix.as_deref().unwrap_or(PUBLIC_SUFFIX))
            }
            host => {
                let host = word("container or its account", host)?;
                let parts = host.split_once(".dfs.").or(host.split_once(".blob."));
                let why = "an Azure host is written ACCOUNT.dfs.SUFFIX or ACCOUNT.blob.SUFFIX";
                let (account, suffix) = parts.ok_or_else(|| invalid(why))?;
                (account.to_lowercase(), suffix)
            }
        };
        word("storage account", &account)?;
        if let Some(ours) = ours.filter(|ours| !ours.eq_ignore_ascii_case(&account))
            && (self.has_secret || self.endpoint.is_some())
        {
            return Err(invalid(format!(
                "the URL names the Azure account {account}, but the connection string or the \
                 AZURE_STORAGE variables are for {ours}"
            )));
        }
        if let Some(address) = &self.endpoint {
            return Ok((container, account, address.clone()));
        }
        match &self.suffix {
            Some(ours) if ours != suffix => Err(invalid(format!(
                "the URL is in {suffix}, but the connection string's EndpointSuffix is {ours}"
            ))),
            None if !SUFFIXES.contains(&suffix) => Err(invalid(format!(
                "{suffix} is no cloud of Azure's; a connection string's EndpointSuffix can allow it"
            ))),
            _ => {
                let protocol = self.protocol.as_deref().unwrap_or("https");
                let address = format!("{protocol}://{account}.blob.{suffix}");
                Ok((container, account, address))
            }
        }
    }
}

/// An emulator has the account in its path, and Azure at the start of its host's name.
fn account_at(endpoint: &str) -> Option<String> {
    let url = reqwest::Url::parse(endpoint).ok()?;
    let in_path = url.path_segments()?.find(|name| !name.is_empty());
    Some(
        in_path
            .or(url.domain().and_then(|host| host.split('.').next()))?
            .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(connection_string: &str, authority: &str) -> String {
        let place = Settings::of(connection_string).place(authority);
        place.map_or_else(|error| error.to_string(), |(_, _, address)| address)
    }

    #[test]
    fn a_secret_goes_only_to_its_own_account_and_cloud() {
        let china = "AccountName=a;AccountKey=aw==;EndpointSuffix=core.chinacloudapi.cn";
        for authority in [
            "c",
            "c@a.dfs.core.chinacloudapi.cn",
            "c@a.blob.core.chinacloudapi.cn",
        ] {
            assert_eq!(
                address(china, authority),
                "https://a.blob.core.chinacloudapi.cn"
            );
        }
        assert!(address(china, "c@a.dfs.core.windows.net").contains("EndpointSuffix is"));
        assert!(address(china, "c@b.dfs.core.chinacloudapi.cn").contains("are for a"));
        let shared = "BlobEndpoint=https://a.blob.core.windows.net/;SharedAccessSignature=sig=1";
        assert_eq!(address(shared, "c"), "https://a.blob.core.windows.net/");
        assert!(address(shared, "c@b.dfs.core.windows.net").contains("are for a"));
    }

    #[test]
    fn a_url_alone_reaches_only_azures_clouds() {
        let government = address("", "c@b.dfs.core.usgovcloudapi.net");
        assert_eq!(government, "https://b.blob.core.usgovcloudapi.net");
        assert!(address("", "c@b.dfs.example.org").contains("no cloud of Azure's"));
    }
}
