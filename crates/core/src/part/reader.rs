//! Picks between a stream, a search and a scan, and changes over when a reader jumps.

use std::io::Read;

use lzofs_format::cuts::Cuts;
use lzofs_format::error::{Error, Result};
use lzofs_storage::Profile;
use lzofs_threads::interrupt;

use super::stream::{Access, Searched};
use super::{ExtentReader, Part, PartId, Portion, Stream};
use crate::compression::Compression;
use crate::read::Slice;
use crate::read::stream::Summary;
use crate::split::{NextPartStart, SplitRules};

/// Decoding this much is cheaper than a scan.
const MAX_SKIP: u64 = 1 << 20;

/// Up to this size, a part must not pay for the boundaries of all the others.
const SMALL_SPLIT: u64 = 8 << 20;

enum Way {
    Undecided,
    Streamed(Stream),
    Scanned(ExtentReader),
}

/// Damage is an error after the good bytes, never an end.
pub struct PartReader {
    pub part: Part,
    access: Access,
    way: Way,
    /// `None` once a stream's own have been added.
    warnings: Option<Vec<String>>,
}

/// Whether the parts of a file are found with no scan, as far as its storage and the caller say.
pub fn may_search(profile: Profile, must_scan: bool) -> bool {
    profile.is_metered && profile.can_seek && !must_scan
}

impl Part {
    /// Reads nothing under [`Access::Any`].
    pub fn open(self, access: Access) -> Result<PartReader> {
        let mut reader = PartReader {
            part: self,
            access,
            way: Way::Undecided,
            warnings: Some(Vec::new()),
        };
        if let Access::Through(range) = &reader.access {
            reader.choose_way(range.start)?;
        }
        Ok(reader)
    }

    /// For a named part that may do without a scan: its rules, its range and the file's last range.
    fn searchable(&self) -> Option<(SplitRules, u64, u64)> {
        let Portion::Named {
            id,
            rules,
            must_scan,
        } = self.portion
        else {
            return None;
        };
        let (PartId::Number(range) | PartId::OfRange(range)) = id;
        let (object, encoding) = (&self.source.object, self.source.compression);
        let last = Cuts::new(object.status().size(), rules.size).last_range;
        // Only LZO has the end markers that make a search sure. A file's only part needs none.
        let is_sure = encoding == Compression::LZO && !rules.needs_context() || last == 0;
        (is_sure && range <= last && may_search(object.profile(), must_scan))
            .then_some((rules, range, last))
    }

    fn has_small_splits(&self, rules: SplitRules) -> bool {
        let size = self.source.object.status().size();
        Cuts::new(size, rules.size).size <= SMALL_SPLIT && !rules.needs_context()
    }

    /// For a reader that scans with no search of its own, while that of the next part may search.
    fn next_start(&self) -> Result<Option<NextPartStart>> {
        let findings = match self.searchable() {
            Some((rules, range, last)) if range < last => self.search_cuts(rules, range, false)?,
            _ => None,
        };
        Ok(findings.and_then(|findings| findings.next_start))
    }
}

impl PartReader {
    /// Makes `way` one that can reach `position`.
    fn choose_way(&mut self, position: u64) -> Result<()> {
        let (part, source) = (&self.part, &self.part.source);
        let profile = source.object.profile();
        let can_seek = profile.can_seek && !source.compression.is_solid();
        let reach = if can_seek { MAX_SKIP } else { u64::MAX };
        match &self.way {
            Way::Scanned(_) => return Ok(()),
            Way::Streamed(stream)
                if (stream.held().start..=stream.held().end.saturating_add(reach))
                    .contains(&position) =>
            {
                return Ok(());
            }
            Way::Streamed(_) | Way::Undecided => self.way = Way::Undecided,
        }
        let (spares_a_scan, len) = match &self.access {
            // On a disk, the block map lets every core read for itself.
            Access::Through(range) => (profile.is_metered, range.end),
            Access::Any => (source.known.layout.get().is_none(), u64::MAX),
        };
        let from_the_top = || part.stream(len, &self.access).map(Searched::Found);
        let searched = match part.searchable() {
            _ if source.compression.is_solid() => from_the_top()?,
            _ if position > 0 && can_seek => Searched::Unsure(part.next_start()?),
            Some((_, _, 0)) => from_the_top()?,
            Some((rules, range, _)) => part.search(rules, range, &self.access)?,
            None if spares_a_scan && matches!(part.portion, Portion::Whole) => from_the_top()?,
            None => Searched::Unsure(None),
        };
        self.way = match searched {
            Searched::Found(stream) => Way::Streamed(stream),
            Searched::Unsure(next_start) => Way::Scanned(self.scan(next_start)?),
        };
        Ok(())
    }

    fn scan(&mut self, next_start: Option<NextPartStart>) -> Result<ExtentReader> {
        let (reader, warnings) = match self.part.searchable() {
            Some((rules, ..)) if self.part.has_small_splits(rules) => self.part.scanned_alone()?,
            _ => self.part.scanned()?,
        };
        if let Some(next_start) = next_start {
            let mut blocks = reader.file.layout.map.blocks();
            let next = blocks.find(|block| block.offset >= reader.extent.compressed.end);
            next_start.check(next.map(|block| (block.offset, block.frame.format)))?;
        }
        self.warnings = self.warnings.take().map(|_| warnings);
        Ok(match &self.access {
            Access::Through(range) => reader.expecting(range),
            Access::Any => reader,
        })
    }

    /// The bytes from `position` to the end of their block; `None` at the end. Drop each before
    /// asking for the next, which may need its memory.
    pub fn slice_at(&mut self, position: u64) -> Result<Option<Slice>> {
        let had_stream = matches!(self.way, Way::Streamed(_));
        self.choose_way(position)?;
        let slice = match &mut self.way {
            Way::Scanned(reader) => return reader.slice_at(position),
            Way::Streamed(stream) => stream.slice_at(position),
            Way::Undecided => Ok(None),
        };
        // A stream repeats its error for good, and Ctrl-C should cost only one call.
        if matches!(slice, Err(Error::Interrupted)) && self.part.source.object.profile().can_seek {
            self.way = Way::Undecided;
            // It struck the read-ahead of an earlier call.
            if had_stream && interrupt::check().is_ok() {
                return self.slice_at(position);
            }
        }
        slice
    }

    /// May be short, and is 0 only at the end.
    pub fn read_at(&mut self, position: u64, into: &mut [u8]) -> Result<usize> {
        self.choose_way(position)?;
        match &self.way {
            Way::Scanned(reader) => reader.read_at(position, into),
            _ => Ok(self
                .slice_at(position)?
                .as_deref()
                .unwrap_or_default()
                .read(into)?),
        }
    }

    /// Costs a scan, unless one has been made. What cannot be scanned is decoded to its end.
    pub fn size(&mut self) -> Result<u64> {
        if self.part.source.compression.is_solid() {
            self.slice_at(u64::MAX)?;
            if let Way::Streamed(stream) = &self.way {
                return Ok(stream.held().end);
            }
        }
        if self.known_size().is_none() {
            self.way = Way::Scanned(self.scan(self.part.next_start()?)?);
        }
        Ok(self.known_size().unwrap_or(0))
    }

    pub fn known_size(&self) -> Option<u64> {
        match &self.way {
            Way::Scanned(reader) => Some(reader.extent.size()),
            _ => None,
        }
    }

    /// Of the whole file after a scan, and else of what has been read.
    pub fn summary(&self) -> Summary {
        match &self.way {
            Way::Scanned(reader) => reader.file.layout.summary(),
            // The checksums of gzip and its kin are no part of the blocks that they decode to.
            Way::Streamed(stream) if self.part.source.compression.is_solid() => Summary {
                has_unchecked_blocks: !self.part.source.compression.always_has_checksums(),
                ..stream.summary().clone()
            },
            Way::Streamed(stream) => stream.summary().clone(),
            Way::Undecided => Summary::default(),
        }
    }

    /// The warnings that have not been taken yet. Those of a stream come once, when it has ended
    /// or the caller `is_done` with it.
    pub fn take_warnings(&mut self, is_done: bool) -> Vec<String> {
        match &self.way {
            // A failure before the first byte must not pass for a file of none.
            Way::Streamed(stream)
                if stream.has_ended || is_done && stream.summary().members > 0 =>
            {
                let all = |_| {
                    stream
                        .summary()
                        .warnings(self.part.client.settings.tolerance())
                };
                self.warnings.take().map(all).unwrap_or_default()
            }
            _ => self
                .warnings
                .as_mut()
                .map(std::mem::take)
                .unwrap_or_default(),
        }
    }

    /// Roughly how far into the compressed file a reader of all content is at `position`.
    pub fn offset_in_file(&self, position: u64) -> u64 {
        match &self.way {
            Way::Scanned(reader) => {
                let map = &reader.file.layout.map;
                map.block_at(position)
                    .map_or(map.file_size, |index| map.block(index).offset)
            }
            Way::Streamed(stream) => stream.offset_in_file(),
            Way::Undecided => 0,
        }
    }
}
