//! Options that several commands take.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use globset::GlobMatcher;
use lzofs_command::Threads;
use lzofs_core::client::{Client, Settings};
use lzofs_core::options::{self, Delimiter};
use lzofs_core::split::{Escape, Quote, SplitPolicy, SplitRules};
use lzofs_format::cuts::SplitSize;
use lzofs_storage::{Location, RemoteOptions};
use lzofs_table::Selection;

use super::failure::Failure;
use super::location::LocationParser;
use super::warnings;

#[derive(clap::Args)]
pub struct SelectOptions {
    /// Leave out matching files and folders, such as '*.bak' or 'dt=2019-*'; may be repeated
    #[arg(long = "exclude", value_name = "GLOB", value_parser = options::glob)]
    excludes: Vec<GlobMatcher>,

    /// Read only matching files, and those in matching folders, such as 'dt=2019-*'; may be repeated
    #[arg(long = "include", value_name = "GLOB", value_parser = options::glob)]
    includes: Vec<GlobMatcher>,
}

impl SelectOptions {
    pub fn selection(&self) -> Selection {
        Selection {
            excludes: self.excludes.clone(),
            includes: self.includes.clone(),
        }
    }

    pub fn is_everything(&self) -> bool {
        self.includes.is_empty() && self.excludes.is_empty()
    }
}

/// What every command takes that reads LZO files.
#[derive(clap::Args)]
pub struct ReadOptions {
    /// Where to keep block maps: a folder, a URL, or none [default: ~/.cache/lzofs]
    #[arg(long, value_name = "DIR", value_parser = LocationParser)]
    index_dir: Option<Location>,

    /// The most that a local --index-dir may hold; 10 TB of files need about 1.9 GB
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = options::size)]
    index_dir_size: u64,

    /// Take a file that ends exactly after a whole block, with no end marker, for complete, as Flink's are
    #[arg(long)]
    allow_unterminated: bool,

    /// Do not check files against Hadoop's .crc files
    #[arg(long)]
    ignore_crc: bool,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    storage: StorageOptions,
}

impl ReadOptions {
    pub fn settings(&self, allow_truncated: bool) -> Result<Settings, Failure> {
        Ok(Settings {
            index_dir: Settings::index_dir(self.index_dir.as_ref())
                .map_err(Failure::about("--index-dir".as_ref()))?,
            index_dir_size: self.index_dir_size,
            allow_truncated,
            allow_unterminated: self.allow_unterminated,
            ignore_crc: self.ignore_crc,
            remote: self.storage.remote(),
            connect: crate::CONNECT,
            ..Settings::for_threads(self.threads.count())
        })
    }

    /// For a command, whose user also gets the client's warnings.
    pub fn client(&self, settings: Settings) -> Arc<Client> {
        warnings::show(self.index_dir.is_some());
        Client::new(settings)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Remote storage")]
pub struct StorageOptions {
    /// The AWS profile to take credentials and a region from
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,

    /// The AWS region
    #[arg(long, value_name = "NAME")]
    region: Option<String>,

    /// A server that speaks S3's protocol, in place of AWS
    #[arg(long, value_name = "URL")]
    endpoint_url: Option<String>,

    /// Send no credentials, as for a public bucket
    #[arg(long)]
    no_sign_request: bool,

    /// The most requests in flight
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = options::count)]
    connections: usize,

    /// How long listings and attributes are kept; 0s asks every time
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    metadata_ttl: Duration,
}

impl StorageOptions {
    pub fn remote(&self) -> RemoteOptions {
        RemoteOptions {
            profile: self.profile.clone(),
            region: self.region.clone(),
            endpoint_url: self.endpoint_url.clone(),
            no_sign_request: self.no_sign_request,
            connections: self.connections,
            metadata_ttl: self.metadata_ttl,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Split options")]
pub struct SplitOptions {
    /// Compressed bytes per split, as in Hadoop
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = options::positive_size)]
    split_size: NonZeroU64,

    /// At most N parts per file, instead of --split-size
    #[arg(long, value_name = "N", conflicts_with = "split_size")]
    pub parts: Option<NonZeroU64>,

    /// What ends a record: lf, cr, nul, 0xNN, or none to cut at blocks
    #[arg(long, value_name = "BYTE", default_value = "lf", value_parser = options::delimiter)]
    record_delimiter: Delimiter,

    /// Repeat the first N records at the top of each later part
    #[arg(long, value_name = "N", default_value_t = 0)]
    header_lines: u64,

    /// Follow quotes through the file: double, single, or the character. By default, .csv and .tsv
    /// files get a look at the double quotes near each cut; none cuts them as plain lines
    #[arg(long, value_name = "CHAR", value_parser = options::quote)]
    quote: Option<Quote>,

    /// The one character after which a quote opens a field: itself, tab or 0xNN
    #[arg(long, value_name = "CHAR", value_parser = options::character)]
    field_separator: Option<u8>,

    /// The character after which a quote or a delimiter is plain text: itself, backslash or 0xNN.
    /// quoted-backslash counts only inside quotes, as Spark writes CSV
    #[arg(long, value_name = "CHAR", value_parser = options::escape)]
    escape: Option<Escape>,

    /// Limit the four options above to matching files, such as '*.csv.lzo'
    #[arg(long, value_name = "GLOB", value_parser = options::glob)]
    csv_glob: Option<GlobMatcher>,
}

impl SplitOptions {
    pub fn policy(&self) -> Result<SplitPolicy, Failure> {
        let escape = self.escape.unwrap_or_default();
        let rules = SplitRules {
            size: self
                .parts
                .map_or(SplitSize::Bytes(self.split_size), SplitSize::AtMostParts),
            delimiter: self.record_delimiter.0,
            header_lines: self.header_lines,
            quote: self.quote.unwrap_or_default(),
            field_separator: self.field_separator,
            escape: escape.byte,
            escapes_only_in_quotes: escape.is_only_in_quotes,
        };
        Ok(SplitPolicy {
            rules: rules.checked().map_err(Failure::usage)?,
            csv_glob: self.csv_glob.clone(),
        })
    }
}
