use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lzofs_command::streams::print;
use lzofs_convert::{Error, Job, Mode, Report, Target, convert, usual_row_options};
use lzofs_core::options;
use lzofs_core::split::Quote;
use lzofs_rows::{BadValues, Encoding, Escape, Format, Infer, RowOptions};
use lzofs_storage::{Location, shown};

use super::failure::{Failure, complain};
use super::location::LocationParser;
use super::options::{ReadOptions, SelectOptions};
use super::{report, signals};

/// How the advice in a message about rows names an option, and how this command does.
const FLAGS: [(&str, &str); 10] = [
    ("partitions=False", "--no-partitions"),
    ("bad_values=", "--bad-values="),
    ("escape=", "--escape="),
    ("quote=", "--quote="),
    ("infer=", "--infer="),
    ("delimiter=", "--delimiter="),
    ("null_value", "--null-value"),
    ("skip_rows", "--skip-rows"),
    ("column_names", "--column-names"),
    ("a schema", "a --ddl"),
];

/// Move a table off LZO, to Parquet, zstd or gzip: checked, and restartable
#[derive(clap::Args)]
#[command(
    override_usage = "lzofs convert [OPTIONS] [SOURCE] <DESTINATION>",
    after_help = "Examples:
  lzofs convert --to parquet --ddl orders.sql s3://old/orders s3://new/orders
  lzofs convert --to zstd /logs /logs-zst
  lzofs convert --check s3://old/orders s3://new/orders"
)]
pub struct Args {
    /// SOURCE is a folder, a file or a glob, by default the LOCATION in --ddl. DESTINATION is the
    /// folder for the outputs. Each is a path or a URL
    #[arg(required = true, num_args = 1..=2, value_name = "PLACE", value_parser = LocationParser)]
    places: Vec<Location>,

    /// What text becomes
    #[arg(long, required_unless_present = "check",
        value_parser = PossibleValuesParser::new(["parquet", "zstd", "gzip"]).try_map(|name| name.parse::<Target>()))]
    to: Option<Target>,

    /// Write nothing; print the files and, for Parquet, a CREATE TABLE that --ddl takes back
    #[arg(long)]
    dry_run: bool,

    /// Write nothing; exit with 0 only if every data file has a current and sound output
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,

    /// Where the record of the runs is kept [default: DESTINATION.lzofs]
    #[arg(long, value_name = "DIR", value_parser = LocationParser)]
    record: Option<Location>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    selection: SelectOptions,

    #[command(flatten)]
    reading: ReadOptions,

    #[command(flatten)]
    rows: Option<RowArgs>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rows, for --to parquet")]
struct RowArgs {
    /// Hive's CREATE TABLE, which gives the columns and the format
    #[arg(long, value_name = "FILE")]
    ddl: Option<PathBuf>,

    /// csv (the default), hive, json or lines
    #[arg(long)]
    format: Option<Format>,

    /// The names of the fields in order; CSV then has no header
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    column_names: Option<Vec<String>>,

    /// What separates fields: itself, tab or 0xNN
    #[arg(long, value_name = "CHAR", value_parser = options::character)]
    delimiter: Option<u8>,

    /// The quote of CSV: double (the default), single, none or the character
    #[arg(long, value_name = "CHAR", value_parser = options::quote)]
    quote: Option<Quote>,

    /// backslash, quoted-backslash as Spark writes CSV, or the character
    #[arg(long, value_name = "CHAR")]
    escape: Option<Escape>,

    /// Of files with no byte-order mark, if not UTF-8
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,

    /// The text that stands for null, if not Hive's \N or CSV's empty field
    #[arg(long, value_name = "TEXT")]
    null_value: Option<String>,

    /// Lines to skip at the top of each file, before any header
    #[arg(long, value_name = "N")]
    skip_rows: Option<u64>,

    /// error (the default), or null to do as Hive does with a value that does not fit
    #[arg(long, value_name = "WHAT")]
    bad_values: Option<BadValues>,

    /// Without --ddl, infer types from all rows (the default) or from a sample
    #[arg(long, value_name = "WHAT")]
    infer: Option<Infer>,

    /// Make no columns of k=v folders
    #[arg(long)]
    no_partitions: bool,

    /// The most bytes that a row may have [default: 1MiB]
    #[arg(long, value_name = "SIZE", value_parser = options::size)]
    block_size: Option<u64>,
}

impl RowArgs {
    fn options(self) -> Result<RowOptions, Failure> {
        let read_ddl = |path: PathBuf| {
            let text = std::fs::read_to_string(&path).map_err(Failure::about(&path))?;
            text.parse().map_err(Failure::about(&path))
        };
        let usual = usual_row_options();
        Ok(RowOptions {
            ddl: self.ddl.map(read_ddl).transpose()?,
            format: self.format,
            column_names: self.column_names,
            delimiter: self.delimiter,
            quote: self.quote,
            escape: self.escape,
            encoding: self.encoding,
            null_value: self.null_value,
            skip_rows: self.skip_rows,
            bad_values: self.bad_values.unwrap_or(usual.bad_values),
            infer: self.infer.unwrap_or(usual.infer),
            partitions: !self.no_partitions,
            block_size: self
                .block_size
                .map_or(usual.block_size, |size| size as usize),
            ..usual
        })
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mode = match args.to {
        Some(Target::Zstd | Target::Gzip) if args.rows.is_some() => {
            return Err(Failure::usage("the options for rows need --to parquet"));
        }
        Some(target) if args.dry_run => Mode::DryRun(target),
        Some(target) if !args.check => Mode::Convert(target),
        _ => Mode::Check,
    };
    let has_ddl = args.rows.as_ref().is_some_and(|rows| rows.ddl.is_some());
    let (source, destination) = match &args.places[..] {
        [source, destination] => (Some(source.clone()), destination.clone()),
        [destination] if has_ddl => (None, destination.clone()),
        _ => return Err(Failure::usage("give a source and a destination")),
    };
    let job = Job {
        mode,
        source,
        destination,
        record: args.record,
        selection: args.selection.selection(),
        rows: args
            .rows
            .map_or_else(|| Ok(usual_row_options()), RowArgs::options)?,
    };
    let client = args.reading.client(args.reading.settings(false)?);
    let bar = report::progress(Some(0));
    let progress = |bytes, total| {
        bar.set_length(total);
        bar.inc(bytes);
    };
    let report = signals::put_off_during(|| (), || convert(&client, &job, &progress));
    drop(bar);
    let report = report.map_err(|error| Failure::Failed(in_flags(&error)))?;
    let printed = match args.json {
        true => print(format_args!("{:#}", report.to_json())),
        false => print(format_args!("{}", text(&report, mode))),
    };
    report
        .failures
        .iter()
        .for_each(|failure| complain(in_flags(failure)));
    report
        .failures
        .is_empty()
        .then_some(printed)
        .ok_or(Failure::Reported)?
}

/// Only the advice is rewritten, since the rest may quote the user's text.
fn in_flags(error: &Error) -> String {
    let message = error.to_string();
    let Error::Text { problem, .. } = error else {
        return message;
    };
    let rewrite = |advice: String, (keyword, flag): &(&str, &str)| advice.replace(keyword, flag);
    let start = message.strip_suffix(problem.remedy).unwrap_or(&message);
    format!(
        "{start}{}",
        FLAGS.iter().fold(problem.remedy.to_owned(), rewrite)
    )
}

fn text(report: &Report, mode: Mode) -> String {
    let Report {
        files,
        converted,
        rows,
        bytes_before,
        bytes_after,
        ..
    } = report;
    let rows = match rows {
        0 => String::new(),
        1 => "1 row, ".to_owned(),
        _ => format!("{rows} rows, "),
    };
    let totals = format!("{rows}{bytes_before} bytes before, {bytes_after} after");
    let (all, failed) = (super::walk::files(*files as usize), report.failures.len());
    match mode {
        Mode::Convert(_) => {
            format!("{all} converted, {converted} in this run, {failed} failed: {totals}")
        }
        Mode::Check => format!("{all} checked, {failed} failed: {totals}"),
        // As comments, so that all of the output is a file for --ddl.
        Mode::DryRun(_) => {
            let mut lines = Vec::from_iter(report.planned.iter().map(|file| {
                format!(
                    "-- {} -> {}, {} bytes",
                    shown(&file.source),
                    shown(&file.output),
                    file.size
                )
            }));
            let bytes: u64 = report.planned.iter().map(|file| file.size).sum();
            let planned = super::walk::files(report.planned.len());
            lines.extend(report.ddl.clone());
            lines.push(format!(
                "-- {planned} to convert, {bytes} bytes; {files} converted already"
            ));
            lines.join("\n")
        }
    }
}
