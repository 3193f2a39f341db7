//! Naming data that is not LZO, so that the error says what went wrong upstream.

use lzofs_codec::Codec;

use super::{Frame, Input, MAX_FRAME_HEADER, STANDARD_BLOCK};
use crate::error::Result;

const HEAD: usize = 512;

const SIGNATURES: [(&[u8], &str); 9] = [
    (b"\x1f\x8b", "gzip"),
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ\x00", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\x04\x22\x4d\x18", "lz4"),
    (b"PK\x03\x04", "zip"),
    (b"PAR1", "Parquet"),
    (b"SEQ\x06", "a Hadoop SequenceFile"),
    (b"\x89LZO", "lzop with its line ends converted in transfer"),
];

pub fn describe(input: &mut impl Input) -> Result<String> {
    let looks = looks_like(input)?.map(|kind| format!("; it looks like {kind}"));
    let looks = looks.unwrap_or_default();
    Ok(format!("not an lzop file or an LzoCodec stream{looks}"))
}

pub fn signature(head: &[u8]) -> Option<&'static str> {
    let known = SIGNATURES.iter().find(|(magic, _)| head.starts_with(magic));
    known.map(|(_, kind)| *kind)
}

fn looks_like(input: &mut impl Input) -> Result<Option<&'static str>> {
    let head = input.peek(0, HEAD)?;
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    let frame = match (signature(head), Frame::first_of_group(Codec::Lzo1x, head)) {
        (Some(kind), _) => return Ok(Some(kind)),
        _ if head.iter().all(|&byte| byte == 0) => return Ok(Some("zeros")),
        _ if head.iter().all(is_text) => return Ok(Some("plain text")),
        (None, None) => return Ok(None),
        (None, Some(frame)) => frame,
    };
    // A Snappy stream opens with its decoded length, seven bits to a byte.
    let digits = head[8..].iter().take(4).enumerate();
    let mut leading = digits.scan(0, |number, (place, digit)| {
        *number |= usize::from(digit & 0x7f) << (7 * place);
        Some((*number, digit & 0x80 == 0))
    });
    let is_snappy = leading.find(|(_, is_last)| *is_last) == Some((frame.decoded_len, true));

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
