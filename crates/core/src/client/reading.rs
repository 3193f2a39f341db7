//! Reading a file or one of its parts from start to end, in the way that costs least.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, mpsc};

use lzofs_format::Search;
use lzofs_format::cuts::Cuts;
use lzofs_format::error::{Error, Result};
use lzofs_threads::interrupt;

use super::{Client, Source};
use crate::read::stream::{Blocks, Frames, ObjectReader, Summary};
use crate::read::{IndexedFile, RangeSlices, Slice};
use crate::scan::FileInput;
use crate::split::{Extent, NextPartStart, SearchedPart, SplitRules, read_header};

/// A part's last record ends in the next part's first batch, and a walk may look one block further.
const MARGIN: u64 = 768 << 10;

type Bytes = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartId {
    /// As a mount numbers them.
    Number(u64),
    /// The part of one of the [`Cuts`]' ranges, which can be named with no scan. A range in which
    /// no block starts has a part with no records.
    OfRange(u64),
}

enum Way {
    BlockMap {
        file: Arc<IndexedFile>,
        ranges: [RangeSlices; 2],
    },
    Stream(Box<SearchedPart<Bytes>>),
}

/// Gives slices of content in order. Drop each before asking for the next, which may need its
/// memory. Damage is an error after the good bytes, never an end.
pub struct Reading {
    way: Way,
    /// In bytes, if a block map gave it.
    pub len: Option<u64>,
    /// About how the file was split.
    pub warnings: Vec<String>,
}

impl Reading {
    /// All the content of bytes that can be read only once.
    pub fn of_pipe(
        reader: impl Read + Send + 'static,
        threads: usize,
        allow_truncated: bool,
    ) -> Self {
        let blocks = Blocks::new(Frames::new(Box::new(reader) as Bytes), threads, u64::MAX);
        SearchedPart::new(blocks, None, None, None, allow_truncated).into()
    }

    pub fn next_slice(&mut self) -> Result<Option<Slice>> {
        match &mut self.way {
            Way::BlockMap { ranges, .. } => ranges.iter_mut().find_map(Iterator::next).transpose(),
            Way::Stream(part) => part.next_slice(),
        }
    }

    /// Of the whole file if a block map gave it, and else of what has been read.
    pub fn summary(&self) -> Summary {
        match &self.way {
            Way::BlockMap { file, .. } => file.layout.summary(),
            Way::Stream(part) => part.blocks().summary().clone(),
        }
    }

    /// Roughly how far the reading has come in the compressed file.
    pub fn offset_in_file(&self) -> u64 {
        match &self.way {
            Way::BlockMap { ranges, .. } => ranges[1].offset_in_file(),
            Way::Stream(part) => part.blocks().offset(),
        }
    }
}

impl From<SearchedPart<Bytes>> for Reading {
    fn from(part: SearchedPart<Bytes>) -> Self {
        Self {
            way: Way::Stream(Box::new(part)),
            len: None,
            warnings: Vec::new(),
        }
    }
}

impl Client {
    /// All the content, with no scan first. Nothing past `expected_end` in the file is read ahead.
    pub fn stream(self: &Arc<Self>, opened: &Source, expected_end: u64) -> Result<Reading> {
        let blocks = self.blocks_from_start(opened, expected_end)?;
        Ok(SearchedPart::new(blocks, None, None, None, self.settings.allow_truncated).into())
    }

    /// At most `len` bytes of a part, from `offset` in it.
    pub fn read_range(
        &self,
        file: &Arc<IndexedFile>,
        part: &Extent,
        offset: u64,
        len: u64,
    ) -> Reading {
        let ranges = part.locate(offset, len);
        Reading {
            len: Some(ranges.iter().map(|range| range.end - range.start).sum()),
            way: Way::BlockMap {
                ranges: ranges.map(|range| RangeSlices::new(&self.engine, file, range)),
                file: Arc::clone(file),
            },
            warnings: Vec::new(),
        }
    }

    /// One part. Where bytes cost money it is found by search, unless `must_scan` or the search
    /// cannot be sure.
    pub fn read_part(
        self: &Arc<Self>,
        opened: &Source,
        rules: SplitRules,
        id: PartId,
        must_scan: bool,
    ) -> Result<Reading> {
        let (PartId::Number(number) | PartId::OfRange(number)) = id;
        let object = &*opened.object;
        let (profile, cuts) = (
            object.profile(),
            Cuts::new(object.status().size(), rules.size),
        );
        let mut next_start = None;
        if profile.is_metered && profile.can_seek && !must_scan && number <= cuts.last_range {
            if cuts.last_range == 0 {
                return self.stream(opened, u64::MAX);
            }
            if !rules.needs_context()
                && let Some(search) = Search::prepare(&mut FileInput::new(object))?
                    .filter(|search| search.suits(cuts.size))
                && let Some(reading) =
                    self.search_part(opened, rules, search, number, &mut next_start)?
            {
                return Ok(reading);
            }
        }
        let file = self.indexed(opened)?;
        let (part, warnings) = self.scanned_part(&file, rules, id)?;
        // Others may have found the next part by search, even though this one was not.
        if let Some(next_start) = next_start {
            let mut blocks = file.layout.map.blocks();
            let next = blocks.find(|block| block.offset >= part.compressed.end);
            next_start.check(next.map(|block| (block.offset, block.frame.format)))?;
        }
        Ok(Reading {
            warnings,
            ..self.read_range(&file, &part, 0, u64::MAX)
        })
    }

    /// With the warnings about all of the file's parts.
    pub fn scanned_part(
        &self,
        file: &Arc<IndexedFile>,
        rules: SplitRules,
        id: PartId,
    ) -> Result<(Extent, Vec<String>)> {
        let list = self.parts(file, rules)?;
        let (parts, cuts) = (
            &list.parts,
            Cuts::new(file.layout.map.file_size, rules.size),
        );
        let part = match id {
            PartId::Number(number) => parts.get(number as usize).cloned().ok_or_else(|| {
                let last = parts.len() - 1;
                Error::new(
                    ErrorKind::InvalidInput,
                    format_args!("it has no part {number}; the last is {last}"),
                )
            })?,
            PartId::OfRange(range) => {
                let range_of = |part: &Extent| cuts.range_at(part.compressed.start);
                let part = &parts[parts.partition_point(|part| range_of(part) <= range) - 1];
                match range_of(part) == range {
                    true => part.clone(),
                    false => Extent {
                        compressed: part.compressed.end..part.compressed.end,
                        header_len: parts[parts.len() - 1].header_len,
                        body: part.body.end..part.body.end,
                    },
                }
            }
        };
        Ok((part, list.warnings))
    }

    /// `None` where the search is not sure. Sets the `next_start` that the part must have either way.
    fn search_part(
        self: &Arc<Self>,
        opened: &Source,
        rules: SplitRules,
        search: Search,
        range: u64,
        next_start: &mut Option<NextPartStart>,
    ) -> Result<Option<Reading>> {
        let (cuts, format) = (
            Cuts::new(opened.object.status().size(), rules.size),
            search.format,
        );
        let next_cut = cuts.start_of(range + 1);
        let [start, end] = [cuts.start_of(range).filter(|_| range > 0), next_cut].map(|cut| {
            let (object, (found, answer)) = (Arc::clone(&opened.object), mpsc::sync_channel(1));
            let find = move || {
                cut.map_or(Ok(None), |cut| {
                    search.block_from(object.status().size(), cut, |at, into| {
                        object.read_at(at, into)
                    })
                })
            };
            self.awaited.spawn(move || drop(found.send(find())));
            answer
        });
        let header = read_header(self.blocks_from_start(opened, 0)?, rules, cuts.size)?;
        let (start, end) = (interrupt::receive(&start)??, interrupt::receive(&end)??);
        // Then no reader searches.
        let Some(header) = header else {
            return Ok(None);
        };
        *next_start = next_cut.map(|cut| NextPartStart {
            cut,
            searched: end.map(|offset| (offset, format)),
        });
        let expected_end = next_cut.map_or(u64::MAX, |cut| end.unwrap_or(cut) + 1);
        let blocks = match (range, start) {
            (0, _) => self.blocks_from_start(opened, expected_end)?,
            (_, None) => return Ok(None),
            (_, Some(offset)) => {
                let bytes = self.bytes(opened, offset..expected_end);
                self.blocks(
                    opened,
                    Frames::at_block(bytes, offset, format),
                    expected_end,
                )
            }
        };
        let (header, allow_truncated) =
            ((range > 0).then_some(header), self.settings.allow_truncated);
        Ok(Some(
            SearchedPart::new(
                blocks,
                header,
                rules.delimiter,
                *next_start,
                allow_truncated,
            )
            .into(),
        ))
    }

    fn blocks_from_start(
        self: &Arc<Self>,
        opened: &Source,
        expected_end: u64,
    ) -> Result<Blocks<Bytes>> {
        let bytes = match opened.object.profile().can_seek {
            true => self.bytes(opened, 0..expected_end),
            false => opened.object.stream()?,
        };
        Ok(self.blocks(opened, Frames::new(bytes), expected_end))
    }

    fn blocks(
        self: &Arc<Self>,
        opened: &Source,
        mut frames: Frames<Bytes>,
        expected_end: u64,
    ) -> Blocks<Bytes> {
        if opened.object.profile().can_seek {
            let (client, opened) = (Arc::clone(self), opened.clone());
            frames = frames
                .with_crc(move |container| Ok(client.crc_of(&opened, container)?.map(|crc| crc.1)));
        }
        Blocks::new(frames, self.settings.threads, expected_end)
    }

    /// The file's bytes from the start of `expected` on.
    fn bytes(&self, opened: &Source, expected: Range<u64>) -> Bytes {
        let object = Arc::clone(&opened.object);
        match object.profile().is_metered {
            true => Box::new(
                self.downloads
                    .start(object, expected.start..expected.end.saturating_add(MARGIN)),
            ),
            false => Box::new(ObjectReader::new(object, expected.start)),
        }
    }
}
