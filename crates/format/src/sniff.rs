//! Telling what a file is from its first bytes: to pick its decoder in a table, and so that an error
//! says what went wrong upstream.

use lzofs_codec::Codec;
use memchr::memmem;

use super::{Frame, Input, MAX_FRAME_HEADER, STANDARD_BLOCK};
use crate::error::Result;

/// How many bytes it takes to tell.
pub const HEAD: usize = 512;

/// A format that can be decoded only from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SolidCodec {
    Gzip,
    Bzip2,
    Zstd,
    /// Hadoop's `.deflate`. It has no magic to speak of, so only a name picks it.
    Zlib,
    Lz4Frames,
}

impl SolidCodec {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Zstd => "zstd",
            Self::Zlib => "zlib",
            Self::Lz4Frames => "lz4",
        }
    }

    /// The one whose magic starts `head`.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // A line of text may start with the letters, but not with the magic of a block or an end.
            [b'B', b'Z', b'h', _, rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Some(Self::Bzip2)
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4Frames),
            _ => None,
        }
    }
}

pub const LZO_SEQUENCE_FILE: &str = "a Hadoop SequenceFile with LZO";

/// Formats that lzofs does not read.
const SIGNATURES: [(&[u8], &str); 4] = [
    (b"\xfd7zXZ\x00", "xz"),
    (b"PK\x03\x04", "zip"),
    (b"\xff\x06\x00\x00sNaPpY", "Snappy's own frames"),
    (b"\x89LZO", "lzop with its line ends converted in transfer"),
];

/// Hive's text has the bytes 1 to 8 between values, and other text has escapes and separators.
fn is_rare_in_text(byte: &u8) -> bool {
    matches!(byte, 0 | 0x0e..=0x1a)
}

/// The format of a file of rows or columns that is not text. Their magics are letters, with which a
/// line of text may start too, so the rest of `head` must agree.
pub fn binary_table_format(head: &[u8]) -> Option<&'static str> {
    let holds = |text: &[u8]| memmem::find(head, text).is_some();
    let format = match head {
        [b'O', b'b', b'j', 1, ..] if holds(b"avro.") => "Avro",
        [b'P', b'A', b'R', b'1' | b'E', ..] => "Parquet",
        [b'O', b'R', b'C', ..] => "ORC",
        [b'R', b'C', b'F', 1, ..] => "an RCFile",
        [b'S', b'E', b'Q', 1..=6, ..] if holds(b".RCFile$") => "an RCFile",
        [b'S', b'E', b'Q', 1..=6, ..] if holds(b".Lzo") => LZO_SEQUENCE_FILE,
        [b'S', b'E', b'Q', 1..=6, ..] => "a Hadoop SequenceFile",
        _ => return None,
    };
    head.iter().any(is_rare_in_text).then_some(format)
}

/// The name of the format whose magic starts `head`.
pub fn signature(head: &[u8]) -> Option<&'static str> {
    let known = SIGNATURES.iter().find(|(magic, _)| head.starts_with(magic));
    (known.map(|(_, kind)| *kind))
        .or_else(|| SolidCodec::of(head).map(SolidCodec::name))
        .or_else(|| binary_table_format(head))
}

/// What a file is if it cannot be text. Text may be in any encoding, and hold stray zeros.
pub fn other_than_text(head: &[u8]) -> Option<&'static str> {
    let is_utf16 = head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff");
    let is_utf8 = str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    let rare = head
        .iter()
        .filter(|&byte| *byte != 0 && is_rare_in_text(byte));
    match signature(head) {
        Some(kind) => Some(kind),
        None if head.starts_with(&[0; 4]) => Some("zeros"),
        None if Frame::first_of_group(Codec::Snappy, head).is_some() && head[0] == 0 => {
            Some("one of Hadoop's block codecs, without the suffix that says which")
        }
        // One byte in twenty of compressed data is rare in text.
        None => (!is_utf8 && !is_utf16 && rare.count() > head.len() / 64).then_some("binary data"),
    }
}

/// For a file that was expected to be lzop's, or Hadoop's under `codec`.
pub(crate) fn describe(input: &mut impl Input, codec: Codec) -> Result<String> {
    let looks = looks_like(input, codec)?.map(|kind| format!("; it looks like {kind}"));
    let looks = looks.unwrap_or_default();
    Ok(match codec {
        Codec::Lzo1x => format!("not an lzop file or an LzoCodec stream{looks}"),
        _ => format!(
            "not a sound stream of Hadoop's {} codec{looks}",
            codec.name()
        ),
    })
}

fn looks_like(input: &mut impl Input, expected: Codec) -> Result<Option<&'static str>> {
    let head = input.peek(0, HEAD)?;
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    let frame = match (signature(head), Frame::first_of_group(Codec::Lzo1x, head)) {
        (Some(kind), _) => return Ok(Some(kind)),
        _ if head.iter().all(|&byte| byte == 0) => return Ok(Some("zeros")),
        _ if head.iter().all(is_text) => return Ok(Some("plain text")),
        (None, Some(frame)) if expected == Codec::Lzo1x => frame,
        (None, _) => return Ok(None),
    };
    let is_snappy = Codec::Snappy.decoded_len(&head[8..]) == Ok(frame.decoded_len);

    // In lzop's frames, checksums push the end of the payload back.
    let end_marker = Codec::Lzo1x.end_marker();
    let edge = (frame.total_len() - end_marker.len()) as u64;
    let edge = input.peek(edge, MAX_FRAME_HEADER)?;
    let mut shifted = (4..=16).step_by(4).filter_map(|shift| edge.get(shift..));
    let is_stored = [frame.decoded_len, frame.payload_len] == [STANDARD_BLOCK; 2];
    let is_lzop = is_stored || shifted.any(|bytes| bytes.starts_with(end_marker));
    Ok(Some(match (is_lzop, is_snappy) {
        (true, _) => "a piece from the middle of an lzop file",
        (false, true) => "Hadoop's Snappy codec",
        (false, false) => "Hadoop's LZ4 or Snappy codec",
    }))
}
