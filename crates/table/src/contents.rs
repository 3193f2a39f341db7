//! What a table's file holds, and under which codec, from its name or else from its headers.

use std::os::unix::ffi::OsStrExt;

use lzofs_codec::Codec;
use lzofs_core::client::Client;
use lzofs_core::compression::Compression;
use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_format::parquet::{chunk, column, file, row_group};
use lzofs_format::sniff::{self, SolidCodec};
use lzofs_format::thrift::{Struct, signed_varint, varint};
use lzofs_storage::Object;

use crate::files::DataFile;
use crate::ticket;

/// Enough for nearly every header or footer, in one request.
const FIRST_READ: u64 = 16 << 10;
const MAX_METADATA: u64 = 64 << 20;
const OTHER: &str = "other";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Text,
    SequenceFile,
    RcFile,
    Parquet,
    Orc,
    Avro,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::SequenceFile => "sequencefile",
            Self::RcFile => "rcfile",
            Self::Parquet => "parquet",
            Self::Orc => "orc",
            Self::Avro => "avro",
        }
    }

    fn of(head: &[u8]) -> Self {
        match (sniff::binary_table_format(head), head.first()) {
            (None, _) => Self::Text,
            (Some(name), _) if name.ends_with("RCFile") => Self::RcFile,
            (_, Some(b'S')) => Self::SequenceFile,
            (_, Some(b'P')) => Self::Parquet,
            _ if head.starts_with(b"ORC") => Self::Orc,
            _ => Self::Avro,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Contents {
    pub format: Format,
    /// For a container format, the one inside.
    pub codec: &'static str,
}

impl Contents {
    /// A name with a codec's suffix is not opened.
    pub fn of(client: &Client, file: &DataFile) -> Result<Self> {
        let name = file.below_source.file_name().unwrap_or_default().as_bytes();
        let text = |compression: std::result::Result<_, _>| Self {
            format: Format::Text,
            codec: compression.map_or(OTHER, codec_of_text),
        };
        match Compression::in_table(name, &[]) {
            Ok(Compression::Text) => {}
            by_suffix => return Ok(text(by_suffix)),
        }
        let object = &*ticket::reopen(client, &file.location, &file.ticket)?.object;
        let head = object.bytes_at(0, FIRST_READ)?;
        let magic = &head[..head.len().min(sniff::HEAD)];
        let format = Format::of(magic);
        let codec = match format {
            Format::Text => return Ok(text(Compression::in_table(name, magic))),
            Format::SequenceFile | Format::RcFile => hadoop_codec(&head),
            Format::Parquet if head.starts_with(b"PARE") => Some(OTHER),
            Format::Parquet => parquet_codec(&parquet_footer(object)?),
            Format::Orc => orc_codec(&last_bytes(object, 256)?),
            Format::Avro => match avro_codec(&head) {
                // The schema may come first, and be long.
                None => avro_codec(&object.bytes_at(0, 4 << 20)?),
                codec => codec,
            },
        };
        let codec = codec.ok_or_else(|| malformed(format))?;
        Ok(Self { format, codec })
    }

    pub fn needs_lzo(self) -> bool {
        self.codec == "lzo"
    }
}

fn malformed(format: Format) -> Error {
    let cause = format!(
        "it starts as {} does, but its header or footer is malformed",
        format.name()
    );
    Damage::new(Outcome::Unreadable, 0, cause).into()
}

fn codec_of_text(compression: Compression) -> &'static str {
    match compression {
        Compression::Text => "none",
        Compression::Blocks(Codec::Lzo1x) => "lzo",
        Compression::Blocks(Codec::Snappy) => "snappy",
        Compression::Blocks(Codec::Lz4) => "lz4",
        Compression::Solid(SolidCodec::Zlib) => "deflate",
        Compression::Solid(codec) => codec.name(),
    }
}

fn last_bytes(object: &dyn Object, len: u64) -> Result<Vec<u8>> {
    object.bytes_at(object.status().size().saturating_sub(len), len)
}

/// After its magic, a SequenceFile names two classes and has two flags, and an RCFile has one flag.
/// The first flag says whether a codec's class follows.
fn hadoop_codec(head: &[u8]) -> Option<&'static str> {
    fn class<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
        let len = match *input.split_off_first()? {
            // Hadoop's mark for a length in one further byte.
            0x8f => *input.split_off_first()?,
            len => len,
        };
        input.split_off(..usize::from(len))
    }
    let (magic, mut rest) = head.split_first_chunk::<4>()?;
    let flags = match magic {
        [b'S', .., version] => {
            class(&mut rest).and(class(&mut rest))?;
            match version {
                // Before these, a file was not compressed, or had no choice of codec.
                ..2 => return Some("none"),
                2..5 if *rest.first()? != 0 => return Some("deflate"),
                _ => rest.split_off(..2)?,
            }
        }
        _ => rest.split_off(..1)?,
    };
    if flags[0] == 0 {
        return Some("none");
    }
    let class = String::from_utf8_lossy(class(&mut rest)?).to_lowercase();
    let name = class.rsplit('.').next()?;
    Some(match name.trim_end_matches("codec") {
        "default" | "deflate" => "deflate",
        "zstandard" => "zstd",
        _ => known_codec(name),
    })
}

fn known_codec(name: &str) -> &'static str {
    let known = ["lzo", "snappy", "lz4", "gzip", "bzip2", "zstd", "deflate"];
    known
        .into_iter()
        .find(|known| name.contains(known))
        .unwrap_or(OTHER)
}

/// The header is a map, in blocks of pairs.
fn avro_codec(head: &[u8]) -> Option<&'static str> {
    fn bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
        let len = usize::try_from(signed_varint(input)?).ok()?;
        input.split_off(..len)
    }
    let mut rest = head.get(4..)?;
    loop {
        let count = signed_varint(&mut rest)?;
        match count {
            0 => return Some("none"),
            // The block's length follows.
            ..0 => drop(signed_varint(&mut rest)?),
            1.. => {}
        }
        for _ in 0..count.unsigned_abs() {
            match (bytes(&mut rest)?, bytes(&mut rest)?) {
                (b"avro.codec", b"null") => return Some("none"),
                (b"avro.codec", b"zstandard") => return Some("zstd"),
                (b"avro.codec", name) => return Some(known_codec(&String::from_utf8_lossy(name))),
                _ => {}
            }
        }
    }
}

/// The last byte is the length of a message in Protocol Buffers, whose field 2 is the codec.
fn orc_codec(tail: &[u8]) -> Option<&'static str> {
    let (&len, tail) = tail.split_last()?;
    let mut message = tail.get(tail.len().checked_sub(len.into())?..)?;
    message.ends_with(b"ORC").then_some(())?;
    while !message.is_empty() {
        let (tag, number) = (varint(&mut message)?, varint(&mut message)?);
        match (tag >> 3, tag & 7) {
            (2, 0) => {
                let codecs = ["none", "deflate", "snappy", "lzo", "lz4", "zstd"];
                return Some(codecs.get(number as usize).unwrap_or(&OTHER));
            }
            (_, 0) => {}
            (_, 2) => drop(message.split_off(..number as usize)?),
            _ => return None,
        }
    }
    Some("none")
}

/// The metadata before a Parquet file's last eight bytes, which hold its length and the magic.
pub fn parquet_footer(object: &dyn Object) -> Result<Vec<u8>> {
    let mut tail = last_bytes(object, 4 * FIRST_READ)?;
    let len = tail.strip_suffix(b"PAR1").and_then(<[u8]>::last_chunk);
    let len = u64::from(u32::from_le_bytes(
        *len.ok_or_else(|| malformed(Format::Parquet))?,
    ));
    if len + 12 > object.status().size() {
        return Err(malformed(Format::Parquet));
    } else if len > MAX_METADATA {
        return Err(Error::failed("its footer is past the limit of 64 MiB"));
    } else if len + 8 > tail.len() as u64 {
        tail = last_bytes(object, len + 8)?;
    }
    Ok(tail[tail.len() - 8 - len as usize..tail.len() - 8].to_vec())
}

/// Each column of each row group has its own. Any LZO counts, and otherwise the first.
fn parquet_codec(mut footer: &[u8]) -> Option<&'static str> {
    let codecs = ["none", "snappy", "gzip", "lzo", OTHER, "lz4", "zstd", "lz4"];
    let (metadata, mut found) = (Struct::parse(&mut footer)?, "none");
    for group in metadata.children(file::ROW_GROUPS)? {
        for chunk in group?.children(row_group::CHUNKS)? {
            let number = chunk?
                .child(chunk::COLUMN)
                .and_then(|column| column.integer(column::CODEC));
            let codec = number.and_then(|number| codecs.get(number as usize));
            match *codec.unwrap_or(&OTHER) {
                "lzo" => return Some("lzo"),
                codec if found == "none" => found = codec,
                _ => {}
            }
        }
    }
    Some(found)
}
