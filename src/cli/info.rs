use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lzofs_core::compression::hadoop_codec;
use lzofs_core::names;
use lzofs_core::read::stream::Summary;
use lzofs_core::scan;
use lzofs_format::error::Tolerance;
use lzofs_format::lzop::Header;
use lzofs_format::{BlockMap, Container, STANDARD_BLOCK};
use lzofs_storage::local::StoppableInput;
use lzofs_storage::{Location, shown};
use lzofs_table::Wanted;
use serde_json::json;

use super::failure::Failure;
use super::location::LocationParser;
use super::pipe;
use super::report::Finding;
use super::walk::{Subject, Walk, WalkOptions};

/// Describe files from their headers, without decoding them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lzofs info big.csv.lzo
  lzofs info --json /data | jq 'map(.decompressed_size) | add'")]
pub struct Args {
    /// Files, or folders to search for LZO files, as paths or URLs; - is standard input
    #[arg(required = true, value_name = "FILE", value_parser = LocationParser)]
    paths: Vec<Location>,

    #[command(flatten)]
    walk: WalkOptions,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let settings = args.walk.reading.settings(false)?;
    let walk = Walk::new(&args.walk, settings, Wanted::LzoFiles);
    let examine = |path: &Path, subject, _: &mut dyn FnMut(u64)| match subject {
        Subject::File(opened) => {
            let layout = walk.client.layout(&opened)?;
            let header = match layout.map.container() {
                Some(Container::Lzop) => scan::first_header(&*opened.object)?,
                _ => None,
            };
            let name = Some(opened.name().as_bytes());
            Ok(describe(name, &layout.map, header, &layout.summary()))
        }
        Subject::StandardInput => {
            let input = StoppableInput::open(path)?;
            let (mut map, header) = BlockMap::of_pipe(&input)?;
            pipe::refuse_if_empty(&input, map.member_count(), &mut map.ending)?;
            Ok(describe(
                None,
                &map,
                header,
                &Summary::of(&map, Default::default()),
            ))
        }
    };
    walk.examine_all(&args.paths, examine, |cause| {
        Finding::failed(json!({"outcome": "unreadable", "cause": cause}), cause)
    })
}

fn describe(
    name: Option<&[u8]>,
    map: &BlockMap,
    header: Option<Header>,
    summary: &Summary,
) -> Finding {
    let container = map.container().map(|container| match container {
        Container::Lzop => "lzop",
        Container::Hadoop => "hadoop",
        Container::Plain => "none",
    });
    let codec = map.format().map(|format| format.codec().name());
    let damage = map.ending.damage();
    let largest_block = map.blocks().map(|b| b.frame.decoded_len).max().unwrap_or(0);
    let stored_blocks = map.blocks().filter(|b| b.frame.is_stored()).count();
    let checksums = header
        .as_ref()
        .map_or(Vec::new(), |h| h.format.checksum_names());
    let obstacles = hadoop_obstacles(name, map, header.as_ref(), largest_block);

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
    if let Some(codec) = codec {
        line("codec", codec.to_owned());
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
    line("members", map.member_count().to_string());
    line(
        "blocks",
        format!(
            "{}, {stored_blocks} stored, the largest of {largest_block} bytes",
            map.block_count()
        ),
    );
    line("compressed", format!("{} bytes", map.file_size));
    line("decompressed", format!("{} bytes", map.content_len));
    summary
        .warnings(Tolerance::Strict)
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
            "codec": codec,
            "header": header,
            "members": map.member_count(),
            "blocks": map.block_count(),
            "stored_blocks": stored_blocks,
            "largest_block": largest_block,
            "compressed_size": map.file_size,
            "decompressed_size": map.content_len,
            "checksums": checksums,
            "warnings": summary.warnings(Tolerance::Strict),
            "hadoop_obstacles": obstacles,
        }),
        is_failure: damage.is_some(),
        ..Finding::default()
    }
}

/// Hadoop picks its codec by a name's suffix, letter for letter.
fn naming_obstacle(name: &[u8], map: &BlockMap) -> Option<&'static str> {
    let is_named_for_hadoop = names::is_deflate_name(name) || hadoop_codec(name).is_some();
    match map.container() {
        Some(Container::Lzop) if !name.ends_with(b".lzo") => {
            Some("it decodes lzop only under a name that ends in .lzo, in lower case")
        }
        Some(Container::Hadoop) if !is_named_for_hadoop => {
            Some("it decodes LzoCodec framing only under a name that ends in .lzo_deflate")
        }
        None if map.file_size == 0 && !is_named_for_hadoop => {
            Some("it fails on a file of zero bytes, which has no header")
        }
        _ => None,
    }
}

fn hadoop_obstacles(
    name: Option<&[u8]>,
    map: &BlockMap,
    header: Option<&Header>,
    largest_block: usize,
) -> Vec<String> {
    let mut obstacles = Vec::new();
    obstacles.extend(
        name.and_then(|name| naming_obstacle(name, map))
            .map(str::to_owned),
    );
    obstacles.extend(
        map.ending
            .damage()
            .map(|d| format!("the file is {}", d.outcome.name())),
    );
    if map.member_count() > 1 {
        obstacles.push("it reads only the first member, and silently drops the others".into());
    }
    obstacles.extend(
        header
            .into_iter()
            .flat_map(Header::refused_by_hadoop)
            .map(|feature| format!("it refuses {feature}")),
    );
    if largest_block > STANDARD_BLOCK {
        let codec = name
            .and_then(hadoop_codec)
            .map_or("lzo", |codec| codec.name());
        let codec = codec.to_ascii_lowercase();
        obstacles.push(format!(
            "it needs io.compression.codec.{codec}.buffersize of at least {largest_block}"
        ));
    }
    obstacles
}
