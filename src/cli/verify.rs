use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use lzofs_core::client::{Client, Settings, Source};
use lzofs_core::compression::Compression;
use lzofs_core::part::{Access, Part, Portion};
use lzofs_core::read::stream::{Event, Summary};
use lzofs_format::Ending;
use lzofs_format::error::{Error, Result, Tolerance};
use lzofs_storage::Location;
use lzofs_table::Wanted;
use lzofs_threads::sync::Mutex;
use serde_json::json;

use super::failure::{Failure, complain};
use super::location::LocationParser;
use super::report::Finding;
use super::walk::{Subject, Walk, WalkOptions, files};
use super::{pipe, salvage};

/// Decode files completely and report each one's outcome
#[derive(clap::Args)]
#[command(
    after_help = "Outcomes: ok, warning, truncated, corrupt, unreadable. The last three exit with 1.

Examples:
  lzofs verify big.csv.lzo
  lzofs verify --json /data | jq -r '.[] | select(.outcome != \"ok\") | .path'"
)]
pub struct Args {
    /// Files, or folders to search for LZO files, as paths or URLs; - is standard input
    #[arg(required = true, value_name = "PATH", value_parser = LocationParser)]
    paths: Vec<Location>,

    /// Check every file that `cat --table` would decode, and count the others by kind
    #[arg(long)]
    table: bool,

    /// Go on after damage, and report the gaps that `cat --salvage` would leave
    #[arg(long, conflicts_with = "table")]
    salvage: bool,

    #[command(flatten)]
    walk: WalkOptions,
}

pub fn run(args: &Args) -> std::result::Result<(), Failure> {
    let settings = Settings {
        trusts_store: false,
        ..args.walk.reading.settings(false)?
    };
    let wanted = match args.table {
        true => Wanted::Table,
        false => Wanted::LzoFiles,
    };
    let walk = Walk::new(&args.walk, settings, wanted);
    let client = &walk.client;
    let unchecked = Mutex::new(BTreeMap::new());
    let pass_over = |kind| {
        *unchecked.lock().entry(kind).or_insert(0) += 1;
        Ok(Finding::default())
    };
    let examine = |path: &Path, subject, advance: &mut dyn FnMut(u64)| {
        if args.salvage {
            let saved = salvage::run(client, path, subject, |_| Ok::<(), Error>(()), |_| {});
            return Ok(saved?.finding());
        }
        let (good_bytes, summary) = match subject {
            Subject::File(opened) if args.table => match client.recognize(opened, true)? {
                Ok(opened) if opened.compression == Compression::Text => {
                    return pass_over("plain text");
                }
                Ok(opened) => decode_all(client, &opened, advance)?,
                Err(format) => return pass_over(format),
            },
            Subject::File(opened) => decode_all(client, &opened, advance)?,
            Subject::StandardInput => decode_pipe(path, client.settings.threads)?,
        };
        Ok(finding(good_bytes, summary, client.settings.tolerance()))
    };
    let outcome = walk.examine_all(&args.paths, examine, |cause| Finding {
        text: Some(format!("unreadable: {cause}")),
        json: json!({"outcome": "unreadable", "good_bytes": 0, "cause": cause}),
        is_failure: true,
        ..Finding::default()
    });
    for (kind, count) in unchecked.into_inner() {
        complain(format_args!("not checked: {} ({kind})", files(count)));
    }
    outcome
}

/// The number of bytes that decode before any damage, and a summary that ends with that damage.
pub fn decode_all(
    client: &Arc<Client>,
    opened: &Source,
    advance: &mut dyn FnMut(u64),
) -> Result<(u64, Summary)> {
    let mut reader =
        Part::new(client, opened, Portion::Whole).open(Access::Through(0..u64::MAX))?;
    let (mut good_bytes, mut passed) = (0, 0);
    loop {
        match reader.slice_at(good_bytes) {
            Ok(Some(slice)) => good_bytes += slice.len() as u64,
            Ok(None) => return Ok((good_bytes, reader.summary())),
            Err(error) => return Ok((good_bytes, ending_in(error, reader.summary())?)),
        }
        let offset = reader.offset_in_file(good_bytes);
        advance(offset - std::mem::replace(&mut passed, offset));
    }
}

fn decode_pipe(path: &Path, threads: usize) -> Result<(u64, Summary)> {
    let (mut good_bytes, mut so_far) = (0, Summary::default());
    let decoded = pipe::decompress(path, threads, |event| {
        match event {
            Event::Member(_) => so_far.members += 1,
            Event::Block(frame, content) => {
                good_bytes += content.len() as u64;
                so_far.has_unchecked_blocks |= !frame.has_checksum();
            }
        }
        Ok(())
    });
    let summary = decoded.or_else(|error| ending_in(error, so_far))?;
    Ok((good_bytes, summary))
}

/// Damage is an outcome. Any other error is a failure to find one.
fn ending_in(error: Error, so_far: Summary) -> Result<Summary> {
    let Error::Damaged(damage) = error else {
        return Err(error);
    };
    let ending = Ending::Damaged { damage, lost: 1 };
    Ok(Summary { ending, ..so_far })
}

fn finding(good_bytes: u64, mut summary: Summary, tolerance: Tolerance) -> Finding {
    if summary.ending.damage().is_some() && summary.ending.loss(tolerance).is_none() {
        summary.ending = Ending::Clean;
    }
    let (damage, outcome) = (summary.ending.damage(), summary.outcome());
    let (has_checksums, warnings) = (summary.has_checksums(), summary.warnings(tolerance));
    let mut notes = vec![match damage {
        Some(damage) => format!(
            "{}; {good_bytes} good bytes come before that{}{}",
            damage.without_advice(),
            damage.advice("--allow-unterminated", "--allow-truncated"),
            salvage::hint(damage)
        ),
        None => format!("{}, {good_bytes} bytes", outcome.name()),
    }];
    notes.extend_from_slice(&warnings);
    if !has_checksums {
        notes.push("it has blocks with no checksums, where a flipped bit can go unseen".into());
    }
    Finding {
        text: Some(notes.join("; ")),
        json: json!({
            "outcome": outcome.name(),
            "good_bytes": good_bytes,
            "offset": damage.map(|damage| damage.offset),
            "cause": damage.map(|damage| &damage.cause),
            "has_checksums": has_checksums,
            "warnings": warnings,
        }),
        is_failure: damage.is_some(),
        ..Finding::default()
    }
}
