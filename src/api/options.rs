use std::ffi::OsString;
use std::io;
use std::num::NonZeroU64;

use lzofs_core::client::Settings;
use lzofs_core::split::{Quote, SplitRules};
use lzofs_format::cuts::SplitSize;
use lzofs_storage::{Location, RemoteOptions};

/// How [`Archive::open_with`](super::Archive::open_with) reaches and reads a file. Each field is
/// the command's option of that name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ArchiveOptions {
    /// Ends a truncated file cleanly after its last whole block, as Hadoop does.
    pub allow_truncated: bool,
    /// Takes a file that ends exactly after a whole block, with no end marker, for complete.
    pub allow_unterminated: bool,
    /// Does not check the file against Hadoop's `.crc` file.
    pub ignore_crc: bool,
    /// A folder or URL that keeps block maps between processes. By default none are kept.
    pub index_dir: Option<OsString>,
    /// A server that speaks S3's protocol, in place of AWS.
    pub endpoint_url: Option<String>,
    /// The AWS profile to take credentials and a region from.
    pub profile: Option<String>,
    /// The AWS region.
    pub region: Option<String>,
    /// Sends no credentials, as for a public bucket.
    pub no_sign_request: bool,
}

impl ArchiveOptions {
    pub(super) fn settings(&self) -> io::Result<Settings> {
        let index_dir = self.index_dir.as_deref();
        Ok(Settings {
            index_dir: (index_dir.map(|dir| Location::parse(dir)?.absolute())).transpose()?,
            allow_truncated: self.allow_truncated,
            allow_unterminated: self.allow_unterminated,
            ignore_crc: self.ignore_crc,
            remote: RemoteOptions {
                endpoint_url: self.endpoint_url.clone(),
                profile: self.profile.clone(),
                region: self.region.clone(),
                no_sign_request: self.no_sign_request,
                ..RemoteOptions::default()
            },
            connect: crate::CONNECT,
            ..Settings::default()
        })
    }
}

/// Where [`Archive::splits`](super::Archive::splits) cuts. Each field is the command's option of
/// that name, with its default.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SplitOptions {
    /// Compressed bytes per split, as in Hadoop.
    pub split_size: u64,
    /// At most this many splits, in place of `split_size`.
    pub parts: Option<u64>,
    /// What ends a record. `None` cuts at blocks.
    pub record_delimiter: Option<u8>,
    /// How many records from the top of the file each later split repeats.
    pub header_lines: u64,
    /// Never cuts inside a CSV field that this character quotes, at the cost of a pass over the file.
    /// With `None`, a `.csv` or `.tsv` file gets a look at the double quotes near each cut.
    pub quote: Option<u8>,
    /// Cuts those files as plain lines too, as `--quote none` does. It excludes `quote`.
    pub ignore_quotes: bool,
    /// The one character after which a quote opens a field. `None` is any of `,`, `;`, `|` and tab.
    pub field_separator: Option<u8>,
    /// The character after which a quote or a delimiter is plain text.
    pub escape: Option<u8>,
}

impl Default for SplitOptions {
    fn default() -> Self {
        Self {
            split_size: 128 << 20,
            parts: None,
            record_delimiter: Some(b'\n'),
            header_lines: 0,
            quote: None,
            ignore_quotes: false,
            field_separator: None,
            escape: None,
        }
    }
}

impl SplitOptions {
    pub(super) fn rules(&self) -> Result<SplitRules, String> {
        let size = match self.parts {
            Some(parts) => SplitSize::AtMostParts(NonZeroU64::new(parts).ok_or("0 parts")?),
            None => SplitSize::Bytes(NonZeroU64::new(self.split_size).ok_or("a split size of 0")?),
        };
        let rules = SplitRules {
            size,
            delimiter: self.record_delimiter,
            header_lines: self.header_lines,
            quote: match (self.quote, self.ignore_quotes) {
                (None, false) => Quote::default(),
                (None, true) => Quote::Ignored,
                (Some(quote), false) => Quote::Followed(quote),
                (Some(_), true) => return Err("quote and ignore_quotes exclude each other".into()),
            },
            field_separator: self.field_separator,
            escape: self.escape,
            escapes_only_in_quotes: false,
        };
        rules.checked()
    }
}
