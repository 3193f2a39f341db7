use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use lzofs_core::client::{Client, Source};
use lzofs_core::hadoop_index::{self, Existing, Obstacle};
use lzofs_core::names;
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Location, shown};
use lzofs_table::Wanted;
use serde_json::json;

use super::failure::Failure;
use super::location::LocationParser;
use super::report::Finding;
use super::verify;
use super::walk::{Subject, Walk, WalkOptions};

/// Write Hadoop's .lzo.index files
#[derive(clap::Args)]
#[command(
    after_help = "An index that is right is left alone, and a stale one is replaced.

Examples:
  lzofs index /data
  lzofs index --check --json /data"
)]
pub struct Args {
    /// Files, or folders to search for .lzo files, as paths or URLs
    #[arg(required = true, value_name = "PATH", value_parser = LocationParser)]
    paths: Vec<Location>,

    /// Write nothing; exit with 1 if an index is missing or stale
    #[arg(long)]
    check: bool,

    /// Scan nothing; only name the files, so that many machines can share the work
    #[arg(long, conflicts_with_all = ["check", "verify"])]
    list: bool,

    /// Also decode each file, and fail it if a block is corrupt
    #[arg(long)]
    verify: bool,

    /// Index the whole blocks of a truncated file, as Hadoop would read them
    #[arg(long)]
    allow_truncated: bool,

    #[command(flatten)]
    walk: WalkOptions,
}

pub fn run(args: &Args) -> std::result::Result<(), Failure> {
    let settings = args.walk.reading.settings(args.allow_truncated)?;
    let walk = Walk::new(&args.walk, settings, Wanted::Indexable);
    let examine = |path: &Path, subject, advance: &mut dyn FnMut(u64)| match subject {
        Subject::File(_) if args.list => Ok(Finding {
            text: Some("listed".into()),
            json: json!({"status": "listed"}),
            ..Finding::default()
        }),
        Subject::File(opened) => index(args, &walk.client, path, &opened, advance),
        Subject::StandardInput => Err(Error::failed("a pipe has no place for an index")),
    };
    walk.examine_all(&args.paths, examine, |cause| {
        Finding::failed(json!({"status": "failed", "cause": cause}), cause)
    })
}

fn index(
    args: &Args,
    client: &Arc<Client>,
    path: &Path,
    opened: &Source,
    advance: &mut dyn FnMut(u64),
) -> Result<Finding> {
    let (folder, name) = (&*opened.folder, opened.name());
    if names::is_deflate_name(name.as_bytes()) {
        return Ok(passed_over("Hadoop has no index for .lzo_deflate files"));
    }
    let layout = client.layout(opened)?;
    let map = &layout.map;
    match hadoop_index::check_indexable(map, client.settings.tolerance()) {
        Err(Obstacle::Damaged(damage)) => return Err(damage.into()),
        Err(obstacle @ Obstacle::SeveralMembers(_)) => return Err(with_rewrite(path, &obstacle)),
        Err(obstacle @ Obstacle::NotLzop) => return Ok(passed_over(&obstacle.to_string())),
        Ok(()) => {}
    }
    if args.verify {
        let (_, summary) = verify::decode_all(client, opened, advance)?;
        if let Some((damage, _)) = summary.ending.loss(client.settings.tolerance()) {
            return Err(damage.clone().into());
        }
    }

    let index = hadoop_index::encode(map);
    let (status, is_failure) = match hadoop_index::compare(folder, name, &index)? {
        Existing::Current => ("current", false),
        Existing::Missing if args.check => ("missing", true),
        Existing::Stale if args.check => ("stale", true),
        existing => {
            let now = folder.stat(name)?.map(|status| status.version);
            if now != Some(layout.status.version) && !args.allow_truncated {
                return Err(Error::failed("the file changed while it was being indexed"));
            }
            hadoop_index::write(folder, name, &layout.status, &index)
                .map_err(|error| error.about("cannot write its index"))?;
            match existing {
                Existing::Stale => ("replaced", false),
                _ => ("written", false),
            }
        }
    };
    let warnings = layout.warnings();
    Ok(Finding {
        text: Some(format!("index {status}, {} blocks", map.block_count())),
        json: json!({"status": status, "blocks": map.block_count(), "warnings": warnings}),
        warnings,
        is_failure,
        error: None,
    })
}

fn passed_over(reason: &str) -> Finding {
    let warnings = vec![format!("passed over: {reason}")];
    Finding {
        json: json!({"status": "skipped", "warnings": warnings}),
        warnings,
        ..Finding::default()
    }
}

/// The rewrite goes to a new name, so that a failure in the pipe loses nothing.
fn with_rewrite(path: &Path, obstacle: &Obstacle) -> Error {
    // A name must not pass for an option.
    let path = match path.as_os_str().as_bytes() {
        [b'-', ..] => &Path::new(".").join(path),
        _ => path,
    };
    Error::failed(format!(
        "{obstacle}. Rewrite it as one: \
         lzofs cat {} | lzofs compress --index -o {}",
        shown(path),
        shown(&path.with_extension("single.lzo")),
    ))
}
