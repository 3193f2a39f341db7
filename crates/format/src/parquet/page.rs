//! One page: its header, any levels that lie uncompressed before its values, and those values.

use lzofs_codec::{Codec, Job};

use super::corrupt;
use crate::error::Result;
use crate::thrift::Struct;

pub const DECODED_LEN: i16 = 2;
pub const STORED_LEN: i16 = 3;
const CRC: i16 = 4;
const VERSION_2: i16 = 8;
/// Within the header of version 2.
const LEVEL_LENS: [i16; 2] = [5, 6];
const IS_COMPRESSED: i16 = 7;

pub type Compress = fn(&[u8]) -> Result<Vec<u8>>;

/// The new header and body, and the length of that header. `None` if the page stays as it is.
pub fn recompressed(
    page: &[u8],
    offset: u64,
    decoded_len: usize,
    compress: Compress,
) -> Result<Option<(Vec<u8>, usize)>> {
    let (malformed, mut body) = (|| corrupt(offset, "a page's header is malformed"), page);
    let mut header = Struct::parse(&mut body).ok_or_else(malformed)?;
    let crc_of = |bytes: &[u8]| i64::from(crc32fast::hash(bytes) as i32);
    if header.integer(CRC).is_some_and(|crc| crc != crc_of(body)) {
        return Err(corrupt(offset, "a page does not match its checksum"));
    }
    let mut levels_len = 0_usize;
    if let Some(version_2) = header.child(VERSION_2) {
        if version_2.flag(IS_COMPRESSED) == Some(false) {
            return Ok(None);
        }
        for field in LEVEL_LENS {
            levels_len += version_2.length(field).ok_or_else(malformed)? as usize;
        }
    }
    let (levels, values) = body.split_at_checked(levels_len).ok_or_else(malformed)?;
    let values_len = decoded_len.checked_sub(levels_len).ok_or_else(malformed)?;
    let values = decode(values, values_len)
        .ok_or_else(|| corrupt(offset, "a page's LZO does not decode"))?;
    let body = [levels, &compress(&values)?].concat();
    header.set_integer(STORED_LEN, body.len() as i64);
    header.set_integer(CRC, crc_of(&body));
    let header = header.to_bytes();
    Ok(Some(([&header[..], &body].concat(), header.len())))
}

/// Hadoop's framing: groups, each a decoded total and then chunks until that is reached.
fn decode(mut stored: &[u8], len: usize) -> Option<Vec<u8>> {
    fn length(input: &mut &[u8]) -> Option<usize> {
        Some(u32::from_be_bytes(input.split_off(..4)?.try_into().ok()?) as usize)
    }
    let mut decoded = Vec::new();
    while !stored.is_empty() {
        let end = Some(decoded.len() + length(&mut stored)?).filter(|&end| end <= len)?;
        while decoded.len() < end {
            let chunk_len = length(&mut stored)?;
            let (chunk, start) = (stored.split_off(..chunk_len)?, decoded.len());
            let chunk_end = start + Codec::Lzo1x.decoded_len(chunk).ok()?;
            decoded.resize(Some(chunk_end).filter(|&chunk_end| chunk_end <= end)?, 0);
            let mut jobs = [Job::new(chunk, &mut decoded[start..])];
            Codec::Lzo1x.decode_batch(&mut jobs);
            jobs[0].result.ok()?;
        }
    }
    (decoded.len() == len).then_some(decoded)
}
