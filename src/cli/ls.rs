use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use lzofs_command::streams::raw_stdout;
use lzofs_core::client::Client;
use lzofs_format::error::Error;
use lzofs_storage::{Location, shown};
use lzofs_table::partitions::Partition;
use lzofs_table::{Contents, DataFile, Named, Outages, Reason, Wanted, find_files, json_about};
use lzofs_threads::map_in_parallel;
use serde_json::{Map, Value, json};

use super::failure::{Failure, complain};
use super::location::LocationParser;
use super::options::{ReadOptions, SelectOptions};

/// So many files are looked at before their lines are printed.
const BATCH: usize = 4096;

/// List the data files of tables with their formats and codecs, without decoding any
#[derive(clap::Args)]
#[command(
    after_help = "Columns, between tabs: stored size, format, codec and path.

Examples:
  lzofs ls --summary s3://warehouse
  lzofs ls --lzo --json '/logs/2016-*'
  lzofs ls --all /warehouse/phones"
)]
pub struct Args {
    /// Folders, files or globs, as paths or URLs
    #[arg(required = true, value_name = "SOURCE", value_parser = LocationParser)]
    sources: Vec<Location>,

    /// One line for each table, format and codec, and then totals
    #[arg(long)]
    summary: bool,

    /// Only files that need an LZO decoder
    #[arg(long)]
    lzo: bool,

    /// Also the names that are left out, each with its reason
    #[arg(long, conflicts_with = "summary")]
    all: bool,

    /// Print one JSON document
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    selection: SelectOptions,

    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let client = args.reading.client(args.reading.settings(false)?);
    let (selection, outages) = (args.selection.selection(), Outages::default());
    let found = find_files(
        &client,
        &args.sources,
        Wanted::Table,
        &selection,
        Some(&outages),
    );
    let mut lines = Lines {
        output: BufWriter::new(raw_stdout()?),
        is_json: args.json,
        count: 0,
    };
    let (mut summary, mut has_failed) = (Summary::default(), false);
    let print_all = || {
        for source in found {
            for batch in source.files.chunks(BATCH) {
                for file in look_at(&client, batch, &outages) {
                    match file {
                        Ok((_, contents)) if args.lzo && !contents.needs_lzo() => {}
                        Ok((file, contents)) if args.summary => summary.add(file, contents),
                        Ok((file, contents)) => lines.file(file, contents)?,
                        Err((path, error)) => {
                            complain(format_args!("{}: {error}", shown(&path)));
                            has_failed = true;
                        }
                    }
                }
            }
            for (path, reason) in source.left_out.iter().filter(|_| args.all) {
                lines.left_out(path, *reason)?;
            }
        }
        match args.summary {
            true => summary.print(&mut lines.output, args.json)?,
            false => lines.end()?,
        }
        lines.output.flush()
    };
    match print_all().map_err(Failure::of_output) {
        Ok(()) | Err(Failure::ClosedPipe) if has_failed => Err(Failure::Reported),
        printed => printed,
    }
}

/// Finds out what each file holds, with as many requests at once as its storage is good for.
fn look_at<'a>(
    client: &Client,
    files: &'a [Named<DataFile>],
    outages: &Outages,
) -> Vec<Named<(&'a DataFile, Contents)>> {
    let is_remote = files.iter().flatten().any(|file| file.profile.is_metered);
    let threads = match is_remote {
        true => client.settings.remote.connections,
        false => client.settings.threads,
    };
    map_in_parallel(files, threads, |file| {
        let file = file.as_ref().map_err(Clone::clone)?;
        let path = file.location.name();
        match outages.at(&path).attempt(|| Contents::of(client, file)) {
            Ok(contents) => Ok((file, contents)),
            Err(Error::Interrupted) => Err((path, Error::failed("its storage is down"))),
            Err(error) => Err((path, error)),
        }
    })
}

/// JSON is written as it comes too, since a bucket may hold millions of files.
struct Lines<W> {
    output: W,
    is_json: bool,
    count: usize,
}

impl<W: Write> Lines<W> {
    fn file(&mut self, file: &DataFile, contents: Contents) -> io::Result<()> {
        let (path, size) = (file.location.name(), file.status.size());
        let (format, codec) = (contents.format.name(), contents.codec);
        if !self.is_json {
            return writeln!(self.output, "{size}\t{format}\t{codec}\t{}", shown(&path));
        }
        let values = file.partition().into_iter();
        let partition = Map::from_iter(values.map(|(key, value)| (key, value.into())));
        let fields =
            json!({"size": size, "partition": partition, "format": format, "codec": codec});
        self.element(&json_about(&path, fields))
    }

    fn left_out(&mut self, path: &Path, reason: Reason) -> io::Result<()> {
        match self.is_json {
            true => self.element(&json_about(path, json!({"left_out": reason.text()}))),
            false => writeln!(self.output, "-\t-\t-\t{}\t{}", shown(path), reason.text()),
        }
    }

    fn element(&mut self, value: &Value) -> io::Result<()> {
        self.count += 1;
        let before = if self.count == 1 { '[' } else { ',' };
        write!(self.output, "{before}\n  {value}")
    }

    fn end(&mut self) -> io::Result<()> {
        match self.count {
            _ if !self.is_json => Ok(()),
            0 => writeln!(self.output, "[]"),
            _ => writeln!(self.output, "\n]"),
        }
    }
}

#[derive(Default)]
struct Tally {
    files: u64,
    partitions: HashSet<Partition>,
    bytes: u64,
}

#[derive(Default)]
struct Summary(BTreeMap<(PathBuf, Contents), Tally>);

impl Summary {
    fn add(&mut self, file: &DataFile, contents: Contents) {
        let tally = self.0.entry((file.table(), contents)).or_default();
        tally.files += 1;
        tally.bytes += file.status.size();
        let partition = Some(file.partition()).filter(|values| !values.is_empty());
        tally.partitions.extend(partition);
    }

    /// A partition with files of two codecs counts once.
    fn totals(&self) -> [u64; 3] {
        let partitions = self.0.iter().flat_map(|((table, _), tally)| {
            tally.partitions.iter().map(move |values| (table, values))
        });
        let sum = |field: fn(&Tally) -> u64| self.0.values().map(field).sum();
        let partitions = partitions.collect::<HashSet<_>>().len() as u64;
        [
            sum(|tally| tally.files),
            partitions,
            sum(|tally| tally.bytes),
        ]
    }

    fn print(&self, output: &mut impl Write, is_json: bool) -> io::Result<()> {
        let rows = self.0.iter().map(|((table, contents), tally)| {
            let counts = [tally.files, tally.partitions.len() as u64, tally.bytes];
            (table, contents.format.name(), contents.codec, counts)
        });
        let [files, partitions, bytes] = self.totals();
        if is_json {
            let tables = rows.map(|(table, format, codec, [files, partitions, bytes])| {
                let fields = json!({"format": format, "codec": codec, "files": files, "partitions": partitions, "bytes": bytes});
                json_about(table, fields)
            });
            let total = json!({"files": files, "partitions": partitions, "bytes": bytes});
            let all = json!({"tables": Value::from_iter(tables), "total": total});
            return writeln!(output, "{all:#}");
        }
        writeln!(output, "files\tpartitions\tbytes\tformat\tcodec\ttable")?;
        for (table, format, codec, [files, partitions, bytes]) in rows {
            let table = shown(table);
            writeln!(
                output,
                "{files}\t{partitions}\t{bytes}\t{format}\t{codec}\t{table}"
            )?;
        }
        writeln!(output, "{files}\t{partitions}\t{bytes}\t-\t-\ttotal")
    }
}
