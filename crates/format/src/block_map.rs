//! Where each block lies, in the file and in the decompressed content.

use std::io::Read;
use std::ops::Range;

use crate::error::{Outcome, Result};
use crate::lzop::Header;
use crate::{Container, Ending, Format, Frame, Input, Pipe, Step, Walker};

/// 2 TiB of content in standard blocks, and 192 MiB of block map.
pub const MAX_BLOCKS: usize = 1 << 23;
pub(super) const MAX_MEMBERS: usize = 1 << 20;

/// Set in a payload's length, which never needs that bit.
pub(super) const CONTINUES_GROUP: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PackedBlock {
    pub offset: u64,
    pub start: u64,
    pub payload_len: u32,
    pub fingerprint: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pub first_block: usize,
    pub format: Format,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockMap {
    pub file_size: u64,
    /// Decompressed bytes in whole blocks.
    pub content_len: u64,
    pub ending: Ending,
    pub(super) entries: Vec<PackedBlock>,
    pub(super) members: Vec<Member>,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Of the frame, in the file.
    pub offset: u64,
    /// Of the first decompressed byte, in the content.
    pub start: u64,
    pub frame: Frame,
    pub fingerprint: u32,
}

impl Block {
    pub fn content(&self) -> Range<u64> {
        self.start..self.start + self.frame.decoded_len as u64
    }

    /// Its frame's bytes in the file.
    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.offset + self.frame.total_len() as u64
    }
}

impl BlockMap {
    pub fn empty(file_size: u64) -> Self {
        Self {
            file_size,
            content_len: 0,
            ending: Ending::Clean,
            entries: Vec::new(),
            members: Vec::new(),
        }
    }

    /// Of a file that is past the limit.
    pub fn of_too_many_blocks(file_size: u64) -> Self {
        Self::refused(file_size, format!("{MAX_BLOCKS} blocks"))
    }

    fn refused(file_size: u64, limit: String) -> Self {
        let cause = format!("the file is past the limit of {limit}");
        Self {
            ending: Ending::damaged(Outcome::Unreadable, 0, cause),
            ..Self::empty(file_size)
        }
    }

    /// Walks bytes that can be read only once, and also gives the first member's header.
    pub fn of_pipe(reader: impl Read) -> Result<(Self, Option<Header>)> {
        let (mut pipe, mut walker) = (Pipe::new(reader), Walker::default());
        let (mut map, mut first) = (Self::empty(0), None);
        loop {
            let step = walker.step(&mut pipe)?;
            match &step {
                Step::Member(_, header) if map.members.is_empty() => first.clone_from(header),
                Step::Block { offset, .. } => pipe.release_before(*offset),
                _ => {}
            }
            if map.record(step)? {
                map.file_size = pipe.drain()?;
                return Ok((map, first));
            }
        }
    }

    /// Adds what a walk found, and returns whether the map is complete.
    pub fn record(&mut self, step: Step) -> Result<bool> {
        match step {
            Step::Member(..) if self.members.len() == MAX_MEMBERS => {
                *self = Self::refused(self.file_size, format!("{MAX_MEMBERS} members"));
            }
            Step::Block { .. } if self.entries.len() == MAX_BLOCKS => {
                *self = Self::of_too_many_blocks(self.file_size);
            }
            Step::Member(format, _) => {
                self.push_member(format);
                return Ok(false);
            }
            Step::Block {
                offset,
                frame,
                fingerprint,
            } => {
                self.entries.try_reserve(1).map_err(std::io::Error::from)?;
                self.push_block(offset, frame, fingerprint);
                return Ok(false);
            }
            Step::End(ending) => self.ending = ending,
        }
        self.entries.shrink_to_fit();
        self.members.shrink_to_fit();
        Ok(true)
    }

    /// For a file that has grown: all but the last block or group, and a walk that starts there. The
    /// map must have a block.
    pub fn resumed(&self, file_size: u64) -> (Self, Walker) {
        let starts = |&index: &usize| !self.block(index).frame.continues_group;
        let index = (0..self.block_count()).rfind(starts).unwrap_or(0);
        let last = self.block(index);
        let members = self.members.iter().copied();
        let map = Self {
            content_len: last.start,
            entries: self.entries[..index].to_vec(),
            members: members.filter(|m| m.first_block <= index).collect(),
            ..Self::empty(file_size)
        };
        (map, Walker::at_block(last.offset, last.frame.format))
    }

    pub(super) fn push_member(&mut self, format: Format) {
        self.members.push(Member {
            first_block: self.entries.len(),
            format,
        });
    }

    pub(super) fn push_block(&mut self, offset: u64, frame: Frame, fingerprint: u32) {
        self.entries.push(PackedBlock {
            offset,
            start: self.content_len,
            payload_len: frame.payload_len as u32
                | (u32::from(frame.continues_group) * CONTINUES_GROUP),
            fingerprint,
        });
        self.content_len += frame.decoded_len as u64;
    }

    pub fn block_count(&self) -> usize {
        self.entries.len()
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    /// Of the first member; `None` if that does not start soundly.
    pub fn format(&self) -> Option<Format> {
        self.members.first().map(|member| member.format)
    }

    pub fn container(&self) -> Option<Container> {
        self.format().map(Format::container)
    }

    /// Whether some member's blocks may come without a checksum, or there is no member to say.
    pub fn lacks_checksums(&self) -> bool {
        self.file_size == 0 || self.members.iter().any(|m| !m.format.has_checksums())
    }

    /// The offset after the last whole block.
    pub fn blocks_end(&self) -> u64 {
        let last = self.entries.len().checked_sub(1);
        last.map_or(0, |index| self.block(index).bytes().end)
    }

    pub fn first_member_blocks(&self) -> usize {
        let second = self.members.get(1);
        second.map_or(self.entries.len(), |member| member.first_block)
    }

    /// `index` must be below the block count.
    pub fn block(&self, index: usize) -> Block {
        let entry = self.entries[index];
        let next = self.entries.get(index + 1);
        let end = next.map_or(self.content_len, |next| next.start);
        let member = self.members.partition_point(|m| m.first_block <= index) - 1;
        Block {
            offset: entry.offset,
            start: entry.start,
            fingerprint: entry.fingerprint,
            frame: Frame {
                format: self.members[member].format,
                decoded_len: (end - entry.start) as usize,
                payload_len: (entry.payload_len & !CONTINUES_GROUP) as usize,
                continues_group: entry.payload_len & CONTINUES_GROUP != 0,
            },
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        (0..self.entries.len()).map(|index| self.block(index))
    }

    /// The block that holds the decompressed byte at `position`.
    pub fn block_at(&self, position: u64) -> Option<usize> {
        (position < self.content_len)
            .then(|| self.entries.partition_point(|e| e.start <= position) - 1)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + size_of_val(&self.members[..])
    }

    pub fn digest(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for entry in &self.entries {
            hasher.update(&entry.fingerprint.to_le_bytes());
        }
        hasher.finalize()
    }
}
