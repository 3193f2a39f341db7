//! A file's content, or one of its parts, and the three ways to read it.
//!
//! - A **scan** reads every block header first. That gives the size and random access, and costs next
//!   to nothing on a disk. In an object store it costs a request for each block.
//! - A **stream** decodes from the first block on, and needs nothing first.
//! - A **search** finds the block at a part's cut from the bytes around it, and streams from there.
//!
//! [`Part::open`] gives a reader that picks among them, for the commands and Python. The mount and
//! the Rust library promise a size from the start, so they always scan.

#[cfg(test)]
mod cost_tests;
#[cfg(test)]
mod crc_tests;
mod extent_reader;
mod reader;
#[cfg(test)]
mod search_tests;
mod stream;
mod tail;

pub use extent_reader::ExtentReader;
pub use reader::{PartReader, may_search};
pub use stream::{Access, Stream, stored_bytes};
pub use tail::{LastLines, Tail};

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::cuts::{Cuts, compressed_ranges};
use lzofs_format::error::{Error, Result};

use crate::client::{Client, Source};
use crate::split::{Extent, PartList, SplitRules};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartId {
    /// As a mount numbers them.
    Number(u64),
    /// The part of one of the [`Cuts`]' ranges, which can be named with no scan. A range in which
    /// no block starts has a part with no records.
    OfRange(u64),
}

/// Which of a source's content a part holds.
#[derive(Clone)]
pub enum Portion {
    Whole,
    /// Its boundaries have been found already.
    Found(Extent),
    /// They are found when it is read. `must_scan` rules out a search.
    Named {
        id: PartId,
        rules: SplitRules,
        must_scan: bool,
    },
}

pub struct Part {
    pub client: Arc<Client>,
    pub source: Source,
    pub portion: Portion,
}

impl Part {
    pub fn new(client: &Arc<Client>, source: &Source, portion: Portion) -> Self {
        Self {
            client: Arc::clone(client),
            source: source.clone(),
            portion,
        }
    }

    /// Reads it through the block map. The warnings are about the file and how it was split.
    pub fn scanned(&self) -> Result<(ExtentReader, Vec<String>)> {
        let file = self.client.indexed(&self.source)?;
        let (extent, warnings) = match self.portion {
            Portion::Whole => (Extent::whole(&file.layout), file.layout.warnings()),
            // Whoever found it has heard them.
            Portion::Found(ref extent) => (extent.clone(), Vec::new()),
            Portion::Named { id, rules, .. } => {
                let list = self.client.parts(&self.source, rules)?;
                let cuts = Cuts::new(file.layout.map.file_size, rules.size);
                let warnings = [file.layout.warnings(), list.warnings.clone()].concat();
                (pick(&list.parts, cuts, id)?, warnings)
            }
        };
        Ok((ExtentReader::new(&self.client, file, extent), warnings))
    }

    /// The same where bytes cost money. Of the file's content, it fetches only what is near the top
    /// and near this part.
    fn scanned_alone(&self) -> Result<(ExtentReader, Vec<String>)> {
        let Portion::Named { id, rules, .. } = self.portion else {
            return self.scanned();
        };
        self.source.known.spares_bytes.store(true, Relaxed);
        let file = self.client.indexed(&self.source)?;
        let cuts = Cuts::new(file.layout.map.file_size, rules.size);
        let mut ranges = compressed_ranges(&file.layout.map, rules.size)?;
        let number = match id {
            PartId::Number(number) if number < ranges.len() as u64 => number as usize,
            PartId::Number(number) => return Err(no_such_part(number, ranges.len() - 1)),
            PartId::OfRange(range) => {
                ranges.partition_point(|it| cuts.range_at(it.bytes.start) <= range) - 1
            }
        };
        let own_range = cuts.range_at(ranges[number].bytes.start);
        // The first part ends no sooner than the header, and the next one says where this one ends.
        ranges.truncate(number + 2);
        ranges.drain(number.min(1)..number);
        let list = PartList::build(&self.client.engine, &file, ranges, rules)?;
        let id = match id {
            PartId::Number(_) => PartId::OfRange(own_range),
            of_range => of_range,
        };
        let extent = pick(&list.parts, cuts, id)?;
        let warnings = [file.layout.warnings(), list.warnings].concat();
        Ok((ExtentReader::new(&self.client, file, extent), warnings))
    }
}

fn no_such_part(number: u64, last: usize) -> Error {
    let cause = format!("it has no part {number}; the last is {last}");
    Error::new(ErrorKind::InvalidInput, cause)
}

fn pick(parts: &[Extent], cuts: Cuts, id: PartId) -> Result<Extent> {
    let last = parts.len() - 1;
    match id {
        PartId::Number(number) => parts
            .get(number as usize)
            .cloned()
            .ok_or_else(|| no_such_part(number, last)),
        PartId::OfRange(range) => {
            let range_of = |part: &Extent| cuts.range_at(part.compressed.start);
            let part = &parts[parts.partition_point(|part| range_of(part) <= range) - 1];
            Ok(match range_of(part) == range {
                true => part.clone(),
                false => Extent {
                    compressed: part.compressed.end..part.compressed.end,
                    header_len: parts[last].header_len,
                    body: part.body.end..part.body.end,
                },
            })
        }
    }
}
