//! Naming data that is not lzop, so that the error says what went wrong upstream.

use super::{MAX_BLOCK, be_u32};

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

pub fn not_lzop(head: &[u8]) -> String {
    match looks_like(head) {
        Some(kind) => format!("not an lzop file; it looks like {kind}"),
        None => "not an lzop file".to_owned(),
    }
}

fn looks_like(head: &[u8]) -> Option<&'static str> {
    if let Some((_, kind)) = SIGNATURES.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Some(kind);
    }
    let is_length = |at| be_u32(head, at).is_some_and(|n| (1..=MAX_BLOCK).contains(&(n as usize)));
    if is_length(0) && is_length(4) {
        return Some("Hadoop's raw LzoCodec framing (.lzo_deflate)");
    }
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    head.iter().all(is_text).then_some("plain text")
}
