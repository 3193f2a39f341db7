//! The last lines of a file, found from its end.

use std::collections::VecDeque;
use std::io::Cursor;

use lzofs_format::Search;
use lzofs_format::error::{Error, Result};
use lzofs_storage::Change;
use memchr::{memchr_iter, memrchr_iter};

use super::{Access, Part, Stream};
use crate::client::Client;
use crate::compression::Compression;
use crate::read::ReadPattern;
use crate::scan::FileInput;

/// What is fetched from the end at first, and the least that is added when it holds too few lines.
const STEP: u64 = 1 << 20;
/// Lines that take more of the file than this are not held in memory, and need a scan.
const MAX_FETCHED: u64 = 32 << 20;

/// Keeps the end of all that it is given. What follows the last delimiter is a line too.
pub struct LastLines {
    count: u64,
    delimiter: u8,
    /// Each with the delimiters in it.
    pieces: VecDeque<(Vec<u8>, u64)>,
    delimiters: u64,
}

impl LastLines {
    pub fn new(count: u64, delimiter: u8) -> Self {
        Self {
            count,
            delimiter,
            pieces: VecDeque::new(),
            delimiters: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let delimiters = memchr_iter(self.delimiter, bytes).count() as u64;
        self.pieces.push_back((bytes.to_vec(), delimiters));
        self.delimiters += delimiters;
        while let Some(&(_, oldest)) = self.pieces.front()
            && self.delimiters - oldest > self.count
        {
            self.delimiters -= oldest;
            self.pieces.pop_front();
        }
    }

    /// The piece in which the lines start, and where; `None` if they are all that was given.
    fn start(&self) -> Option<(usize, usize)> {
        let mut countdown = Countdown::new(self.count, self.delimiter);
        let mut pieces = self.pieces.iter().enumerate().rev();
        pieces.find_map(|(number, piece)| Some((number, countdown.start_in(&piece.0)?)))
    }

    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let (first, mut start) = self.start().unwrap_or_default();
        let pieces = self.pieces.range(first..);
        pieces.map(move |piece| &piece.0[std::mem::take(&mut start)..])
    }
}

/// Counts lines backward, from the end of the content.
struct Countdown {
    left: u64,
    delimiter: u8,
    is_at_end: bool,
}

impl Countdown {
    fn new(count: u64, delimiter: u8) -> Self {
        Self {
            left: count,
            delimiter,
            is_at_end: true,
        }
    }

    /// Takes the bytes before those that it had last, and says where the lines start if they do here.
    fn start_in(&mut self, mut bytes: &[u8]) -> Option<usize> {
        if self.left == 0 {
            return Some(bytes.len());
        }
        // No line starts after the very last byte.
        if std::mem::take(&mut self.is_at_end) {
            bytes = bytes.split_last()?.1;
        }
        let mut ends = memrchr_iter(self.delimiter, bytes);
        let end = ends.find(|_| {
            self.left -= 1;
            self.left == 0
        });
        end.map(|end| end + 1)
    }
}

pub enum Tail {
    /// With the warnings about the file, and the damage that comes after the lines.
    Held(LastLines, Vec<String>, Result<()>),
    /// They start at this position of the content.
    From(u64),
}

impl Part {
    /// The last `count` lines of the whole file.
    pub fn tail(&self, count: u64, delimiter: u8) -> Result<Tail> {
        let (object, compression) = (&self.source.object, self.source.compression);
        let keep = |stream| keep_last(&self.client, stream, LastLines::new(count, delimiter));
        if !object.profile().can_seek || compression.is_solid() || object.status().size() <= STEP {
            return keep(self.stream(u64::MAX, &Access::Through(0..u64::MAX))?);
        }
        match self.search_tail(keep)? {
            Some(tail) => Ok(tail),
            None => self.scan_tail(Countdown::new(count, delimiter)),
        }
    }

    /// Fetches more and more of the end, and no byte twice. `None` where a search is not sure.
    fn search_tail(&self, keep: impl Fn(Stream) -> Result<Tail>) -> Result<Option<Tail>> {
        let (object, size) = (&self.source.object, self.source.object.status().size());
        let search = match self.source.compression {
            Compression::LZO => Search::prepare(&mut FileInput::new(&**object))?,
            _ => None,
        };
        let Some(search) = search else {
            return Ok(None);
        };
        let (mut start, mut fetched) = (size, Vec::new());
        while start > 0 && size - start < MAX_FETCHED {
            let more = match fetched.len() as u64 {
                0 => STEP + search.lead(),
                len => STEP.max(len / 4),
            };
            let mut bytes = object.bytes_at(start.saturating_sub(more), more.min(start))?;
            start -= bytes.len() as u64;
            bytes.append(&mut fetched);
            fetched = bytes;
            let from = |offset: u64| &fetched[(offset - start) as usize..];
            let copy = |offset, into: &mut [u8]| {
                into.copy_from_slice(&from(offset)[..into.len()]);
                Ok(())
            };
            let found = match start {
                0 => None,
                _ => match search.surroundings(size, start + search.lead(), copy)? {
                    Some(around) => Some((around.found, search.format)),
                    None => continue,
                },
            };
            let bytes = Cursor::new(from(found.map_or(0, |found| found.0)).to_vec());
            let blocks = self.blocks_in(Box::new(bytes), found, u64::MAX);
            let tail = keep(Stream::whole(&self.client, blocks))?;
            let has_enough = |lines: &LastLines| lines.start().is_some();
            if matches!(&tail, Tail::Held(lines, ..) if start == 0 || has_enough(lines)) {
                // Nothing ties these bytes to one version of a file on a disk.
                return match object.change()? {
                    Change::Rewritten => Err(Error::Changed),
                    _ => Ok(Some(tail)),
                };
            }
        }
        Ok(None)
    }

    fn scan_tail(&self, mut countdown: Countdown) -> Result<Tail> {
        let file = self.client.indexed(&self.source)?;
        let (map, pattern) = (&file.layout.map, ReadPattern::random());
        for index in (0..map.block_count()).rev() {
            let block = self.client.engine.block(&file, &pattern, index)?;
            if let Some(start) = countdown.start_in(&block) {
                return Ok(Tail::From(map.block(index).start + start as u64));
            }
        }
        Ok(Tail::From(0))
    }
}

fn keep_last(client: &Client, mut stream: Stream, mut lines: LastLines) -> Result<Tail> {
    let end = loop {
        match stream.slice_at(stream.held().end) {
            Ok(Some(slice)) => lines.push(&slice),
            Ok(None) => break Ok(()),
            // The lines before a corrupt block are not the last ones.
            Err(Error::Damaged(damage)) if stream.summary().ending.damage() == Some(&damage) => {
                break Err(damage.into());
            }
            Err(error) => return Err(error),
        }
    };
    let warnings = stream.summary().warnings(client.settings.tolerance());
    Ok(Tail::Held(lines, warnings, end))
}
