use std::ffi::OsString;
use std::path::{Path, PathBuf};

use lzofs_core::client::Settings;
use lzofs_core::options;
use lzofs_fuse::mount::{self, background};
use lzofs_fuse::vfs::Config;
use lzofs_storage::{Location, Scheme, shown};
use lzofs_table::Views;

use super::failure::Failure;
use super::location::LocationParser;
use super::options::{ReadOptions, SelectOptions, SplitOptions};
use super::{fstab, logging};

/// Show a tree of .lzo files with their content, parts and indexes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs mount /data /mnt/lzo
  lzofs mount --table s3://logs/warehouse/phones /mnt/phones
  lzofs mount disk.img.lzo /mnt/disk
  lzofs mount /data /mnt/lzo --views splits --parts 8 --header-lines 1
  lzofs mount /data /mnt/lzo -o allow_other,views=lzo+index")]
pub struct Args {
    /// The folder that holds the .lzo files, or one such file; a path or a URL
    #[arg(value_parser = LocationParser)]
    source: Location,

    /// Where to show it; created if missing
    mountpoint: PathBuf,

    /// Which views to show of each .lzo file
    #[arg(long, value_name = "LIST", default_value = "lzo,index,plain,splits", value_parser = Views::parse)]
    views: Views,

    /// Show one decoded file for each data file of a Hive or Spark folder, and nothing else
    #[arg(long, conflicts_with = "views")]
    table: bool,

    #[command(flatten)]
    selection: SelectOptions,

    /// Stay in the foreground, and log to standard error
    #[arg(short, long)]
    foreground: bool,

    /// Let other users in, as far as the source's modes and ACLs allow
    #[arg(long)]
    allow_other: bool,

    /// End a truncated file cleanly after its last whole block, as Hadoop does
    #[arg(long)]
    allow_truncated: bool,

    /// Also write a real .lzo.index beside each file that gets indexed
    #[arg(long)]
    write_index: bool,

    /// Memory for decoded blocks
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = options::size)]
    cache_size: u64,

    /// Append the log to FILE [default: syslog, or else ~/.local/state/lzofs/mount.log; standard
    /// error with --foreground]
    #[arg(long, value_name = "FILE")]
    log_file: Option<PathBuf>,

    #[command(flatten)]
    kernel: fstab::KernelFlags,

    /// Any of these options in fstab form, as in allow_other,views=lzo+index
    #[arg(short = 'o', value_name = "OPTIONS")]
    pub fstab_options: Vec<OsString>,

    #[command(flatten)]
    reading: ReadOptions,

    #[command(flatten)]
    splits: SplitOptions,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let failed =
        |error| Failure::Failed(format!("cannot mount {}: {error}", shown(&args.mountpoint)));
    let opens_a_bucket = args.allow_other
        && matches!(&args.source, Location::Url(url) if !matches!(url.scheme, Scheme::Hdfs | Scheme::Web));
    let config = Config {
        root: args.source,
        mountpoint: args.mountpoint.clone(),
        views: if args.table { Views::PLAIN } else { args.views },
        is_table: args.table,
        selection: args.selection.selection(),
        splits: args.splits.policy()?,
        allow_other: args.allow_other,
        write_index: args.write_index,
        client: Settings {
            expects_reads: true,
            cache_size: args.cache_size.try_into().unwrap_or(usize::MAX),
            ..args.reading.settings(args.allow_truncated)?
        },
    };
    if !args.foreground && !background::is_daemon() {
        let is_mounted = background::start_daemon().map_err(failed)?;
        if is_mounted && args.log_file.is_none() {
            logging::warn_if_daemons_log_is_lost();
        }
        return is_mounted.then_some(()).ok_or(Failure::Reported);
    }
    let log_file = args.log_file.as_deref();
    logging::start(log_file, !args.foreground)
        .map_err(Failure::about(log_file.unwrap_or(Path::new("the log"))))?;
    if opens_a_bucket {
        tracing::warn!(
            "{}: under --allow-other, every local user reads these objects with this mount's credentials",
            shown(&config.root.name())
        );
    }
    let outcome = mount::serve(config, &args.kernel.into());
    // Standard error may be gone by now.
    if let Err(error) = &outcome
        && (log_file.is_some() || !args.foreground)
    {
        tracing::error!("{}: {error}", shown(&args.mountpoint));
    }
    outcome.map_err(failed)
}
