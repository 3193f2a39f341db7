//! A block table as the store keeps it. Numbers are little-endian, but for the two lengths of a
//! block, which are as in its frame.

use super::table::CONTINUES_GROUP;
use super::{MAX_BLOCKS, MAX_MEMBERS, Table};
use crate::container::{Container, Ending, Format, Frame};
use crate::error::{Damage, Outcome};

// A release that does not know one of these codes refuses the entry, and scans.
/// In place of a member's filter.
const HADOOP_CONTAINER: u32 = u32::MAX;
const ENDS_IN_ZEROS: u8 = 5;
const DAMAGE_CODES: [Outcome; 3] = [Outcome::Truncated, Outcome::Corrupt, Outcome::Unreadable];

pub fn encode_table(table: &Table, out: &mut Vec<u8>) {
    out.extend(table.file_size.to_le_bytes());
    out.extend((table.members.len() as u32).to_le_bytes());
    for (number, member) in table.members.iter().enumerate() {
        let next = table.members.get(number + 1);
        let blocks = member.first_block..next.map_or(table.block_count(), |m| m.first_block);
        out.extend(member.format.flags().to_le_bytes());
        let filter = match member.format.container() {
            Container::Lzop => member.format.filter().into(),
            Container::Hadoop => HADOOP_CONTAINER,
        };
        out.extend(filter.to_le_bytes());
        out.extend((blocks.len() as u32).to_le_bytes());
        for (block, entry) in blocks.map(|index| (table.block(index), table.entries[index])) {
            out.extend(block.offset.to_le_bytes());
            out.extend((block.frame.decoded_len as u32).to_be_bytes());
            out.extend(entry.payload_len.to_be_bytes());
            out.extend(block.fingerprint.to_le_bytes());
        }
    }
    match &table.ending {
        Ending::Clean => out.push(0),
        Ending::Garbage { offset } => {
            out.push(1);
            out.extend(offset.to_le_bytes());
        }
        Ending::Zeros {
            offset,
            is_after_full_block,
        } => {
            out.extend([ENDS_IN_ZEROS, u8::from(*is_after_full_block)]);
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
        let is_possible = !frame.continues_group || format == Format::HADOOP;
        frame.checked().ok().filter(|_| is_possible)
    }
}

/// `None` unless the bytes describe a table that a scan could have built.
pub fn decode_table(bytes: &[u8]) -> Option<Table> {
    let mut fields = Fields(bytes);
    let mut table = Table::empty(fields.u64()?);
    let mut previous_end = 0;
    for _ in 0..fields.u32()? {
        let format = match (fields.u32()?, fields.u32()?) {
            (0, HADOOP_CONTAINER) => Format::HADOOP,
            (flags, filter) => Format::new(flags, filter)?,
        };
        table.push_member(format);
        for _ in 0..fields.u32()? {
            let offset = fields.u64().filter(|&offset| offset >= previous_end)?;
            let frame = fields.frame(format)?;
            previous_end = offset.checked_add(frame.total_len() as u64)?;
            table.push_block(offset, frame, fields.u32()?);
        }
    }
    table.ending = match fields.take()? {
        [0] => Ending::Clean,
        [1] => Ending::Garbage {
            offset: fields.u64()?,
        },
        [ENDS_IN_ZEROS] => Ending::Zeros {
            is_after_full_block: fields.take()? != [0],
            offset: fields.u64()?,
        },
        [code] => {
            let outcome = *DAMAGE_CODES.get(usize::from(code) - 2)?;
            let offset = fields.u64()?;
            let lost = fields.u32().filter(|&lost| lost > 0)?;
            let damage = Damage::new(outcome, offset, str::from_utf8(fields.0).ok()?);
            Ending::Damaged { damage, lost }
        }
    };
    table.entries.shrink_to_fit();
    let is_possible = previous_end <= table.file_size
        && table.entries.len() <= MAX_BLOCKS
        && table.members.len() <= MAX_MEMBERS;
    is_possible.then_some(table)
}
