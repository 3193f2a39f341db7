//! Judging the bytes after an end marker.
//!
//! A zeroed length field looks like an end marker, so what follows one may be the rest of the
//! file. Calling that garbage, as lzop does, would end the content cleanly with data missing.

use memchr::memmem;

use super::END_MARKER;
use super::header::MAGIC;
use crate::error::{Outcome, Result};
use crate::{Ending, Format, Frame, Input, MAX_BLOCK, STANDARD_BLOCK, be_u32};

const CHUNK: usize = 256 << 10;
/// More than the longest pattern, so that none is lost between two chunks.
const OVERLAP: usize = 16;
/// What a writer may add to fill a sector or a page.
const MAX_PADDING: u64 = 4096;
/// No block fits in fewer bytes.
const MIN_BLOCK: u64 = 9;
const REST_OF_A_BLOCK: &str = "the rest of a block";

/// Reads everything from `start`, just after an end marker of a member in `format`.
pub fn judge(
    input: &mut impl Input,
    start: u64,
    format: Format,
    is_after_full_block: bool,
) -> Result<Ending> {
    let corrupt = |what: &str| {
        let cause = format!("an end marker is followed by {what}: a length was zeroed or lost");
        Ending::damaged(Outcome::Corrupt, start - END_MARKER.len() as u64, cause)
    };
    let first_field = be_u32(input.peek(start, 4)?, 0);
    let payload_len = first_field.unwrap_or(0) as usize;
    if (1..=STANDARD_BLOCK).contains(&payload_len)
        || (1..=MAX_BLOCK).contains(&payload_len) && input.reaches(start + payload_len as u64)?
    {
        return Ok(corrupt(REST_OF_A_BLOCK));
    }

    let mut all_zeros = true;
    let mut offset = start;
    let (end, ends_with_marker) = loop {
        input.release_before(offset);
        let chunk = input.peek(offset, CHUNK)?;
        if chunk.iter().fold(0, |any, byte| any | byte) != 0 {
            all_zeros = false;
            if memmem::find(chunk, &MAGIC).is_some() {
                return Ok(corrupt("other bytes and then a member"));
            }
            if holds_a_block_edge(chunk, format) {
                return Ok(corrupt(REST_OF_A_BLOCK));
            }
        }
        if chunk.len() < CHUNK {
            break (offset + chunk.len() as u64, chunk.ends_with(&END_MARKER));
        }
        offset += (CHUNK - OVERLAP) as u64;
    };
    Ok(match (all_zeros, first_field) {
        (true, _)
            if end - start > MAX_PADDING || is_after_full_block && end - start >= MIN_BLOCK =>
        {
            Ending::Zeros {
                offset: start - END_MARKER.len() as u64,
                is_after_full_block,
            }
        }
        (true, _) => Ending::Clean,
        // A zeroed sector, then the tail of a stored block, which has no edge to find.
        (false, Some(0)) if ends_with_marker => corrupt(REST_OF_A_BLOCK),
        (false, _) => Ending::Garbage { offset: start },
    })
}

/// Whether a compressed payload ends, or a full stored block starts, somewhere in `bytes`.
fn holds_a_block_edge(bytes: &[u8], format: Format) -> bool {
    let stream_end = format.codec().end_marker();
    let stored_lengths = [(STANDARD_BLOCK as u32).to_be_bytes(); 2];
    memmem::find(bytes, stored_lengths.as_flattened()).is_some()
        || memmem::find_iter(bytes, stream_end).any(|at| {
            let next = &bytes[at + stream_end.len()..];
            next.starts_with(&END_MARKER) || Frame::parse(format, next).is_ok()
        })
}
