use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;
use lzofs_command::streams::raw_stdout;
use lzofs_core::client::{Client, Source};
use lzofs_core::options;
use lzofs_core::part::{Access, LastLines, Part, PartId, Portion, Tail};
use lzofs_core::read::stream::Event;
use lzofs_core::split::SplitPolicy;
use lzofs_format::error::Error;
use lzofs_storage::{Location, shown, without_later_volumes};
use lzofs_table::{RowsError, table_files, write_rows};

use super::failure::{Failure, complain, warn_about};
use super::location::LocationParser;
use super::options::{ReadOptions, SelectOptions, SplitOptions};
use super::walk::Subject;
use super::{pipe, report, salvage, splits};

/// Decompress to standard output on all cores, without FUSE
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs cat big.csv.lzo | wc -l
  lzofs cat --parts 8 --part 3 --header-lines 1 big.csv.lzo
  lzofs cat --part 3 s3://logs/big.csv.lzo
  lzofs cat --offset 5G --length 4K big.csv.lzo
  lzofs cat --tail 10 s3://logs/big.csv.lzo
  lzofs cat --table --include 'dt=2016-05-*' s3://logs/phones
  ssh host cat big.csv.lzo | lzofs cat -")]
pub struct Args {
    /// LZO files, as paths or URLs; - is standard input
    #[arg(value_name = "FILE", default_value = "-", value_parser = LocationParser)]
    files: Vec<Location>,

    /// Write every row of the tables in these folders or globs, whatever the codecs of their files
    #[arg(long, conflicts_with_all = ["salvage", "part", "parts", "scan", "offset", "length"])]
    table: bool,

    #[command(flatten)]
    selection: SelectOptions,

    /// Only this part of each file, counted from 0
    #[arg(long, value_name = "N")]
    part: Option<u64>,

    /// Find the part of a remote file by a full scan, and not by a search near its cut
    #[arg(long)]
    scan: bool,

    /// Skip this many decompressed bytes of each file or part
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = options::size)]
    offset: u64,

    /// Stop after this many decompressed bytes of each file or part
    #[arg(long, value_name = "SIZE", value_parser = options::size)]
    length: Option<u64>,

    /// Only the last N lines of each file, found from its end
    #[arg(long, value_name = "N", conflicts_with_all = ["table", "salvage", "part", "scan", "offset", "length"])]
    tail: Option<u64>,

    /// Go on after damage, and write zeros for what is lost
    #[arg(long, conflicts_with_all = ["part", "scan", "offset", "length", "allow_truncated"])]
    salvage: bool,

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
    /// Salvage has reported what it could not save.
    Gaps,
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
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let policy = args.splits.policy()?;
    if args.part.is_some() && args.files.iter().any(is_pipe) {
        return Err(Failure::usage(
            "--part needs a regular file, since splits depend on its size",
        ));
    }
    if args.part.is_none() && args.splits.parts.is_some() {
        return Err(Failure::usage(
            "--parts needs --part, which says which of them to write",
        ));
    }
    if !args.table && !args.selection.is_everything() {
        return Err(Failure::usage("--include and --exclude need --table"));
    }
    if args.table && args.files.iter().any(is_pipe) {
        return Err(Failure::usage(
            "--table needs a folder, a glob or a regular file",
        ));
    }
    let tail = match (args.tail, policy.rules.delimiter) {
        (Some(_), None) => return Err(Failure::usage("--tail needs a --record-delimiter")),
        (count, delimiter) => count.zip(delimiter),
    };
    let client = args
        .reading
        .client(args.reading.settings(args.allow_truncated)?);
    let output = raw_stdout()?;
    // Only the reader of a pipe, such as `head`, can leave early.
    if output
        .metadata()
        .is_ok_and(|meta| meta.file_type().is_fifo() || meta.file_type().is_socket())
    {
        client.engine.start_slowly();
    }
    if args.table {
        return copy_tables(args, &client, &policy, &output);
    }
    let mut outcome = Ok(());
    for file in without_later_volumes(&args.files, &client.remotes()) {
        let copied = match is_pipe(file) {
            _ if args.salvage => copy_salvaged(args, &client, file, &output),
            true => copy_pipe(args, &client, &file.name(), tail, &output),
            false => copy_file(args, &client, &policy, file, tail, &output),
        };
        match copied {
            Ok(()) | Err(Stop::LengthReached) => continue,
            Err(Stop::Output(error)) => {
                return match Failure::of_output(error) {
                    Failure::ClosedPipe => outcome,
                    failure => Err(failure),
                };
            }
            Err(Stop::Gaps) => {}
            Err(Stop::Read(Error::Damaged(damage))) if !args.salvage => {
                let hint = salvage::hint(&damage);
                complain(format_args!("{}: {damage}{hint}", shown(&file.name())));
            }
            Err(Stop::Read(error)) => complain(format_args!("{}: {error}", shown(&file.name()))),
        }
        outcome = Err(Failure::Reported);
    }
    outcome
}

fn copy_tables(
    args: &Args,
    client: &Arc<Client>,
    policy: &SplitPolicy,
    output: &File,
) -> Result<(), Failure> {
    let files = table_files(client, &args.files, &args.selection.selection());
    let files = files.map_err(|(path, error)| Failure::about(&path)(error))?;
    let mut output = Output::new(output, args, None);
    match write_rows(client, files, policy, |bytes| output.write(bytes)) {
        Err(RowsError::Read(path, error)) => Err(Failure::about(&path)(error)),
        Err(RowsError::Write(Stop::Output(error))) => Err(Failure::of_output(error)),
        Ok(()) | Err(RowsError::Write(_)) => Ok(()),
    }
}

fn is_pipe(file: &Location) -> bool {
    let is_special = |path: &Path| {
        path.metadata()
            .is_ok_and(|meta| !meta.is_file() && !meta.is_dir())
    };
    file.is_dash() || file.as_path().is_some_and(is_special)
}

fn copy_file(
    args: &Args,
    client: &Arc<Client>,
    policy: &SplitPolicy,
    file: &Location,
    tail: Option<(u64, u8)>,
    output: &File,
) -> Result<(), Stop> {
    let (source, path) = (open(client, file)?, file.name());
    let portion = match args.part {
        Some(number) => Portion::Named {
            id: PartId::Number(number),
            rules: splits::rules_for(policy, file)?,
            must_scan: args.scan,
        },
        None => Portion::Whole,
    };
    let part = Part::new(client, &source, portion);
    let tail = tail.map(|(count, delimiter)| part.tail(count, delimiter));
    let mut position = match tail.transpose()? {
        None => args.offset,
        Some(Tail::From(position)) => position,
        Some(Tail::Held(lines, warnings, end)) => {
            write_lines(args, &lines, output)?;
            warn_about(&path, &warnings);
            return Ok(end?);
        }
    };
    let end = position.saturating_add(args.length.unwrap_or(u64::MAX));
    let mut reader = part.open(Access::Through(position..end))?;
    warn_about(&path, &reader.take_warnings(false));
    let total = reader
        .known_size()
        .map(|size| size.min(end).saturating_sub(position));
    let mut output = Output::new(output, args, total);
    // The reader does the skipping.
    output.to_skip = 0;
    let mut copy = || {
        while position < end
            && let Some(slice) = reader.slice_at(position)?
        {
            position += slice.len() as u64;
            output.write(&slice)?;
        }
        Ok(())
    };
    let copied = copy();
    drop(output);
    warn_about(&path, &reader.take_warnings(true));
    copied
}

/// Whoever gives a folder or a glob probably wants its rows.
fn open(client: &Client, file: &Location) -> Result<Source, Error> {
    client.open_at(file).map_err(|error| {
        let has_wildcard = || {
            file.name()
                .as_os_str()
                .as_encoded_bytes()
                .iter()
                .any(|byte| b"*?[{".contains(byte))
        };
        let what = match error.cause().map(io::Error::kind) {
            Some(ErrorKind::IsADirectory) => "it is a folder",
            Some(ErrorKind::NotFound) if has_wildcard() => "no file has that very name",
            _ if file.as_path().is_some_and(Path::is_dir) => "it is a folder",
            _ => return error,
        };
        Error::failed(format_args!(
            "{what}; `cat --table` reads a folder or a glob"
        ))
    })
}

fn write_lines(args: &Args, lines: &LastLines, output: &File) -> Result<(), Stop> {
    let mut output = Output::new(output, args, None);
    lines.pieces().try_for_each(|piece| output.write(piece))
}

fn copy_salvaged(args: &Args, client: &Client, file: &Location, output: &File) -> Result<(), Stop> {
    let subject = match is_pipe(file) {
        true => Subject::StandardInput,
        false => Subject::File(client.open_at(file)?),
    };
    let (path, mut output) = (file.name(), Output::new(output, args, None));
    let bar = output.bar.clone();
    let saved = salvage::run(
        client,
        &path,
        subject,
        |bytes| output.write(bytes),
        |gap| bar.suspend(|| complain(format_args!("{}: {gap}", shown(&path)))),
    )?;
    drop((output, bar));
    warn_about(&path, &saved.warnings);
    saved.gaps.is_empty().then_some(()).ok_or(Stop::Gaps)
}

fn copy_pipe(
    args: &Args,
    client: &Client,
    path: &Path,
    tail: Option<(u64, u8)>,
    file: &File,
) -> Result<(), Stop> {
    let mut output = Output::new(file, args, None);
    let mut kept = tail.map(|(count, delimiter)| LastLines::new(count, delimiter));
    let summary = pipe::decompress(path, client.settings.threads, |event| match event {
        Event::Block(_, content) => match &mut kept {
            Some(lines) => {
                lines.push(content);
                Ok(())
            }
            None => output.write(content),
        },
        Event::Member(_) => Ok(()),
    })?;
    drop(output);
    kept.map_or(Ok(()), |lines| write_lines(args, &lines, file))?;
    let tolerance = client.settings.tolerance();
    warn_about(path, &summary.warnings(tolerance));
    match summary.ending.loss(tolerance) {
        Some((damage, _)) => Err(Stop::Read(damage.clone().into())),
        None => Ok(()),
    }
}
