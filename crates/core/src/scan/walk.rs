//! Building a block map from block headers alone.

use lzofs_format::error::{Error, Result};
use lzofs_format::lzop::{self, Header};
use lzofs_format::{
    BlockMap, Container, Ending, Input, MAX_BLOCKS, MAX_FRAME_HEADER, Step, Tail, Walker,
};
use lzofs_storage::{Change, Object};

use super::Turn;
use super::file_input::{FIRST_READ, FileInput};
use super::scout::Expectation;
use super::scouting::Scouting;

/// How many known headers must be unchanged before a longer file counts as appended to.
const APPEND_SAMPLES: usize = 32;
/// From here on, a file that looks set to pass the limit is counted before its block map grows.
const BLOCKS_BEFORE_COUNTING: usize = 1 << 16;

/// Scans an open file as it was opened, or fails with `Changed` if that version is gone. Damage is
/// part of the block map; only a failed read is an error.
///
/// `earlier` is the block map of a shorter version, from which the scan resumes if it can.
pub fn scan(file: &dyn Object, earlier: Option<&BlockMap>, turn: Turn<'_>) -> Result<BlockMap> {
    scan_from(&Walker::default(), file, earlier, turn)
}

/// The same, for a file that need not be LZO.
pub fn scan_from(
    start: &Walker,
    file: &dyn Object,
    earlier: Option<&BlockMap>,
    turn: Turn<'_>,
) -> Result<BlockMap> {
    let takes_many_reads = file.status().size() > FIRST_READ as u64;
    if takes_many_reads {
        file.expect_scattered_reads(true);
    }
    let mut map = scan_once(start, file, earlier, turn);
    if !matches!(map, Err(Error::Changed)) && file.change()? != Change::None {
        // An append leaves the scanned bytes alone; a rewrite may have mixed two files.
        let again = scan_once(start, file, earlier, turn);
        map = map.and_then(|map| (map == again?).then_some(map).ok_or(Error::Changed));
    }
    if takes_many_reads {
        file.expect_scattered_reads(false);
    }
    for_stored_name(file, map?)
}

/// For a block map from the store, where an older release may have taken rows for garbage.
pub fn with_garbage_judged(file: &dyn Object, mut map: BlockMap) -> Result<BlockMap> {
    map.ending = lzop::judge_again(&mut FileInput::new(file), map.ending)?;
    for_stored_name(file, map)
}

/// Only a walk from the top has seen whether the first header names a tar.
fn for_stored_name(file: &dyn Object, mut map: BlockMap) -> Result<BlockMap> {
    if matches!(map.ending, Ending::Suspect { tail, .. } if tail == Tail::Lines)
        && let Some(header) = first_header(file)?
    {
        map.ending = map.ending.for_name(&header.name);
    }
    Ok(map)
}

fn scan_once(
    start: &Walker,
    file: &dyn Object,
    earlier: Option<&BlockMap>,
    turn: Turn<'_>,
) -> Result<BlockMap> {
    let size = file.status().size();
    let (mut map, mut walker) = match earlier {
        Some(earlier) if was_appended_to(start.clone(), file, earlier)? => earlier.resumed(size),
        _ => (BlockMap::empty(size), start.clone()),
    };
    let mut input = FileInput::new(file);
    let mut scouting = Scouting::new(file, turn);
    let mut is_counted = false;
    loop {
        let step = match walker.step(&mut input) {
            // A volume is missing. The blocks before it can still be read.
            Err(Error::Damaged(damage)) => Step::End(Ending::Damaged { damage, lost: 1 }),
            step => step?,
        };
        let known = map.block_count();
        if let Step::Block { offset, frame, .. } = step {
            if !is_counted
                && known.is_power_of_two()
                && known >= BLOCKS_BEFORE_COUNTING
                && size / (offset / known as u64 + 1) > MAX_BLOCKS as u64 / 2
            {
                is_counted = true;
                if has_blocks(file, walker.clone(), MAX_BLOCKS - known)? {
                    return Ok(BlockMap::of_too_many_blocks(size));
                }
            }
            // Chunks that share a group cannot be told from their headers.
            let shows_the_layout = frame.format.container() == Container::Lzop
                || frame.format.container() == Container::Hadoop
                    && known > 0
                    && !frame.continues_group
                    && !map.block(known - 1).frame.continues_group;
            let next = offset + frame.total_len() as u64;
            let expected = Expectation {
                sample: frame,
                stride: next / (known as u64 + 1),
            };
            if shows_the_layout && let Some(seen) = scouting.scout(next, expected, input.waits()) {
                input.remember(seen);
            }
        }
        if map.record(step)? {
            return Ok(map);
        }
    }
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

fn was_appended_to(mut start: Walker, file: &dyn Object, earlier: &BlockMap) -> Result<bool> {
    let count = earlier.block_count();
    if file.status().size() <= earlier.file_size || count <= APPEND_SAMPLES {
        return Ok(false);
    }
    let mut input = FileInput::new(file);
    match start.step(&mut input)? {
        Step::Member(format, _) if Some(format) == earlier.format() => {}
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
