use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::json;

use super::failure::Failure;
use super::options::{Excludes, ReadOptions};
use super::pipe;
use super::report::Finding;
use super::walk::{Purpose, Subject, Walk};
use crate::container::lzop::Header;
use crate::container::{Container, STANDARD_BLOCK};
use crate::index::{self, Table};
use crate::read::stream::Summary;
use crate::storage::Location;
use crate::storage::local::StoppableInput;
use crate::sys::shown;
use crate::tree::names;

/// Describe files from their headers, without decoding them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs info big.csv.lzo
  lzofs info --json /data | jq 'map(.decompressed_size) | add'")]
pub struct Args {
    /// Files, or folders to search for LZO files, as paths or URLs; - is standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<Location>,

    /// Print one JSON array
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    excludes: Excludes,

    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let library = &args.reading.library(args.reading.settings(false)?);
    let walk = Walk {
        library,
        roots: &args.paths,
        excludes: &args.excludes.globs,
        purpose: Purpose::Reading,
        as_json: args.json,
    };
    let examine = |path: &Path, subject, _: &mut dyn FnMut(u64)| match subject {
        Subject::File(opened) => {
            let content = library.content(&opened)?;
            let header = match content.table.container() {
                Some(Container::Lzop) => index::first_header(&*opened.object)?,
                _ => None,
            };
            let name = Some(opened.name().as_bytes());
            Ok(describe(name, &content.table, header, &content.summary()))
        }
        Subject::StandardInput => {
            let input = StoppableInput::open(path)?;
            let (mut table, header) = index::scan_pipe(&input)?;
            pipe::refuse_if_empty(&input, table.member_count(), &mut table.ending)?;
            Ok(describe(
                None,
                &table,
                header,
                &Summary::of(&table, Default::default()),
            ))
        }
    };
    walk.examine_all(examine, |cause| Finding {
        json: json!({"outcome": "unreadable", "cause": cause}),
        error: Some(cause),
        is_failure: true,
        ..Finding::default()
    })
}

fn describe(
    name: Option<&[u8]>,
    table: &Table,
    header: Option<Header>,
    summary: &Summary,
) -> Finding {
    let container = table.container().map(|container| match container {
        Container::Lzop => "lzop",
        Container::Hadoop => "hadoop",
    });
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
    let obstacles = hadoop_obstacles(name, table, header.as_ref(), largest_block);

    let or = |list: String, none: &str| {
        if list.is_empty() {
            none.to_owned()
        } else {
            list
        }
    };
    let mut lines = vec![damage.map_or(summary.outcome().name().to_owned(), ToString::to_string)];
    let mut line = |label: &str, value: String| lines.push(format!("  {label:<13} {value}"));
    if let Some(container) = container {
        line("container", container.to_owned());
    }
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
    }
    if container.is_some() {
        let none = match summary.crc.covers_all() {
            true => "none of its own, but those of its .crc",
            false => "none, so a flipped bit can go unseen",
        };
        line("checksums", or(checksums.join(", "), none));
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
    summary
        .warnings(false)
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
    Finding {
        text: Some(lines.join("\n")),
        json: json!({
            "outcome": summary.outcome().name(),
            "offset": damage.map(|damage| damage.offset),
            "cause": damage.map(|damage| &damage.cause),
            "container": container,
            "header": header,
            "members": table.member_count(),
            "blocks": table.block_count(),
            "stored_blocks": stored_blocks,
            "largest_block": largest_block,
            "compressed_size": table.file_size,
            "decompressed_size": table.content_len,
            "checksums": checksums,
            "warnings": summary.warnings(false),
            "hadoop_obstacles": obstacles,
        }),
        is_failure: damage.is_some(),
        ..Finding::default()
    }
}

/// Hadoop picks its codec by a name's suffix, letter for letter.
fn naming_obstacle(name: &[u8], table: &Table) -> Option<&'static str> {
    match table.container() {
        Some(Container::Lzop) if !name.ends_with(b".lzo") => {
            Some("it decodes lzop only under a name that ends in .lzo, in lower case")
        }
        Some(Container::Hadoop) if !names::is_deflate_name(name) => {
            Some("it decodes LzoCodec framing only under a name that ends in .lzo_deflate")
        }
        None if table.file_size == 0 && !names::is_deflate_name(name) => {
            Some("it fails on a file of zero bytes, which has no header")
        }
        _ => None,
    }
}

fn hadoop_obstacles(
    name: Option<&[u8]>,
    table: &Table,
    header: Option<&Header>,
    largest_block: usize,
) -> Vec<String> {
    let mut obstacles = Vec::new();
    obstacles.extend(
        name.and_then(|name| naming_obstacle(name, table))
            .map(str::to_owned),
    );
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
