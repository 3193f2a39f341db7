use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::failure::{Failure, warn_about};
use super::options::{SplitOptions, Threads};
use super::report::{json_about, print};
use crate::read::{Engine, Source};
use crate::split::{self, Plan, SplitPolicy};

/// List a file's splits, and the decompressed range of each one's part
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs splits big.csv.lzo
  lzofs splits --parts 8 --quote double --json big.csv.lzo")]
pub struct Args {
    /// A .lzo file
    file: PathBuf,

    /// End a truncated file cleanly after its last whole block, as Hadoop does
    #[arg(long)]
    allow_truncated: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    splits: SplitOptions,
}

/// The same parts as a mount shows.
pub fn plan(
    engine: &Arc<Engine>,
    source: &Arc<Source>,
    policy: &SplitPolicy,
) -> Result<Plan, Failure> {
    let path: &Path = &source.content.path;
    let rules = policy.rules_for(&std::path::absolute(path).map_err(Failure::about(path))?);
    let ranges = split::compressed_ranges(&source.content.table, rules.size)
        .map_err(Failure::about(path))?;
    let plan = Plan::build(engine, source, ranges, rules).map_err(Failure::about(path))?;
    warn_about(path, &plan.warnings);
    Ok(plan)
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let policy = args.splits.policy()?;
    let source =
        Source::open(&args.file, args.allow_truncated).map_err(Failure::about(&args.file))?;
    let mut warnings = source.content.warnings();
    warn_about(&args.file, &warnings);
    let plan = plan(
        &Engine::for_commands(args.threads.count()),
        &source,
        &policy,
    )?;
    warnings.extend(plan.warnings);

    const COLUMNS: [&str; 5] = ["part", "start", "length", "part_start", "part_length"];
    let rows = plan.parts.iter().zip(0..).map(|(part, number)| {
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
            "header_length": plan.parts.last().map_or(0, |part| part.header_len),
            "splits": rows.map(named).collect::<Vec<_>>(),
            "warnings": warnings,
        });
        print(format_args!("{:#}", json_about(&args.file, fields)))
    } else {
        let lines = rows.map(|row| row.map(|number| number.to_string()).join("\t"));
        std::iter::once(COLUMNS.join("\t"))
            .chain(lines)
            .try_for_each(print)
    };
    match source
        .content
        .lost_tail()
        .map(|tail| tail.0)
        .or(plan.damage.as_ref())
    {
        Some(damage) => Err(Failure::about(&args.file)(damage)),
        None => printed,
    }
}
