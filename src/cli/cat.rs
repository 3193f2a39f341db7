use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;
use lzofs_core::client::{Client, PartId, Reading, Source};
use lzofs_core::read::stream::Event;
use lzofs_core::split::{Extent, SplitPolicy, SplitRules};
use lzofs_format::error::Error;
use lzofs_storage::{Location, shown};

use super::failure::{Failure, complain, warn_about};
use super::options::{ReadOptions, SplitOptions};
use super::values::{self, LocationParser};
use super::{pipe, report, splits};

/// A pipe of this size wakes its reader a sixteenth as often as one of the default size.
const PIPE_SIZE: usize = 1 << 20;

/// Decompress to standard output on all cores, without FUSE
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs cat big.csv.lzo | wc -l
  lzofs cat --parts 8 --part 3 --header-lines 1 big.csv.lzo
  lzofs cat --part 3 s3://logs/big.csv.lzo
  lzofs cat --offset 5G --length 4K big.csv.lzo
  ssh host cat big.csv.lzo | lzofs cat -")]
pub struct Args {
    /// LZO files, as paths or URLs; - is standard input
    #[arg(value_name = "FILE", default_value = "-", value_parser = LocationParser)]
    files: Vec<Location>,

    /// Only this part of each file, counted from 0
    #[arg(long, value_name = "N")]
    part: Option<u64>,

    /// Find the part of a remote file by a full scan, and not by a search near its cut
    #[arg(long)]
    scan: bool,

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
    reading: ReadOptions,

    #[command(flatten)]
    splits: SplitOptions,
}

/// Why the bytes of one file stopped.
enum Stop {
    /// The other files may still be read.
    Read(Error),
    Output(io::Error),
    LengthReached,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Read(error)
    }
}

/// Writes a window of the bytes that it is given.
struct Output<'a> {
    file: &'a File,
    bar: ProgressBar,
    to_skip: u64,
    to_write: u64,
}

impl<'a> Output<'a> {
    fn new(file: &'a File, args: &Args, total: Option<u64>) -> Self {
        // A bar would garble what a pager or the terminal itself shows.
        let bar = match !file.is_terminal() && file.metadata().is_ok_and(|meta| meta.is_file()) {
            true => report::progress(total),
            false => ProgressBar::hidden(),
        };
        Self {
            file,
            bar,
            to_skip: args.offset,
            to_write: args.length.unwrap_or(u64::MAX),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        let skipped = self.to_skip.min(bytes.len() as u64);
        let bytes = &bytes[skipped as usize..];
        let bytes = &bytes[..self.to_write.min(bytes.len() as u64) as usize];
        self.file.write_all(bytes).map_err(Stop::Output)?;
        self.bar.inc(bytes.len() as u64);
        self.to_skip -= skipped;
        self.to_write -= bytes.len() as u64;
        (self.to_write > 0).then_some(()).ok_or(Stop::LengthReached)
    }

    fn copy(mut self, reading: &mut Reading) -> Result<(), Stop> {
        while let Some(slice) = reading.next_slice()? {
            self.write(&slice)?;
        }
        Ok(())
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
    if args.part.is_some() && args.files.iter().any(is_pipe) {
        return Err(Failure::usage(
            "--part needs a regular file, since splits depend on its size",
        ));
    }
    let client = args
        .reading
        .client(args.reading.settings(args.allow_truncated)?);
    let output = raw_stdout()?;
    let mut outcome = Ok(());
    for file in &args.files {
        let copied = match is_pipe(file) {
            true => copy_pipe(args, &client, &file.name(), &output),
            false => copy_file(args, &client, &policy, file, &output),
        };
        match copied {
            Ok(()) | Err(Stop::LengthReached) => continue,
            Err(Stop::Output(error)) => {
                return match Failure::of_output(error) {
                    Failure::ClosedPipe => outcome,
                    failure => Err(failure),
                };
            }
            Err(Stop::Read(error)) => complain(format_args!("{}: {error}", shown(&file.name()))),
        }
        outcome = Err(Failure::Reported);
    }
    outcome
}

fn is_pipe(file: &Location) -> bool {
    let is_special = |path: &Path| {
        path.metadata()
            .is_ok_and(|meta| !meta.is_file() && !meta.is_dir())
    };
    file.as_path()
        .is_some_and(|path| path == "-" || is_special(path))
}

fn copy_file(
    args: &Args,
    client: &Arc<Client>,
    policy: &SplitPolicy,
    file: &Location,
    output: &File,
) -> Result<(), Stop> {
    let (opened, path) = (client.open_at(file)?, file.name());
    let rules = splits::rules_for(policy, file)?;
    let profile = opened.object.profile();
    // A local scan costs next to nothing, and a remote one pays only for a jump.
    if !profile.is_metered || profile.can_seek && args.offset > 0 {
        return copy_range(args, client, &opened, rules, &path, output);
    }
    let mut reading = match args.part {
        Some(number) => client.read_part(&opened, rules, PartId::Number(number), args.scan)?,
        None => client.stream(&opened, args.length.unwrap_or(u64::MAX))?,
    };
    warn_about(&path, &reading.warnings);
    let copied = Output::new(output, args, reading.len).copy(&mut reading);
    let summary = reading.summary();
    // A failure before the first byte must not pass for a file of none.
    if copied.is_ok() || summary.members > 0 {
        warn_about(&path, &summary.warnings(args.allow_truncated));
    }
    copied
}

fn copy_range(
    args: &Args,
    client: &Arc<Client>,
    opened: &Source,
    rules: SplitRules,
    path: &Path,
    output: &File,
) -> Result<(), Stop> {
    let file = client.indexed(opened)?;
    warn_about(path, &file.layout.warnings());
    let (part, warnings) = match args.part {
        Some(number) => client.scanned_part(&file, rules, PartId::Number(number))?,
        None => (Extent::whole(&file.layout), Vec::new()),
    };
    warn_about(path, &warnings);
    let length = args.length.unwrap_or(u64::MAX);
    let mut reading = client.read_range(&file, &part, args.offset, length);
    let mut output = Output::new(output, args, reading.len);
    output.to_skip = 0;
    output.copy(&mut reading)?;
    // The size of a damaged file is only a lower bound, so nothing lies cleanly past it.
    if length > 0 && args.offset >= part.size() {
        file.layout.block_at(part.body.end).map_err(Error::from)?;
    }
    Ok(())
}

fn copy_pipe(args: &Args, client: &Client, path: &Path, output: &File) -> Result<(), Stop> {
    let mut output = Output::new(output, args, None);
    let summary = pipe::decompress(path, client.settings.threads, |event| match event {
        Event::Block(_, content) => output.write(content),
        Event::Member(_) => Ok(()),
    })?;
    drop(output);
    warn_about(path, &summary.warnings(args.allow_truncated));
    match summary.ending.loss(args.allow_truncated) {
        Some((damage, _)) => Err(Stop::Read(damage.clone().into())),
        None => Ok(()),
    }
}
