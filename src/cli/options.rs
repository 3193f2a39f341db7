//! Options that several commands take.

use std::num::NonZeroU64;

use clap::builder::RangedU64ValueParser;
use globset::GlobMatcher;

use super::failure::Failure;
use super::values::{self, Delimiter};
use crate::split::{SplitPolicy, SplitRules, SplitSize};

#[derive(clap::Args)]
pub struct Threads {
    /// Threads that work at once [default: one per core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.threads.unwrap_or_else(crate::sys::cores)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Split options")]
pub struct SplitOptions {
    /// Compressed bytes per split, as in Hadoop
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = values::positive_size)]
    split_size: NonZeroU64,

    /// At most N parts per file, instead of --split-size
    #[arg(long, value_name = "N", conflicts_with = "split_size")]
    parts: Option<NonZeroU64>,

    /// What ends a record: lf, cr, nul, 0xNN, or none to cut at blocks
    #[arg(long, value_name = "BYTE", default_value = "lf", value_parser = values::delimiter)]
    record_delimiter: Delimiter,

    /// Repeat the first N records at the top of each later part
    #[arg(long, value_name = "N", default_value_t = 0)]
    header_lines: u64,

    /// Never cut inside a quoted CSV field: double, single, or the quote character
    #[arg(long, value_name = "CHAR", value_parser = values::quote)]
    quote: Option<u8>,

    /// Limit --header-lines and --quote to matching files, such as '*.csv.lzo'
    #[arg(long, value_name = "GLOB", value_parser = values::glob)]
    csv_glob: Option<GlobMatcher>,
}

impl SplitOptions {
    pub fn policy(&self) -> Result<SplitPolicy, Failure> {
        let rules = SplitRules {
            size: self
                .parts
                .map_or(SplitSize::Bytes(self.split_size), SplitSize::AtMostParts),
            delimiter: self.record_delimiter.0,
            header_lines: self.header_lines,
            quote: self.quote,
        };
        if rules.delimiter.is_none() && (rules.header_lines > 0 || rules.quote.is_some()) {
            return Err(Failure::usage(
                "--header-lines and --quote need records, which --record-delimiter none turns off",
            ));
        }
        if rules.quote.is_some() && rules.quote == rules.delimiter {
            return Err(Failure::usage(
                "--quote and --record-delimiter name the same byte",
            ));
        }
        Ok(SplitPolicy {
            rules,
            csv_glob: self.csv_glob.clone(),
        })
    }
}
