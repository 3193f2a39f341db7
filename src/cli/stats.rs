use std::path::PathBuf;

use lzofs_command::streams::print;

use super::failure::Failure;

/// Show a mount's cache use, decoding, indexing and errors
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs stats /mnt/lzo
  lzofs stats --json /mnt/lzo | jq .cache_hits")]
pub struct Args {
    /// Where the mount is
    mountpoint: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let stats =
        lzofs_fuse::mount::stats(&args.mountpoint).map_err(Failure::about(&args.mountpoint))?;
    if args.json {
        return print(format_args!("{:#}", serde_json::Value::from(stats)));
    }
    let mut lines = stats
        .iter()
        .map(|(name, value)| (name.replace('_', " "), value));
    lines.try_for_each(|(name, value)| print(format_args!("{name:<17} {value}")))
}
