use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::failure::Failure;
use super::options::Threads;
use super::report::Finding;
use super::{verify, walk};
use crate::index::hadoop::{self, Existing};
use crate::read::{Engine, Source};
use crate::sys::{self, shown};

/// Write Hadoop's .lzo.index files
#[derive(clap::Args)]
#[command(
    after_help = "An index that is right is left alone, and a stale one is replaced.

Examples:
  lzofs index /data
  lzofs index --check --json /data"
)]
pub struct Args {
    /// Files, or folders to search for .lzo files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Write nothing; exit with 1 if an index is missing or stale
    #[arg(long)]
    check: bool,

    /// Also decode each file, and fail it if a block is corrupt
    #[arg(long)]
    verify: bool,

    /// Index the whole blocks of a truncated file, as Hadoop would read them
    #[arg(long)]
    allow_truncated: bool,

    /// Print one JSON array
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let threads = args.threads.count();
    let engine = Engine::for_commands(threads);
    let examine = |path: &Path, advance: &mut dyn FnMut(u64)| index(args, &engine, path, advance);
    walk::examine_all(&args.paths, threads, args.json, examine, |cause| Finding {
        json: json!({"status": "failed", "cause": cause}),
        error: Some(cause),
        is_failure: true,
        ..Finding::default()
    })
}

fn index(
    args: &Args,
    engine: &Arc<Engine>,
    path: &Path,
    advance: &mut dyn FnMut(u64),
) -> io::Result<Finding> {
    let source = Source::open(path, args.allow_truncated)?;
    let (content, table) = (&source.content, &source.content.table);
    if let Some((damage, _)) = content.lost_tail() {
        return Err(io::Error::other(damage.clone()));
    }
    if table.member_count() > 1 {
        return Err(several_members(path, table.member_count()));
    }
    if args.verify
        && let (_, Some(damage)) = verify::decode_all(engine, &source, advance)?
    {
        return Err(io::Error::other(damage));
    }

    let (dir, name) = crate::storage::local::open_parent(path)?;
    let index = hadoop::encode(table);
    let (status, is_failure) = match hadoop::compare(&dir, name, &index) {
        Existing::Current => ("current", false),
        Existing::Missing if args.check => ("missing", true),
        Existing::Stale if args.check => ("stale", true),
        existing => {
            let (_, now) = sys::open_regular(&dir, name.as_ref(), true)?;
            if now.version != content.status.version && !args.allow_truncated {
                return Err(io::Error::other(
                    "the file changed while it was being indexed",
                ));
            }
            hadoop::write(&dir, name, &content.status, &index)
                .map_err(|error| io::Error::other(format!("cannot write its index: {error}")))?;
            (
                if existing == Existing::Stale {
                    "replaced"
                } else {
                    "written"
                },
                false,
            )
        }
    };
    let warnings = content.warnings();
    Ok(Finding {
        text: Some(format!("index {status}, {} blocks", table.block_count())),
        json: json!({"status": status, "blocks": table.block_count(), "warnings": warnings}),
        warnings,
        is_failure,
        error: None,
    })
}

/// The rewrite goes to a new name, so that a failure in the pipe loses nothing.
fn several_members(path: &Path, count: usize) -> io::Error {
    // A name must not pass for an option.
    let path = Path::new(if path.to_string_lossy().starts_with('-') {
        "."
    } else {
        ""
    })
    .join(path);
    io::Error::other(format!(
        "it has {count} members, and Hadoop would read only the first. Rewrite it as one: \
         lzofs cat {} | lzofs compress --index -o {}",
        shown(&path),
        shown(&path.with_extension("single.lzo")),
    ))
}
