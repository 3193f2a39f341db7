use std::path::PathBuf;

use super::failure::Failure;

/// Remove a mount, also one whose daemon was killed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs unmount /mnt/lzo")]
pub struct Args {
    /// Where the mount is
    mountpoint: PathBuf,

    /// Remove it even if it is busy; files that are open go on working
    #[arg(long)]
    lazy: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    lzofs_fuse::mount::unmount(&args.mountpoint, args.lazy)
        .map_err(Failure::about(&args.mountpoint))
}
