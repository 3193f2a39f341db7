use lzofs_command::streams::print;
use lzofs_core::split::{SplitPolicy, SplitRules};
use lzofs_format::error::Result;
use lzofs_storage::Location;
use lzofs_table::json_about;
use serde_json::json;

use super::failure::{Failure, warn_about};
use super::location::LocationParser;
use super::options::{ReadOptions, SplitOptions};

/// List a file's splits, and the decompressed range of each one's part
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs splits big.csv.lzo
  lzofs splits --parts 8 --quote double --json big.csv.lzo")]
pub struct Args {
    /// An LZO file: a path or a URL
    #[arg(value_parser = LocationParser)]
    file: Location,

    /// End a truncated file cleanly after its last whole block, as Hadoop does
    #[arg(long)]
    allow_truncated: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadOptions,

    #[command(flatten)]
    splits: SplitOptions,
}

/// The same rules as a mount would apply.
pub fn rules_for(policy: &SplitPolicy, file: &Location) -> Result<SplitRules> {
    Ok(policy.rules_for(&file.absolute()?.name()))
}

pub fn run(args: &Args) -> std::result::Result<(), Failure> {
    let (policy, path) = (args.splits.policy()?, args.file.name());
    let client = args
        .reading
        .client(args.reading.settings(args.allow_truncated)?);
    let find = || -> Result<_> {
        let source = client.open_at(&args.file)?;
        Ok((
            client.layout(&source)?,
            client.parts(&source, rules_for(&policy, &args.file)?)?,
        ))
    };
    let (layout, list) = find().map_err(Failure::about(&path))?;
    let warnings = [layout.warnings(), list.warnings.clone()].concat();
    warn_about(&path, &warnings);

    const COLUMNS: [&str; 5] = ["part", "start", "length", "part_start", "part_length"];
    let rows = list.parts.iter().zip(0..).map(|(part, number)| {
        let (split, body) = (&part.compressed, &part.body);
        [
            number,
            split.start,
            split.end - split.start,
            body.start,
            body.end - body.start,
        ]
    });
    let printed = if args.json {
        let named = |row: [u64; 5]| serde_json::Value::from_iter(COLUMNS.into_iter().zip(row));
        let fields = json!({
            "header_length": list.parts.last().map_or(0, |part| part.header_len),
            "splits": rows.map(named).collect::<Vec<_>>(),
            "warnings": warnings,
        });
        print(format_args!("{:#}", json_about(&path, fields)))
    } else {
        let lines = rows.map(|row| row.map(|number| number.to_string()).join("\t"));
        std::iter::once(COLUMNS.join("\t"))
            .chain(lines)
            .try_for_each(print)
    };
    match layout
        .lost_tail()
        .map(|tail| tail.0)
        .or(list.damage.as_ref())
    {
        Some(damage) => Err(Failure::about(&path)(damage)),
        None => printed,
    }
}
