//! Building a block table from block headers alone.

use std::io::Read;

use super::file_input::{FIRST_READ, FileInput};
use super::scout::Expectation;
use super::scouting::Scouting;
use super::{MAX_BLOCKS, MAX_MEMBERS, Table, Turn};
use crate::container::lzop::Header;
use crate::container::{Container, Ending, Input, MAX_FRAME_HEADER, Pipe, Step, Walker};
use crate::error::{Error, Outcome, Result};
use crate::storage::{Change, Object};

/// How many known headers must be unchanged before a longer file counts as appended to.
const APPEND_SAMPLES: usize = 32;
/// From here on, a file that looks set to pass the limit is counted before its table grows.
const BLOCKS_BEFORE_COUNTING: usize = 1 << 16;

/// Scans an open file as it was opened, or fails with `Changed` if that version is gone. Damage is
/// part of the table; only a failed read is an error.
///
/// `earlier` is the table of a shorter version, from which the scan resumes if it can.
pub fn scan(file: &dyn Object, earlier: Option<&Table>, turn: Turn<'_>) -> Result<Table> {
    let takes_many_reads = file.status().size() > FIRST_READ as u64;
    if takes_many_reads {
        file.expect_scattered_reads(true);
    }
    let mut table = scan_once(file, earlier, turn);
    if !matches!(table, Err(Error::Changed)) && file.change()? != Change::None {
        // An append leaves the scanned bytes alone; a rewrite may have mixed two files.
        let again = scan_once(file, earlier, turn);
        table = table.and_then(|table| (table == again?).then_some(table).ok_or(Error::Changed));
    }
    if takes_many_reads {
        file.expect_scattered_reads(false);
    }
    table
}

fn scan_once(file: &dyn Object, earlier: Option<&Table>, turn: Turn<'_>) -> Result<Table> {
    let size = file.status().size();
    let (mut table, mut walker) = match earlier {
        Some(earlier) if was_appended_to(file, earlier)? => resume(earlier, size),
        _ => (Table::empty(size), Walker::default()),
    };
    let mut input = FileInput::new(file);
    let mut scouting = Scouting::new(file, turn);
    let mut is_counted = false;
    loop {
        let step = walker.step(&mut input)?;
        let known = table.entries.len();
        if let Step::Block { offset, frame, .. } = step {
            if !is_counted
                && known.is_power_of_two()
                && known >= BLOCKS_BEFORE_COUNTING
                && size / (offset / known as u64 + 1) > MAX_BLOCKS as u64 / 2
            {
                is_counted = true;
                if has_blocks(file, walker.clone(), MAX_BLOCKS - known)? {
                    return Ok(refused(size, format!("{MAX_BLOCKS} blocks")));
                }
            }
            // Chunks that share a group cannot be told from their headers.
            let shows_the_layout = frame.format.container() == Container::Lzop
                || known > 0
                    && !frame.continues_group
                    && !table.block(known - 1).frame.continues_group;
            let next = offset + frame.total_len() as u64;
            let expected = Expectation {
                sample: frame,
                stride: next / (known as u64 + 1),
            };
            if shows_the_layout && let Some(seen) = scouting.scout(next, expected, input.waits()) {
                input.remember(seen);
            }
        }
        if record(&mut table, step)? {
            return Ok(table);
        }
    }
}

/// Scans bytes that can be read only once, and also gives the first member's header.
pub fn scan_pipe(reader: impl Read) -> Result<(Table, Option<Header>)> {
    let (mut pipe, mut walker) = (Pipe::new(reader), Walker::default());
    let (mut table, mut first) = (Table::empty(0), None);
    loop {
        let step = walker.step(&mut pipe)?;
        match &step {
            Step::Member(_, header) if table.members.is_empty() => first.clone_from(header),
            Step::Block { offset, .. } => pipe.release_before(*offset),
            _ => {}
        }
        if record(&mut table, step)? {
            table.file_size = pipe.drain()?;
            return Ok((table, first));
        }
    }
}

/// Returns whether the table is complete.
fn record(table: &mut Table, step: Step) -> Result<bool> {
    match step {
        Step::Member(..) if table.members.len() == MAX_MEMBERS => {
            *table = refused(table.file_size, format!("{MAX_MEMBERS} members"));
        }
        Step::Block { .. } if table.entries.len() == MAX_BLOCKS => {
            *table = refused(table.file_size, format!("{MAX_BLOCKS} blocks"));
        }
        Step::Member(format, _) => {
            table.push_member(format);
            return Ok(false);
        }
        Step::Block {
            offset,
            frame,
            fingerprint,
        } => {
            table.entries.try_reserve(1).map_err(std::io::Error::from)?;
            table.push_block(offset, frame, fingerprint);
            return Ok(false);
        }
        Step::End(ending) => table.ending = ending,
    }
    table.entries.shrink_to_fit();
    table.members.shrink_to_fit();
    Ok(true)
}

/// The header of the first member, if it is lzop's and sound.
pub fn first_header(file: &dyn Object) -> Result<Option<Header>> {
    match Walker::default().step(&mut FileInput::new(file))? {
        Step::Member(_, header) => Ok(header),
        _ => Ok(None),
    }
}

/// Whether a walk has at least `count` blocks ahead of it.
fn has_blocks(file: &dyn Object, mut walker: Walker, mut count: usize) -> Result<bool> {
    let mut input = FileInput::new(file);
    while count > 0 {
        match walker.step(&mut input)? {
            Step::Block { .. } => count -= 1,
            Step::Member(..) => {}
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

fn was_appended_to(file: &dyn Object, earlier: &Table) -> Result<bool> {
    let count = earlier.block_count();
    if file.status().size() <= earlier.file_size || count <= APPEND_SAMPLES {
        return Ok(false);
    }
    let mut input = FileInput::new(file);
    match Walker::default().step(&mut input)? {
        Step::Member(format, _) if format == earlier.members[0].format => {}
        _ => return Ok(false),
    }
    for sample in 0..APPEND_SAMPLES {
        let block = earlier.block(sample * (count - 1) / (APPEND_SAMPLES - 1));
        let head = input.peek(block.offset, MAX_FRAME_HEADER)?;
        if block.frame.fingerprint(head) != block.fingerprint {
            return Ok(false);
        }
    }
    Ok(true)
}

/// All of `earlier` but its last block or group, and a walk that starts there.
fn resume(earlier: &Table, size: u64) -> (Table, Walker) {
    let starts = |&index: &usize| !earlier.block(index).frame.continues_group;
    let index = (0..earlier.block_count()).rfind(starts).unwrap_or(0);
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
