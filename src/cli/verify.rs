use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::failure::Failure;
use super::options::Threads;
use super::report::Finding;
use super::walk;
use crate::container::lzop::Damage;
use crate::read::{Engine, ReadError, Source, whole};

/// Decode files completely and report each one's outcome
#[derive(clap::Args)]
#[command(
    after_help = "Outcomes: ok, warning, truncated, corrupt, unreadable. The last three exit with 1.

Examples:
  lzofs verify big.csv.lzo
  lzofs verify --json /data | jq -r '.[] | select(.outcome != \"ok\") | .path'"
)]
pub struct Args {
    /// Files, or folders to search for .lzo files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Print one JSON array
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let threads = args.threads.count();
    let engine = Engine::for_commands(threads);
    let examine = |path: &Path, advance: &mut dyn FnMut(u64)| verify(&engine, path, advance);
    walk::examine_all(&args.paths, threads, args.json, examine, |cause| Finding {
        text: Some(format!("unreadable: {cause}")),
        json: json!({"outcome": "unreadable", "good_bytes": 0, "cause": cause}),
        is_failure: true,
        ..Finding::default()
    })
}

/// The number of bytes that decode before any damage, and that damage.
pub fn decode_all(
    engine: &Arc<Engine>,
    source: &Arc<Source>,
    advance: &mut dyn FnMut(u64),
) -> io::Result<(u64, Option<Damage>)> {
    let mut blocks = source.content.table.blocks();
    let mut good_bytes = 0;
    let decoded = whole::for_each_chunk(engine, source, 0..source.content.size(), |chunk| {
        good_bytes += chunk.len() as u64;
        advance(
            blocks
                .next()
                .map_or(0, |block| block.frame.total_len() as u64),
        );
        Ok(())
    });
    match decoded {
        Ok(()) => Ok((good_bytes, None)),
        Err(ReadError::Damaged(damage)) => Ok((good_bytes, Some(damage))),
        Err(error) => Err(error.into()),
    }
}

fn verify(engine: &Arc<Engine>, path: &Path, advance: &mut dyn FnMut(u64)) -> io::Result<Finding> {
    let source = Source::open(path, false)?;
    let table = &source.content.table;
    let (good_bytes, damage) = decode_all(engine, &source, advance)?;
    let outcome = damage
        .as_ref()
        .map_or(table.outcome(), |damage| damage.outcome);
    let has_checksums = table.blocks().all(|block| block.frame.has_checksum());

    let mut notes = vec![match &damage {
        Some(damage) => format!("{damage}; {good_bytes} good bytes come before that"),
        None => format!("{}, {good_bytes} bytes", outcome.name()),
    }];
    notes.extend(table.warnings());
    if !has_checksums {
        notes.push("it has blocks with no checksums, where a flipped bit can go unseen".into());
    }
    Ok(Finding {
        text: Some(notes.join("; ")),
        json: json!({
            "outcome": outcome.name(),
            "good_bytes": good_bytes,
            "offset": damage.as_ref().map(|damage| damage.offset),
            "cause": damage.as_ref().map(|damage| &damage.cause),
            "has_checksums": has_checksums,
            "warnings": table.warnings(),
        }),
        is_failure: damage.is_some(),
        ..Finding::default()
    })
}
