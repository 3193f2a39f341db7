//! The Python package's keywords, which come here as flags so that they mean what the command's do.

use std::ffi::OsString;

use clap::Parser;
use globset::GlobMatcher;
use lzofs_core::client::Settings;
use lzofs_core::split::SplitPolicy;
use lzofs_core::tree::{Tree, Views};

use super::failure::Failure;
use super::options::{Excludes, ReadOptions, SplitOptions};
use super::values;

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[arg(long, value_parser = values::views)]
    views: Option<Views>,
    #[arg(long, conflicts_with = "views")]
    table: bool,
    #[arg(long)]
    allow_truncated: bool,
    #[arg(long)]
    scan: bool,
    #[arg(long, value_parser = values::size)]
    cache_size: Option<u64>,
    #[command(flatten)]
    excludes: Excludes,
    #[command(flatten)]
    reading: ReadOptions,
    #[command(flatten)]
    splits: SplitOptions,
}

pub struct Keywords {
    pub settings: Settings,
    pub splits: SplitPolicy,
    pub must_scan: bool,
    /// `None` shows a table.
    views: Option<Views>,
    excludes: Vec<GlobMatcher>,
}

impl Keywords {
    pub fn parse(flags: &[OsString]) -> Result<Self, String> {
        Self::try_parse(flags).map_err(|failure| match failure {
            Failure::Usage(error) => error.to_string().trim_start_matches("error: ").to_owned(),
            Failure::Failed(message) => message,
            Failure::Reported | Failure::ClosedPipe => String::new(),
        })
    }

    fn try_parse(flags: &[OsString]) -> Result<Self, Failure> {
        let flags = Flags::try_parse_from(flags)?;
        let mut settings = flags.reading.settings(flags.allow_truncated)?;
        if let Some(size) = flags.cache_size {
            settings.cache_size = size.try_into().unwrap_or(usize::MAX);
        }
        Ok(Self {
            settings,
            splits: flags.splits.policy()?,
            must_scan: flags.scan,
            views: flags.views,
            excludes: flags.excludes.globs,
        })
    }

    /// `only` is the source's name, if it is one file.
    pub fn tree(&self, only: Option<OsString>) -> Tree {
        Tree {
            views: self.views.unwrap_or(Views::PLAIN),
            is_table: self.views.is_none(),
            excludes: self.excludes.clone(),
            only,
            ..Tree::default()
        }
    }
}
