//! The contents that a source goes through, and what each view of them may give.

use fastrand::Rng;

use support::data::{Assembled, noise, text};

pub const SPLIT_SIZE: usize = 300_000;
/// Every version has at least this many parts once its first member is whole.
pub const SURE_PARTS: usize = 2;
pub const MEMBERS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub enum View {
    Plain,
    Index,
    Part(usize),
}

/// A file of several members. Each prefix of whole members is a sound file too.
pub struct Version {
    pub members: Vec<Vec<u8>>,
    content: Vec<u8>,
    index: Vec<u8>,
    /// In the content.
    member_ends: Vec<usize>,
    part_starts: Vec<usize>,
}

/// The bytes of a view from its start on, and the lengths at which it may end cleanly.
pub struct Expected<'a> {
    pub bytes: &'a [u8],
    pub ends: Vec<usize>,
}

impl Version {
    /// Blocks are far smaller than a split, so no split is dropped.
    pub fn new(seed: u64, with_checksums: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let block_len = [16 << 10, 100_000, 256 << 10][seed as usize % 3];
        let (mut members, mut content, mut index) = (Vec::new(), Vec::new(), Vec::new());
        let (mut member_ends, mut splits, mut file_len) = (Vec::new(), vec![0], 0);
        for number in 0..MEMBERS {
            let text_len = if number == 0 { 2_000_000 } else { 200_000 };
            let mut piece = text(rng.u64(..), text_len + rng.usize(..200_000));
            piece.extend(noise(rng.u64(..), 100_000));
            piece.extend(text(rng.u64(..), 1000));
            let member = Assembled::new(piece.chunks(block_len), with_checksums);
            for (block, offset) in member.offsets.iter().enumerate() {
                if file_len + offset >= splits.len() * SPLIT_SIZE {
                    splits.push(content.len() + block * block_len);
                }
            }
            if number == 0 {
                index = member.index();
            }
            content.extend(piece);
            member_ends.push(content.len());
            file_len += member.bytes.len();
            members.push(member.bytes);
        }
        for start in &mut splits[1..] {
            let line = memchr::memchr(b'\n', &content[*start..]);
            *start = line.map_or(content.len(), |len| *start + len + 1);
        }
        Self {
            members,
            content,
            index,
            member_ends,
            part_starts: splits,
        }
    }

    /// `None` for a part that this version never has.
    pub fn expected(&self, view: View, may_be_half_written: bool) -> Option<Expected<'_>> {
        let (start, next_part) = match view {
            View::Index => {
                let len = self.index.len();
                let shortest = if may_be_half_written { 0 } else { len };
                return Some(Expected {
                    bytes: &self.index,
                    ends: (shortest..=len).step_by(8).collect(),
                });
            }
            View::Plain => (0, None),
            View::Part(n) => (*self.part_starts.get(n)?, self.part_starts.get(n + 1)),
        };
        let ends = self.member_ends.iter().chain(next_part);
        let mut ends = Vec::from_iter(ends.filter_map(|end| end.checked_sub(start)));
        // A file that was just truncated is a sound one of zero bytes.
        ends.extend((may_be_half_written && start == 0).then_some(0));
        let bytes = &self.content[start..];
        Some(Expected { bytes, ends })
    }
}
