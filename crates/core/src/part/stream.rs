//! Content that is decoded in order with no block map: from the start, or from a block that a
//! search has found.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use lzofs_format::cuts::Cuts;
use lzofs_format::error::{Error, Result};
use lzofs_format::{Format, Search, Walker};
use lzofs_threads::interrupt;

use super::Part;
use crate::client::{Client, Source};
use crate::compression::Compression;
use crate::read::stream::{Blocks, Frames, ObjectReader, SolidReader, Summary};
use crate::read::{PagedFile, ReadPattern, Reading, Slice};
use crate::scan::FileInput;
use crate::split::{NextPartStart, PartStart, Quote, SearchedPart, SplitRules, read_header};

/// A part's last record ends in the next part's first batch, and a walk may look one block further.
const MARGIN: u64 = 768 << 10;

pub(super) type Bytes = Box<dyn Read + Send>;

/// What is known of the reads to come.
pub enum Access {
    /// This range of the part will be read in order, as by a command.
    Through(Range<u64>),
    /// As through a file object, which may be left after one line, or seek.
    Any,
}

/// Goes only forward. After an error it repeats that error.
pub struct Stream {
    part: Box<SearchedPart<Bytes>>,
    slice: Option<Slice>,
    /// Of the slice's first byte.
    position: u64,
    failure: Option<Error>,
    pub has_ended: bool,
}

impl Stream {
    fn new(part: SearchedPart<Bytes>) -> Self {
        Self {
            part: Box::new(part),
            slice: None,
            position: 0,
            failure: None,
            has_ended: false,
        }
    }

    pub(super) fn whole(client: &Client, blocks: Blocks<Bytes>) -> Self {
        let tolerance = client.settings.tolerance();
        Self::new(SearchedPart::new(blocks, None, None, None, tolerance))
    }

    /// All the content of bytes that can be read only once.
    pub fn of_pipe(client: &Client, bytes: Bytes) -> Self {
        let blocks = Blocks::new(Frames::new(bytes), &client.decoders, u64::MAX);
        Self::whole(client, blocks)
    }

    /// The content that it holds now. Nothing before that can be read again.
    pub fn held(&self) -> Range<u64> {
        self.position..self.position + self.slice.as_deref().map_or(0, <[u8]>::len) as u64
    }

    /// The bytes from `position` to the end of their block; `None` at the end.
    pub fn slice_at(&mut self, position: u64) -> Result<Option<Slice>> {
        while position >= self.held().end {
            (self.position, self.slice) = (self.held().end, None);
            interrupt::check()?;
            self.failure.clone().map_or(Ok(()), Err)?;
            let next = self.part.next_slice();
            self.slice = next.inspect_err(|error| self.failure = Some(error.clone()))?;
            if self.slice.is_none() {
                self.has_ended = true;
                return Ok(None);
            }
        }
        let mut slice = self.slice.clone();
        if let Some(slice) = &mut slice {
            slice.range.start += (position - self.position) as usize;
        }
        Ok(slice)
    }

    /// Of what has been read so far.
    pub fn summary(&self) -> &Summary {
        self.part.blocks.summary()
    }

    pub(super) fn offset_in_file(&self) -> u64 {
        self.part.blocks.offset()
    }
}

/// A file as it is stored, from the start of `expected` to its own end. Only `expected` is fetched
/// ahead.
pub fn stored_bytes(
    client: &Client,
    source: &Source,
    expected: Range<u64>,
    access: &Access,
) -> Result<Bytes> {
    if !source.object.profile().can_seek {
        return source.object.read_through();
    }
    let limit = expected.end.saturating_add(MARGIN);
    let pattern = match access {
        Access::Through(_) => ReadPattern::sequential(limit),
        Access::Any => ReadPattern::new(limit),
    };
    let reading = Reading::InOrder(source.pages, pattern);
    let object = PagedFile::wrap(&source.unpaged, &client.engine, reading);
    Ok(Box::new(ObjectReader::new(object, expected.start)))
}

/// What a search for a part has come to.
pub(super) enum Searched {
    Found(Stream),
    /// The part needs a scan. Others may still have found the next part by search.
    Unsure(Option<NextPartStart>),
}

/// What a search learns from the top of a file and from a part's cuts.
pub(super) struct Findings {
    header: Vec<Slice>,
    start: Option<PartStart>,
    pub next_start: Option<NextPartStart>,
}

impl Part {
    /// All of the source. Nothing past `expected_end` in the file is read ahead.
    pub(super) fn stream(&self, expected_end: u64, access: &Access) -> Result<Stream> {
        let blocks = self.blocks(None, expected_end, access)?;
        Ok(Stream::whole(&self.client, blocks))
    }

    /// `None` if every part of this file falls back to a scan.
    pub(super) fn search_cuts(
        &self,
        rules: SplitRules,
        range: u64,
        wants_start: bool,
    ) -> Result<Option<Findings>> {
        let (object, size) = (&self.source.object, self.source.object.status().size());
        let cuts = Cuts::new(size, rules.size);
        let mut top = FileInput::new(&**object);
        let search = Search::prepare(&mut top)?;
        let Some(search) = search.filter(|search| search.suits(cuts.size)) else {
            return Ok(None);
        };
        let next_cut = cuts.start_of(range + 1);
        let [start, end] = [cuts.start_of(range).filter(|_| wants_start), next_cut].map(|cut| {
            let object = Arc::clone(object);
            let find = move |cut| -> Result<_> {
                let around = search.surroundings(size, cut, |at, into| object.read_at(at, into))?;
                Ok(around.and_then(|around| PartStart::within(around, search.format, rules)))
            };
            self.client
                .awaited
                .start(move || cut.map_or(Ok(None), find))
        });
        let header = match rules.delimiter {
            None => Some(Vec::new()),
            // Only a byte-order mark matters then, and one block costs less than a stream.
            Some(_) if rules.header_lines == 0 => {
                let head = Search::first_block(&mut top)?;
                head.filter(|head| PartStart::suits(head))
                    .map(|_| Vec::new())
            }
            Some(delimiter) => read_header(
                self.blocks(None, 0, &Access::Any)?,
                delimiter,
                rules,
                cuts.size,
            )?,
        };
        let (start, end) = (interrupt::receive(&start)??, interrupt::receive(&end)??);
        // There is no header if it is too long, or if the text is UTF-16.
        Ok(header.map(|header| Findings {
            header,
            start,
            next_start: next_cut.map(|cut| NextPartStart { cut, searched: end }),
        }))
    }

    pub(super) fn search(
        &self,
        rules: SplitRules,
        range: u64,
        access: &Access,
    ) -> Result<Searched> {
        let Some(findings) = self.search_cuts(rules, range, range > 0)? else {
            return Ok(Searched::Unsure(None));
        };
        let (start, next_start) = (findings.start, findings.next_start);
        let next_cut = next_start.map(|next| next.cut);
        let end = next_start.and_then(|next| next.searched);
        // A stream finds the end of plain lines by itself, but cannot look back for a quote.
        let is_end_open = next_cut.is_some() && end.is_none() && rules.quote == Quote::NearCuts;
        if range > 0 && start.is_none() || is_end_open {
            return Ok(Searched::Unsure(next_start));
        }
        let expected_end = next_cut.map_or(u64::MAX, |cut| end.map_or(cut, |end| end.offset) + 1);
        let found = start.map(|start| (start.offset, start.format));
        let blocks = self.blocks(found, expected_end, access)?;
        let start = start.zip(Some(findings.header));
        let tolerance = self.client.settings.tolerance();
        let part = SearchedPart::new(blocks, start, rules.delimiter, next_start, tolerance);
        Ok(Searched::Found(Stream::new(part)))
    }

    /// From the block that a search has found, or else from the start of the file.
    fn blocks(
        &self,
        found: Option<(u64, Format)>,
        expected_end: u64,
        access: &Access,
    ) -> Result<Blocks<Bytes>> {
        let expected = found.map_or(0, |(offset, _)| offset)..expected_end;
        let bytes = stored_bytes(&self.client, &self.source, expected, access)?;
        Ok(self.blocks_in(bytes, found, expected_end))
    }

    /// The same, given the file's bytes from that place on.
    pub(super) fn blocks_in(
        &self,
        bytes: Bytes,
        found: Option<(u64, Format)>,
        expected_end: u64,
    ) -> Blocks<Bytes> {
        if let Compression::Solid(codec) = self.source.compression {
            let content: Bytes = Box::new(SolidReader::new(codec, bytes));
            let frames = Frames::new(content).starting_with(Walker::plain());
            return Blocks::new(frames, &self.client.decoders, expected_end);
        }
        let mut frames = match found {
            Some((offset, format)) => Frames::at_block(bytes, offset, format),
            None => Frames::new(bytes).starting_with(self.source.compression.walker()),
        };
        frames = frames.of_file(self.source.name(), &*self.source.unpaged);
        if self.source.object.profile().can_seek {
            let (client, source) = (Arc::clone(&self.client), self.source.clone());
            frames = frames
                .with_crc(move |container| Ok(client.crc_of(&source, container)?.map(|crc| crc.1)));
        }
        Blocks::new(frames, &self.client.decoders, expected_end)
    }
}
