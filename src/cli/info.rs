use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::failure::Failure;
use super::report::Finding;
use super::walk;
use crate::container::lzop::{Header, STANDARD_BLOCK};
use crate::index::{self, Table};
use crate::read::Source;
use crate::sys::{self, shown};

/// Describe files from their headers, without decoding them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs info big.csv.lzo
  lzofs info --json /data | jq 'map(.decompressed_size) | add'")]
pub struct Args {
    /// Files, or folders to search for .lzo files
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let examine = |path: &Path, _: &mut dyn FnMut(u64)| describe(path);
    walk::examine_all(&args.paths, sys::cores(), args.json, examine, |cause| {
        Finding {
            json: json!({"outcome": "unreadable", "cause": cause}),
            error: Some(cause),
            is_failure: true,
            ..Finding::default()
        }
    })
}

fn describe(path: &Path) -> io::Result<Finding> {
    let source = Source::open(path, false)?;
    let table = &source.content.table;
    let header = index::first_header(&*source.file, table.file_size)?;
    let damage = table.ending.damage();
    let largest_block = table
        .blocks()
        .map(|b| b.frame.decoded_len)
        .max()
        .unwrap_or(0);
    let stored_blocks = table.blocks().filter(|b| b.frame.is_stored()).count();
    let checksums = header
        .as_ref()
        .map_or(Vec::new(), |h| h.format.checksum_names());
    let obstacles = hadoop_obstacles(table, header.as_ref(), largest_block);

    let or = |list: String, none: &str| {
        if list.is_empty() {
            none.to_owned()
        } else {
            list
        }
    };
    let mut lines = vec![damage.map_or(table.outcome().name().to_owned(), ToString::to_string)];
    let mut line = |label: &str, value: String| lines.push(format!("  {label:<13} {value}"));
    if let Some(header) = &header {
        line("name", shown(OsStr::from_bytes(&header.name)).to_string());
        line(
            "written by",
            format!(
                "lzop {:#06x}, LZO {:#06x}",
                header.version, header.library_version
            ),
        );
        let level = header
            .level
            .map_or("none".to_owned(), |level| level.to_string());
        line(
            "method",
            format!(
                "{}, level {level}, filter {}",
                header.method,
                header.format.filter()
            ),
        );
        line(
            "mode, mtime",
            format!("{:o}, {}", header.mode, header.mtime),
        );
        line(
            "checksums",
            or(checksums.join(", "), "none, so a flipped bit can go unseen"),
        );
    }
    line("members", table.member_count().to_string());
    line(
        "blocks",
        format!(
            "{}, {stored_blocks} stored, the largest of {largest_block} bytes",
            table.block_count()
        ),
    );
    line("compressed", format!("{} bytes", table.file_size));
    line("decompressed", format!("{} bytes", table.content_len));
    table
        .warnings()
        .into_iter()
        .for_each(|warning| line("warning", warning));
    line("Hadoop", or(obstacles.join("; "), "reads it"));

    let header = header.map(|header| {
        json!({
            "name": String::from_utf8_lossy(&header.name),
            "version": header.version,
            "library_version": header.library_version,
            "method": header.method,
            "level": header.level,
            "flags": header.flags,
            "filter": header.format.filter(),
            "mode": header.mode,
            "mtime": header.mtime,
        })
    });
    Ok(Finding {
        text: Some(lines.join("\n")),
        json: json!({
            "outcome": table.outcome().name(),
            "offset": damage.map(|damage| damage.offset),
            "cause": damage.map(|damage| &damage.cause),
            "header": header,
            "members": table.member_count(),
            "blocks": table.block_count(),
            "stored_blocks": stored_blocks,
            "largest_block": largest_block,
            "compressed_size": table.file_size,
            "decompressed_size": table.content_len,
            "checksums": checksums,
            "warnings": table.warnings(),
            "hadoop_obstacles": obstacles,
        }),
        is_failure: damage.is_some(),
        ..Finding::default()
    })
}

fn hadoop_obstacles(table: &Table, header: Option<&Header>, largest_block: usize) -> Vec<String> {
    let mut obstacles = Vec::new();
    obstacles.extend(
        table
            .ending
            .damage()
            .map(|d| format!("the file is {}", d.outcome.name())),
    );
    if table.member_count() > 1 {
        obstacles.push("it reads only the first member, and silently drops the others".into());
    }
    obstacles.extend(
        header
            .into_iter()
            .flat_map(Header::refused_by_hadoop)
            .map(|feature| format!("it refuses {feature}")),
    );
    if largest_block > STANDARD_BLOCK {
        obstacles.push(format!(
            "it needs io.compression.codec.lzo.buffersize of at least {largest_block}"
        ));
    }
    obstacles
}
