//! A block map as the store keeps it. Numbers are little-endian, but for the two lengths of a
//! block, which are as in its frame.
//!
//! For what follows an end marker, an entry says only what is there: nothing of note, zeros, lines or
//! other bytes. Whether that means lost data is judged when the entry is read, so every release
//! applies its own rule to the entries of any other.

use lzofs_codec::Codec;

use super::block_map::{BlockMap, CONTINUES_GROUP, MAX_BLOCKS, MAX_MEMBERS};
use crate::error::{Damage, Outcome};
use crate::lzop::{END_MARKER, trailer};
use crate::{Container, Ending, Format, Frame, STANDARD_BLOCK, Tail};

// A release that does not know one of these codes refuses the entry, and scans.
/// In place of a member's filter, for the formats that are not lzop's.
const FORMAT_CODES: [(u32, Format); 3] = [
    (u32::MAX, Format::hadoop(Codec::Lzo1x)),
    (u32::MAX - 1, Format::hadoop(Codec::Snappy)),
    (u32::MAX - 2, Format::hadoop(Codec::Lz4)),
];
const ENDS_IN_ZEROS: u8 = 5;
const ENDS_IN_LINES: u8 = 6;
const DAMAGE_CODES: [Outcome; 3] = [Outcome::Truncated, Outcome::Corrupt, Outcome::Unreadable];

/// Not for the map of plain text, which takes no reading to build.
pub fn encode_map(map: &BlockMap, out: &mut Vec<u8>) {
    out.extend(map.file_size.to_le_bytes());
    out.extend((map.members.len() as u32).to_le_bytes());
    for (number, member) in map.members.iter().enumerate() {
        let next = map.members.get(number + 1);
        let blocks = member.first_block..next.map_or(map.block_count(), |m| m.first_block);
        out.extend(member.format.flags().to_le_bytes());
        let coded = FORMAT_CODES.iter().find(|coded| coded.1 == member.format);
        let filter = coded.map_or(member.format.filter().into(), |coded| coded.0);
        out.extend(filter.to_le_bytes());
        out.extend((blocks.len() as u32).to_le_bytes());
        for (block, entry) in blocks.map(|index| (map.block(index), map.entries[index])) {
            out.extend(block.offset.to_le_bytes());
            out.extend((block.frame.decoded_len as u32).to_be_bytes());
            out.extend(entry.payload_len.to_be_bytes());
            out.extend(block.fingerprint.to_le_bytes());
        }
    }
    match &map.ending {
        Ending::Clean => out.push(0),
        Ending::Garbage { offset }
        | Ending::Suspect {
            damage: Damage { offset, .. },
            tail: Tail::Long,
        } => {
            out.push(1);
            out.extend(offset.to_le_bytes());
        }
        Ending::Suspect {
            damage,
            tail: Tail::Lines,
        } => {
            out.push(ENDS_IN_LINES);
            out.extend(damage.offset.to_le_bytes());
        }
        Ending::Zeros { offset }
        | Ending::Suspect {
            damage: Damage { offset, .. },
            tail: Tail::Zeros,
        } => {
            let is_after_full_block = last_len(map) == Some(STANDARD_BLOCK);
            out.extend([ENDS_IN_ZEROS, u8::from(is_after_full_block)]);
            out.extend(offset.to_le_bytes());
        }
        Ending::Damaged { damage, lost } => {
            let code = DAMAGE_CODES.iter().position(|&o| o == damage.outcome);
            out.push(2 + code.unwrap_or(0) as u8);
            out.extend(damage.offset.to_le_bytes());
            out.extend(lost.to_le_bytes());
            out.extend(damage.cause.as_bytes());
        }
    }
}

/// Decompressed, of the last member's last block.
fn last_len(map: &BlockMap) -> Option<usize> {
    let last = (map.members.last()?.first_block..map.block_count()).next_back()?;
    Some(map.block(last).frame.decoded_len)
}

fn ends_with_a_block(map: &BlockMap) -> bool {
    let container = map.members.last().map(|member| member.format.container());
    container == Some(Container::Lzop)
        && last_len(map).is_some()
        && map.blocks_end() == map.file_size
}

/// How a file ends that has at most zeros after its last end marker. `marker` says where that is,
/// which only a member without blocks leaves open.
fn ending_in_zeros(map: &BlockMap, marker: Option<u64>) -> Ending {
    let last_len = last_len(map);
    let marker = last_len.map(|_| map.blocks_end()).or(marker);
    match (map.members.last(), marker) {
        (Some(member), Some(marker)) if member.format.container() == Container::Lzop => {
            let start = marker.saturating_add(END_MARKER.len() as u64);
            trailer::of_zeros(start..map.file_size, member.format, last_len)
        }
        _ => Ending::Clean,
    }
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_le_bytes)
    }

    fn frame(&mut self, format: Format) -> Option<Frame> {
        let [decoded, payload] = [self.take()?, self.take()?].map(u32::from_be_bytes);
        let frame = Frame {
            format,
            decoded_len: decoded as usize,
            payload_len: (payload & !CONTINUES_GROUP) as usize,
            continues_group: payload & CONTINUES_GROUP != 0,
        };
        let is_possible = !frame.continues_group || format.container() == Container::Hadoop;
        frame.checked().ok().filter(|_| is_possible)
    }
}

/// `None` unless the bytes describe a block map that a scan could have built.
pub fn decode_map(bytes: &[u8]) -> Option<BlockMap> {
    let mut fields = Fields(bytes);
    let mut map = BlockMap::empty(fields.u64()?);
    let mut previous_end = 0;
    for _ in 0..fields.u32()? {
        let (flags, filter) = (fields.u32()?, fields.u32()?);
        let format = match FORMAT_CODES.iter().find(|coded| coded.0 == filter) {
            Some(&(_, format)) if flags == 0 => format,
            _ => Format::new(flags, filter)?,
        };
        map.push_member(format);
        for _ in 0..fields.u32()? {
            let offset = fields.u64().filter(|&offset| offset >= previous_end)?;
            let frame = fields.frame(format)?;
            previous_end = offset.checked_add(frame.total_len() as u64)?;
            map.push_block(offset, frame, fields.u32()?);
        }
    }
    map.ending = match fields.take()? {
        [0] => ending_in_zeros(&map, None),
        [code @ (1 | ENDS_IN_LINES)] => {
            trailer::of_other_bytes(fields.u64()?..map.file_size, code == ENDS_IN_LINES)
        }
        [ENDS_IN_ZEROS] => {
            let [_is_after_full_block] = fields.take()?;
            ending_in_zeros(&map, Some(fields.u64()?))
        }
        [code] => {
            let outcome = *DAMAGE_CODES.get(usize::from(code) - 2)?;
            let offset = fields.u64()?;
            let lost = fields.u32().filter(|&lost| lost > 0)?;
            let cause = str::from_utf8(fields.0).ok()?;
            match outcome == Outcome::Truncated && ends_with_a_block(&map) {
                true => Ending::unterminated(offset),
                false => Ending::damaged(outcome, offset, cause).losing(lost as usize),
            }
        }
    };
    map.entries.shrink_to_fit();
    let is_possible = previous_end <= map.file_size
        && map.entries.len() <= MAX_BLOCKS
        && map.members.len() <= MAX_MEMBERS;
    is_possible.then_some(map)
}
