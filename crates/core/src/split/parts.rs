//! Which decompressed bytes each part holds.

use std::ops::Range;
use std::sync::Arc;

use lzofs_format::cuts::CompressedRange;
use lzofs_format::error::{Damage, Error, Result};

use super::records::Records;
use super::sights::WholeFile;
use super::text::{Seen, Unseen};
use super::{Quote, SplitRules};
use crate::read::{Engine, IndexedFile, Layout, ReadPattern};

/// On slow storage, the blocks of this many boundaries are fetched at once.
const BOUNDARIES_AHEAD: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub compressed: Range<u64>,
    /// How many bytes from the start of the content are repeated before the body.
    pub header_len: u64,
    pub body: Range<u64>,
}

impl Extent {
    /// All of the content as one part, which is what the plain view is.
    pub fn whole(layout: &Layout) -> Self {
        Self {
            compressed: 0..layout.map.file_size,
            header_len: 0,
            body: 0..layout.size(),
        }
    }

    pub fn size(&self) -> u64 {
        self.header_len + (self.body.end - self.body.start)
    }

    /// The two ranges of content, either possibly empty, behind a range of the part.
    pub fn locate(&self, offset: u64, len: u64) -> [Range<u64>; 2] {
        let end = offset.saturating_add(len).min(self.size());
        let in_body = |at: u64| self.body.start + at.min(end).saturating_sub(self.header_len);
        let in_header = |at: u64| at.min(self.header_len);
        [
            in_header(offset)..in_header(end),
            in_body(offset)..in_body(end),
        ]
    }
}

pub struct PartList {
    pub parts: Vec<Extent>,
    pub warnings: Vec<String>,
    /// The first damage that the search for boundaries met.
    pub damage: Option<Damage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Boundary {
    At(u64),
    /// Hidden by the unreadable byte at this position.
    Lost(u64),
}

impl Boundary {
    /// A lost boundary puts an unreadable byte into the parts on both sides, so that neither
    /// ends cleanly with a record cut or missing.
    fn as_end(self) -> u64 {
        match self {
            Self::At(position) => position,
            Self::Lost(position) => position + 1,
        }
    }

    fn as_start(self) -> u64 {
        match self {
            Self::At(position) | Self::Lost(position) => position,
        }
    }
}

impl PartList {
    /// Damage is part of the list; only a failed read or a changed file is an error.
    pub fn build(
        engine: &Arc<Engine>,
        file: &Arc<IndexedFile>,
        ranges: Vec<CompressedRange>,
        rules: SplitRules,
    ) -> Result<Self> {
        let size = file.layout.size();
        let later_starts = ranges.iter().skip(1).map(|range| range.content_start);
        let mut list = Self {
            parts: Vec::new(),
            warnings: Vec::new(),
            damage: None,
        };
        let mut header = Boundary::At(0);
        let mut boundaries = vec![Boundary::At(0)];
        match rules
            .delimiter
            .filter(|_| ranges.len() > 1 || rules.needs_context())
        {
            None => boundaries.extend(later_starts.map(Boundary::At)),
            Some(delimiter) => {
                let pattern = match rules.needs_context() {
                    true => ReadPattern::sequential(size),
                    false => ReadPattern::random(),
                };
                let mut ahead = later_starts.clone();
                let mut expect = |count| {
                    for start in ahead.by_ref().take(count) {
                        let behind = start
                            .checked_sub(1)
                            .filter(|_| rules.quote == Quote::NearCuts);
                        let positions = behind.into_iter().chain([start]);
                        let blocks = positions.filter_map(|at| file.layout.map.block_at(at));
                        blocks.for_each(|index| engine.expect(file, index));
                    }
                };
                expect(BOUNDARIES_AHEAD);
                let sight = WholeFile::new(engine, file, pattern);
                let mut records =
                    Records::from_the_top(sight, delimiter, rules).map_err(failure)?;
                if ranges.len() > 1 {
                    header = list.boundary(records.header_end(), size)?;
                }
                let mut latest = header;
                for start in later_starts {
                    expect(1);
                    if start >= latest.as_start() {
                        latest = list.boundary(records.boundary_from(start), size)?;
                    }
                    boundaries.push(latest);
                }
                match records.unclosed_quote() {
                    Ok(None) => {}
                    Ok(Some(position)) => list.warnings.push(format!(
                        "the quote at decompressed offset {position} never closes, so all that \
                         follows it is one record"
                    )),
                    Err(unseen) => _ = list.boundary(Err(unseen), size)?,
                }
            }
        }
        if size > 0 && rules.header_lines > 0 && header == Boundary::At(size) {
            list.warnings.push(
                "the header is the whole file, so every part repeats it; check --header-lines, \
                 and use --record-delimiter cr if lines end in a bare CR"
                    .to_owned(),
            );
        }
        boundaries.push(Boundary::At(size));

        let edges = ranges.into_iter().zip(boundaries.windows(2)).enumerate();
        let parts = edges.map(|(number, (range, edges))| Extent {
            compressed: range.bytes,
            header_len: if number == 0 { 0 } else { header.as_end() },
            body: edges[0].as_start()..edges[1].as_end(),
        });
        list.parts = parts.collect();
        Ok(list)
    }

    /// Notes the damage that hides it, if any does.
    fn boundary(&mut self, found: Seen<u64>, size: u64) -> Result<Boundary> {
        match found {
            Ok(position) => Ok(Boundary::At(position.min(size))),
            Err(Unseen::Lost(position, damage)) => {
                self.damage.get_or_insert(damage);
                Ok(Boundary::Lost(position))
            }
            Err(unseen) => Err(failure(unseen)),
        }
    }
}

pub(super) fn failure(unseen: Unseen) -> Error {
    match unseen {
        Unseen::Failed(error) => error,
        Unseen::Lost(_, damage) => damage.into(),
        Unseen::OutOfSight => Error::failed("a block of the file is out of reach"),
    }
}
