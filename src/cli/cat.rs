use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::ProgressBar;

use super::failure::{Failure, complain, warn_about};
use super::options::{SplitOptions, Threads};
use super::{report, splits, values};
use crate::container::lzop::Outcome;
use crate::read::{Engine, ReadError, Source, stream, whole};
use crate::split::{Part, SplitPolicy};
use crate::storage::local::StoppableInput;
use crate::sys::shown;

/// A pipe of this size wakes its reader a sixteenth as often as one of the default size.
const PIPE_SIZE: usize = 1 << 20;

/// Decompress to standard output on all cores, without FUSE
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs cat big.csv.lzo | wc -l
  lzofs cat --parts 8 --part 3 --header-lines 1 big.csv.lzo
  lzofs cat --offset 5G --length 4K big.csv.lzo
  ssh host cat big.csv.lzo | lzofs cat -")]
pub struct Args {
    /// .lzo files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Only this part of each file, counted from 0
    #[arg(long, value_name = "N")]
    part: Option<usize>,

    /// Skip this many decompressed bytes of each file or part
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = values::size)]
    offset: u64,

    /// Stop after this many decompressed bytes of each file or part
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    length: Option<u64>,

    /// End a truncated file cleanly after its last whole block, as Hadoop does
    #[arg(long)]
    allow_truncated: bool,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    splits: SplitOptions,
}

/// Why the bytes of one file stopped.
enum Stop {
    /// The other files may still be read.
    BadInput(Failure),
    Read(ReadError),
    Output(io::Error),
    LengthReached,
}

impl From<ReadError> for Stop {
    fn from(error: ReadError) -> Self {
        Self::Read(error)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Read(error.into())
    }
}

/// Standard output without its line buffer.
pub fn raw_stdout() -> Result<File, Failure> {
    let output = io::stdout()
        .as_fd()
        .try_clone_to_owned()
        .map_err(Failure::of_output)?;
    let _ = rustix::pipe::fcntl_setpipe_size(&output, PIPE_SIZE);
    Ok(output.into())
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let policy = args.splits.policy()?;
    if args.part.is_some() && args.files.iter().any(|path| is_stream(path)) {
        return Err(Failure::usage(
            "--part needs a regular file, since splits depend on its size",
        ));
    }
    let engine = Engine::for_commands(args.threads.count());
    let output = raw_stdout()?;
    let mut outcome = Ok(());
    for path in &args.files {
        let copied = match is_stream(path) {
            true => copy_stream(args, path, &output),
            false => copy_file(args, &engine, &policy, path, &output),
        };
        match copied {
            Ok(()) | Err(Stop::LengthReached) => continue,
            Err(Stop::Output(error)) => {
                return match Failure::of_output(error) {
                    Failure::ClosedPipe => outcome,
                    failure => Err(failure),
                };
            }
            Err(Stop::Read(error)) => complain(format_args!("{}: {error}", shown(path))),
            Err(Stop::BadInput(failure)) => drop(failure.report()),
        }
        outcome = Err(Failure::Reported);
    }
    outcome
}

fn is_stream(path: &Path) -> bool {
    path == "-"
        || path
            .metadata()
            .is_ok_and(|meta| !meta.is_file() && !meta.is_dir())
}

/// A bar would garble what a pager or the terminal itself shows.
fn progress(output: &File, total: Option<u64>) -> ProgressBar {
    match !output.is_terminal() && output.metadata().is_ok_and(|meta| meta.is_file()) {
        true => report::progress(total),
        false => ProgressBar::hidden(),
    }
}

fn copy_file(
    args: &Args,
    engine: &Arc<Engine>,
    policy: &SplitPolicy,
    path: &Path,
    mut output: &File,
) -> Result<(), Stop> {
    let source = Source::open(path, args.allow_truncated)?;
    let content = &source.content;
    warn_about(path, &content.warnings());
    let part = match args.part {
        None => Part::whole(&source),
        Some(number) => {
            let parts = splits::plan(engine, &source, policy)
                .map_err(Stop::BadInput)?
                .parts;
            let missing = || {
                io::Error::other(format!(
                    "it has no part {number}; the last is {}",
                    parts.len() - 1
                ))
            };
            parts.get(number).ok_or_else(missing)?.clone()
        }
    };
    let length = args.length.unwrap_or(u64::MAX);
    let bar = progress(
        output,
        Some(part.size().saturating_sub(args.offset).min(length)),
    );
    for range in part.locate(args.offset, length) {
        whole::for_each_chunk(engine, &source, range, |chunk| {
            bar.inc(chunk.len() as u64);
            output.write_all(chunk).map_err(Stop::Output)
        })?;
    }
    // The size of a damaged file is only a lower bound, so nothing lies cleanly past it.
    if length > 0 && args.offset >= part.size() {
        content.block_at(part.body.end).map_err(ReadError::from)?;
    }
    Ok(())
}

fn copy_stream(args: &Args, path: &Path, mut output: &File) -> Result<(), Stop> {
    let input = StoppableInput::open(path)?;
    let bar = progress(output, None);
    let (mut to_skip, mut to_write) = (args.offset, args.length.unwrap_or(u64::MAX));
    let end = stream::decompress(
        io::BufReader::new(&input),
        || input.stop(),
        args.threads.count(),
        |block| {
            let skipped = to_skip.min(block.len() as u64);
            let chunk = &block[skipped as usize..];
            let chunk = &chunk[..to_write.min(chunk.len() as u64) as usize];
            output.write_all(chunk).map_err(Stop::Output)?;
            bar.inc(chunk.len() as u64);
            to_skip -= skipped;
            to_write -= chunk.len() as u64;
            (to_write > 0).then_some(()).ok_or(Stop::LengthReached)
        },
    )?;
    drop(bar);
    warn_about(path, &end.ending.warnings(end.members));
    match end.ending.damage() {
        Some(damage) if args.allow_truncated && damage.outcome == Outcome::Truncated => {
            warn_about(path, &[damage.to_string()]);
            Ok(())
        }
        Some(damage) => Err(Stop::Read(damage.clone().into())),
        None => Ok(()),
    }
}
