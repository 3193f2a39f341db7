//! Where the search for a boundary gets its blocks: from anywhere in a file that has a block map,
//! or else from around a cut or from the top.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use lzofs_format::Surroundings;
use lzofs_format::error::{Damage, Error};

use super::text::{Seen, Sight, Unseen};
use crate::read::stream::Blocks;
use crate::read::{Decoded, Engine, IndexedFile, ReadPattern, Slice};

/// On slow storage, a long look back fetches this many blocks at once.
const BLOCKS_BEHIND: usize = 16;
/// A longer header is not held in memory, and needs a scan.
const MAX_HEADER: usize = 4 << 20;

/// Holds one block at a time.
pub struct WholeFile<'a> {
    engine: &'a Arc<Engine>,
    file: &'a Arc<IndexedFile>,
    pattern: ReadPattern,
    held: Option<(Range<u64>, Decoded)>,
    /// The latest block that failed, which is not tried again.
    damaged: Option<(usize, Damage)>,
    furthest: usize,
}

impl<'a> WholeFile<'a> {
    pub fn new(engine: &'a Arc<Engine>, file: &'a Arc<IndexedFile>, pattern: ReadPattern) -> Self {
        Self {
            engine,
            file,
            pattern,
            held: None,
            damaged: None,
            furthest: 0,
        }
    }

    fn load(&mut self, position: u64) -> Seen<Option<(Range<u64>, Decoded)>> {
        let (layout, lost) = (&self.file.layout, |damage| Unseen::Lost(position, damage));
        let Some(index) = layout.block_at(position).map_err(lost)? else {
            return Ok(None);
        };
        if let Some((_, damage)) = self.damaged.as_ref().filter(|bad| bad.0 == index) {
            return Err(lost(damage.clone()));
        }
        self.furthest = self.furthest.max(index);
        if self.furthest - index > 2 {
            for earlier in (index.saturating_sub(BLOCKS_BEHIND)..index).rev() {
                self.engine.expect(self.file, earlier);
            }
        }
        match self.engine.block(self.file, &self.pattern, index) {
            Ok(block) => Ok(Some((layout.map.block(index).content(), block))),
            Err(Error::Damaged(damage)) => {
                self.damaged = Some((index, damage.clone()));
                Err(lost(damage))
            }
            Err(error) => Err(Unseen::Failed(error)),
        }
    }
}

impl Sight for WholeFile<'_> {
    fn block_at(&mut self, position: u64) -> Seen<Option<(u64, &[u8])>> {
        // The old block goes first: no thread may hold one while it waits for memory.
        self.held.take_if(|held| !held.0.contains(&position));
        if self.held.is_none() {
            self.held = self.load(position)?;
        }
        Ok(self
            .held
            .as_ref()
            .map(|(span, block)| (span.start, &block[..])))
    }
}

/// The blocks that a search has read anyway. It decodes one at a time.
pub struct AroundCut {
    surroundings: Surroundings,
    /// Of each block, and then the end of the last.
    starts: Vec<u64>,
    held: Option<(usize, Vec<u8>)>,
}

impl AroundCut {
    /// A search does not learn positions in the content. Any serve that are too far from 0 to be
    /// taken for its top.
    const FIRST_POSITION: u64 = 1 << 32;

    /// Also gives the position of the block that was found.
    pub fn new(surroundings: Surroundings) -> (Self, u64) {
        let (mut starts, mut found) = (vec![Self::FIRST_POSITION], 0);
        for (index, (offset, frame)) in surroundings.blocks.iter().enumerate() {
            if *offset == surroundings.found {
                found = starts[index];
            }
            starts.push(starts[index] + frame.decoded_len as u64);
        }
        (
            Self {
                surroundings,
                starts,
                held: None,
            },
            found,
        )
    }
}

impl Sight for AroundCut {
    fn block_at(&mut self, position: u64) -> Seen<Option<(u64, &[u8])>> {
        let index = match self.starts.partition_point(|&start| start <= position) {
            next if next == self.starts.len() && self.surroundings.ends_the_file => {
                return Ok(None);
            }
            next if next == self.starts.len() || next == 0 => return Err(Unseen::OutOfSight),
            next => next - 1,
        };
        self.held.take_if(|held| held.0 != index);
        if self.held.is_none() {
            // A scan will say what is wrong with a block that does not decode.
            let block = self.surroundings.decode(index).ok_or(Unseen::OutOfSight)?;
            self.held = Some((index, block));
        }
        Ok(self
            .held
            .as_ref()
            .map(|held| (self.starts[index], &held.1[..])))
    }
}

/// The blocks before a file's first cut, read as they are asked for, and kept.
pub struct Top<R> {
    blocks: Blocks<R>,
    first_cut: u64,
    kept: Vec<(u64, Decoded)>,
    end: u64,
    /// Zero once no more blocks may be read.
    room: usize,
}

impl<R: Read> Top<R> {
    pub fn new(blocks: Blocks<R>, first_cut: u64) -> Self {
        Self {
            blocks,
            first_cut,
            kept: Vec::new(),
            end: 0,
            room: MAX_HEADER,
        }
    }

    /// The content before `end`, which must have been looked at.
    pub fn into_slices(self, end: u64) -> Vec<Slice> {
        let kept = self.kept.into_iter().take_while(|(start, _)| *start < end);
        kept.map(|(start, block)| Slice {
            range: 0..block.len().min((end - start) as usize),
            block,
        })
        .collect()
    }
}

impl<R: Read> Sight for Top<R> {
    fn block_at(&mut self, position: u64) -> Seen<Option<(u64, &[u8])>> {
        while position >= self.end {
            if self.room == 0 {
                return Err(Unseen::OutOfSight);
            }
            match self.blocks.next_block() {
                Ok(Some(block)) if block.offset < self.first_cut => {
                    let len = block.content.len();
                    // A page each, at least.
                    self.room = self.room.saturating_sub(len.max(4096));
                    self.kept.push((self.end, block.content));
                    self.end += len as u64;
                }
                Ok(_) | Err(Error::Damaged(_)) => self.room = 0,
                Err(error) => return Err(Unseen::Failed(error)),
            }
        }
        let (start, block) = &self.kept[self.kept.partition_point(|kept| kept.0 <= position) - 1];
        Ok(Some((*start, block)))
    }
}
