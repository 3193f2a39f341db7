//! Judging the bytes after an end marker.
//!
//! A zeroed length field looks like an end marker, so what follows one may be the rest of the
//! file. Calling that garbage, as lzop does, would end the content cleanly with data missing.
//! So would dropping rows that a program has appended without compressing them.

use std::ops::Range;

use memchr::memmem;

use super::END_MARKER;
use super::header::MAGIC;
use crate::error::{Outcome, Result};
use crate::{Ending, Format, Frame, Input, MAX_BLOCK, STANDARD_BLOCK, Tail, be_u32};

const CHUNK: usize = 256 << 10;
/// More than the longest pattern, so that none is lost between two chunks.
const OVERLAP: usize = 16;
/// What a writer may add to fill a sector or a page.
const MAX_PADDING: u64 = 4096;
/// What may be dropped with only a warning, if it holds no line end.
const MAX_GARBAGE: u64 = 4096;
/// tar fills its last record, which is a whole number of its blocks.
const TAR_RECORD: u64 = 10 << 10;
const TAR_BLOCK: u64 = 512;
/// No block fits in fewer bytes.
const MIN_BLOCK: u64 = 9;
const REST_OF_A_BLOCK: &str = "the rest of a block";

/// Reads everything from `start`, just after an end marker of a member in `format`. `last_len` is
/// the decompressed length of that member's last block, if it has one.
pub fn judge(
    input: &mut impl Input,
    start: u64,
    format: Format,
    last_len: Option<usize>,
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
    let mut has_lines = false;
    let mut offset = start;
    let (end, ends_with_marker) = loop {
        input.release_before(offset);
        let chunk = input.peek(offset, CHUNK)?;
        if chunk.iter().fold(0, |any, byte| any | byte) != 0 {
            all_zeros = false;
            has_lines |= holds_a_line_end(chunk);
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
        (true, _) => of_zeros(start..end, format, last_len),
        // A zeroed sector, then the tail of a stored block, which has no edge to find.
        (false, Some(0)) if ends_with_marker => corrupt(REST_OF_A_BLOCK),
        (false, _) => of_other_bytes(start..end, has_lines),
    })
}

/// How a file ends that has only `zeros`, or nothing, after its last end marker.
pub fn of_zeros(zeros: Range<u64>, format: Format, last_len: Option<usize>) -> Ending {
    let len = zeros.end.saturating_sub(zeros.start);
    let offset = zeros.start.saturating_sub(END_MARKER.len() as u64);
    // A writer fills every block but its last, so a full one is seldom the end of a file.
    let was_more_due = match last_len {
        Some(STANDARD_BLOCK) => len > 0,
        Some(last_len) => len >= MIN_BLOCK && !format.has_checksums() && fills_hadoop(last_len),
        None => len > MAX_PADDING,
    };
    let may_be_from_tar = len < TAR_RECORD && zeros.end.is_multiple_of(TAR_BLOCK);
    if was_more_due && !may_be_from_tar {
        let cause = "there are only zeros where more blocks were due, as a crash leaves them";
        Ending::suspect(Tail::Zeros, offset, cause)
    } else if was_more_due || len > MAX_PADDING {
        Ending::Zeros { offset }
    } else {
        Ending::Clean
    }
}

/// Whether a block is as full as Hadoop makes them. Its buffer is a power of two, of which it keeps
/// a sixteenth and 67 bytes free, and it ends a block early where the next record would not fit.
fn fills_hadoop(len: usize) -> bool {
    let buffer = len.next_power_of_two().max(64 << 10);
    let most = buffer - buffer / 16 - 67;
    (most - most / 16..=most).contains(&len)
}

/// How a file ends that has `bytes` after its last end marker, with no member or block among them.
pub fn of_other_bytes(bytes: Range<u64>, has_lines: bool) -> Ending {
    let (offset, len) = (bytes.start, bytes.end.saturating_sub(bytes.start));
    let tail = match len <= MAX_GARBAGE {
        true if has_lines => Tail::Lines,
        true => return Ending::Garbage { offset },
        false => Tail::Long,
    };
    let cause = format!(
        "{len} bytes that are not LZO follow the end marker, as when rows are appended \
         without compressing them"
    );
    Ending::suspect(tail, offset, cause)
}

/// Looks at the garbage that a stored block map ends in, since older releases took rows for that.
pub fn judge_again(input: &mut impl Input, ending: Ending) -> Result<Ending> {
    let Ending::Garbage { offset } = ending else {
        return Ok(ending);
    };
    let bytes = input.peek(offset, MAX_GARBAGE as usize)?;
    let range = offset..offset + bytes.len() as u64;
    Ok(of_other_bytes(range, holds_a_line_end(bytes)))
}

fn holds_a_line_end(bytes: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', bytes).is_some()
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
