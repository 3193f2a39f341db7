//! Building a block table from block headers alone.

use std::fs::File;
use std::io;

use rustix::fs::{Advice, fadvise};

use super::file_input::FileInput;
use super::scouts::{self, Expectation};
use super::{MAX_BLOCKS, MAX_MEMBERS, Table, fingerprint};
use crate::container::lzop::{Ending, Header, Input, MAX_FRAME_HEADER, Outcome, Step, Walker};
use crate::storage::{Status, Version};
use crate::sys::ReadAt;

/// How many known headers must be unchanged before a longer file counts as appended to.
const APPEND_SAMPLES: usize = 32;
/// From here on, a file that looks set to pass the limit is counted before its table grows.
const BLOCKS_BEFORE_COUNTING: usize = 1 << 16;

/// Scans `version` of an open file, or fails with `StaleNetworkFileHandle` if it is gone.
///
/// `earlier` is the table of a shorter version, from which the scan resumes if it can.
pub fn scan_file(file: &File, version: Version, earlier: Option<&Table>) -> io::Result<Table> {
    // Readahead around each header would read most of the file.
    let _ = fadvise(file, 0, None, Advice::Random);
    let mut table = scan(file, version.size, earlier);
    let now = Status::of(file)?.version;
    if now != version {
        // An append leaves the scanned bytes alone; a rewrite may have mixed two files.
        let again = scan(file, version.size, earlier);
        if now.size < version.size || table.as_ref().ok() != again.as_ref().ok() {
            table = Err(rustix::io::Errno::STALE.into());
        }
    }
    let _ = fadvise(file, 0, None, Advice::Normal);
    table
}

/// Scans the first `size` bytes. Damage is part of the table; only a failed read is an error.
pub fn scan<R: ReadAt>(file: &R, size: u64, earlier: Option<&Table>) -> io::Result<Table> {
    let (mut table, mut walker) = match earlier {
        Some(earlier) if was_appended_to(file, size, earlier)? => resume(earlier, size),
        _ => (Table::empty(size), Walker::default()),
    };
    let mut input = FileInput::new(file, size);
    let mut scouted_formats = Vec::new();
    let mut is_counted = false;
    table.ending = loop {
        match walker.step(&mut input)? {
            Step::End(ending) => break ending,
            Step::Member(_) if table.members.len() == MAX_MEMBERS => {
                return Ok(refused(size, format!("{MAX_MEMBERS} members")));
            }
            Step::Member(header) => table.push_member(header.format),
            Step::Block { offset, frame } => {
                let known = table.entries.len();
                let is_likely_too_many = !is_counted
                    && known.is_power_of_two()
                    && known >= BLOCKS_BEFORE_COUNTING
                    && size / (offset / known as u64 + 1) > MAX_BLOCKS as u64 / 2;
                is_counted |= is_likely_too_many;
                if known == MAX_BLOCKS
                    || is_likely_too_many
                        && has_blocks(file, size, walker.clone(), MAX_BLOCKS - known)?
                {
                    return Ok(refused(size, format!("{MAX_BLOCKS} blocks")));
                }
                let head = input.peek(offset, MAX_FRAME_HEADER)?;
                table.entries.try_reserve(1)?;
                table.push_block(offset, frame, fingerprint(frame, head));

                if input.waits_on_storage() && !scouted_formats.contains(&frame.format) {
                    let next = offset + frame.total_len() as u64;
                    let expected = Expectation {
                        sample: frame,
                        stride: next / table.entries.len() as u64,
                    };
                    if expected.scouts_for(size - next) > 1 {
                        scouted_formats.push(frame.format);
                        input.remember(scouts::scout(file, next..size, expected));
                    }
                }
            }
        }
    };
    table.entries.shrink_to_fit();
    table.members.shrink_to_fit();
    Ok(table)
}

/// The header of the first member, if it is sound.
pub fn first_header(file: &impl ReadAt, size: u64) -> io::Result<Option<Header>> {
    match Walker::default().step(&mut FileInput::new(file, size))? {
        Step::Member(header) => Ok(Some(header)),
        _ => Ok(None),
    }
}

/// Whether a walk has at least `count` blocks ahead of it.
fn has_blocks(
    file: &impl ReadAt,
    size: u64,
    mut walker: Walker,
    mut count: usize,
) -> io::Result<bool> {
    let mut input = FileInput::new(file, size);
    while count > 0 {
        match walker.step(&mut input)? {
            Step::Block { .. } => count -= 1,
            Step::Member(_) => {}
            Step::End(_) => break,
        }
    }
    Ok(count == 0)
}

fn refused(size: u64, limit: String) -> Table {
    let cause = format!("the file is past the limit of {limit}");
    Table {
        ending: Ending::damaged(Outcome::Unreadable, 0, cause),
        ..Table::empty(size)
    }
}

fn was_appended_to(file: &impl ReadAt, size: u64, earlier: &Table) -> io::Result<bool> {
    let count = earlier.block_count();
    if size <= earlier.file_size || count <= APPEND_SAMPLES {
        return Ok(false);
    }
    let format = first_header(file, size)?.map(|header| header.format);
    if format != Some(earlier.members[0].format) {
        return Ok(false);
    }
    let mut input = FileInput::new(file, size);
    for sample in 0..APPEND_SAMPLES {
        let block = earlier.block(sample * (count - 1) / (APPEND_SAMPLES - 1));
        let head = input.peek(block.offset, MAX_FRAME_HEADER)?;
        if fingerprint(block.frame, head) != block.fingerprint {
            return Ok(false);
        }
    }
    Ok(true)
}

/// All of `earlier` but its last block, and a walk that starts at that block.
fn resume(earlier: &Table, size: u64) -> (Table, Walker) {
    let index = earlier.block_count() - 1;
    let last = earlier.block(index);
    let members = earlier.members.iter().copied();
    let table = Table {
        content_len: last.start,
        entries: earlier.entries[..index].to_vec(),
        members: members.filter(|m| m.first_block <= index).collect(),
        ..Table::empty(size)
    };
    (table, Walker::at_block(last.offset, last.frame.format))
}
