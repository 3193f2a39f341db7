//! The command line: one file for each command, and what they share.

mod cat;
mod compress;
#[cfg(feature = "convert")]
mod convert;
#[cfg(feature = "mount")]
mod fstab;
mod generate;
mod index;
mod info;

mod location;
#[cfg(feature = "mount")]
mod logging;
mod ls;
#[cfg(feature = "mount")]
mod mount;

mod options;
mod pipe;
mod report;
mod salvage;
mod signals;
mod splits;
#[cfg(feature = "mount")]
mod stats;
#[cfg(feature = "mount")]
mod unmount;

mod verify;
mod walk;
mod warnings;

pub use warnings::forward_warnings;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use lzofs_command::{failure, lzop};

use self::failure::Failure;

/// Read, index and split big .lzo files in parallel
#[derive(Parser)]
#[command(
    name = "lzofs",
    version,
    args_override_self = true,
    max_term_width = 100,
    subcommands = [lzop::command()],
    after_help = "Examples:
  lzofs mount /data /mnt/lzo       Show each .lzo with its content, parts and index
  lzofs mount --table s3://b/t m   Show a Hive folder as engines should read it
  lzofs cat big.csv.lzo | wc -l    Decompress on all cores, without FUSE
  lzofs index /data                Write Hadoop's .lzo.index files

Exit codes: 0 success (warnings too), 1 failure or damaged data, 2 usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "mount")]
    Mount(mount::Args),
    #[cfg(feature = "mount")]
    Unmount(unmount::Args),
    #[cfg(feature = "mount")]
    Stats(stats::Args),
    Ls(ls::Args),
    Index(index::Args),
    Splits(splits::Args),
    Cat(cat::Args),
    Compress(compress::Args),
    #[cfg(feature = "convert")]
    Convert(convert::Args),
    Verify(verify::Args),
    Info(info::Args),
    #[command(hide = true)]
    Generate(generate::Args),
}

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    if let Some(code) = lzop::intercept(&arguments) {
        return code;
    }
    let outcome = parse(arguments).and_then(|command| match command {
        #[cfg(feature = "mount")]
        Command::Mount(args) => mount::run(args),
        #[cfg(feature = "mount")]
        Command::Unmount(args) => unmount::run(&args),
        #[cfg(feature = "mount")]
        Command::Stats(args) => stats::run(&args),
        Command::Ls(args) => ls::run(&args),
        Command::Index(args) => index::run(&args),
        Command::Splits(args) => splits::run(&args),
        Command::Cat(args) => cat::run(&args),
        Command::Compress(args) => compress::run(&args),
        #[cfg(feature = "convert")]
        Command::Convert(args) => convert::run(args),
        Command::Verify(args) => verify::run(&args),
        Command::Info(args) => info::run(&args),
        Command::Generate(args) => generate::run(&args, &Cli::command()),
    });
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

#[cfg(not(feature = "mount"))]
fn parse(arguments: Vec<OsString>) -> Result<Command, Failure> {
    Ok(Cli::try_parse_from(arguments)?.command)
}

#[cfg(feature = "mount")]
fn parse(mut arguments: Vec<OsString>) -> Result<Command, Failure> {
    // mount.fuse3 runs `lzofs SOURCE MOUNTPOINT -o OPTIONS`.
    if let [_, source, _, flag, ..] = &arguments[..]
        && flag == "-o"
        && !source.to_str().is_some_and(Command::has_subcommand)
    {
        arguments.insert(1, "mount".into());
    }
    match Cli::try_parse_from(&arguments)?.command {
        Command::Mount(args) if !args.fstab_options.is_empty() => {
            let mount = <mount::Args as clap::Args>::augment_args(clap::Command::new("mount"));
            arguments.splice(2..2, fstab::to_flags(&args.fstab_options, &mount)?);
            Ok(Cli::try_parse_from(&arguments)?.command)
        }
        command => Ok(command),
    }
}
