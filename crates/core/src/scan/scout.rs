//! One scout: it guesses where a header is, and follows the chain from there, a read at a time.
//!
//! Guesses can be wrong, since a stored block may hold another `.lzo`. So a scout reports only which
//! bytes lie at which offsets. The one serial walk still decides what a block is.

use std::ops::Range;

use lzofs_codec::Codec;
use lzofs_format::error::Result;
use lzofs_format::{AlignedBytes, Container, Frame, MAX_FRAME_HEADER};

use super::file_input::HeaderBytes;

const SEARCH_CHUNK: u64 = 124 << 10;
const SEARCHES_PER_SCOUT: u64 = 8;
const LEAD: usize = Codec::MAX_END_MARKER;

/// What the blocks walked so far lead a scout to expect.
#[derive(Clone, Copy)]
pub struct Expectation {
    pub sample: Frame,
    /// Mean distance between two headers.
    pub stride: u64,
}

impl Expectation {
    /// `bytes` start with the last ones of the frame before.
    fn frame(self, bytes: &[u8]) -> Option<Frame> {
        let (lead, head) = bytes.split_at_checked(LEAD)?;
        let format = self.sample.format;
        let frame = Frame::parse(format, head).ok();
        frame.filter(|_| format.container() == Container::Lzop || format.codec().can_end(lead))
    }

    fn is_likely(self, frame: Frame) -> bool {
        let usual = self.sample.decoded_len;
        // A payload holds enough zeros to mimic a header that has a short payload.
        (usual / 2..=usual * 2).contains(&frame.decoded_len)
            && frame.payload_len >= frame.decoded_len / 256
    }
}

pub struct Scout {
    expected: Expectation,
    /// Of the next header, or of the next search. It ends where the scout's share does.
    ahead: Range<u64>,
    file_size: u64,
    /// While one is followed: where it began, and how many headers had been seen by then.
    chain: Option<(u64, usize)>,
    chunks_left: u64,
    /// In rising order.
    pub seen: Vec<HeaderBytes>,
}

impl Scout {
    pub fn new(
        expected: Expectation,
        share: Range<u64>,
        file_size: u64,
        is_at_header: bool,
    ) -> Self {
        Self {
            expected,
            chain: is_at_header.then_some((share.start, 0)),
            ahead: share,
            file_size,
            chunks_left: SEARCHES_PER_SCOUT * expected.stride.div_ceil(SEARCH_CHUNK),
            seen: Vec::new(),
        }
    }

    /// `None` once the scout is done.
    pub fn next_read(&self) -> Option<Range<u64>> {
        let start = (!self.ahead.is_empty()).then(|| self.ahead.start - LEAD as u64)?;
        let header_end = start + (LEAD + MAX_FRAME_HEADER) as u64;
        let search_end = start + SEARCH_CHUNK.min(self.expected.stride * 5 / 4);
        match self.chain {
            _ if header_end > self.file_size => None,
            Some(_) => Some(start..header_end),
            None => (self.chunks_left > 0).then(|| start..search_end.min(self.file_size)),
        }
    }

    /// Makes the next read, if there is one.
    pub fn advance(&mut self, read: impl FnOnce(u64, &mut [u8]) -> Result<()>) -> Result<()> {
        let Some(Range { start, end }) = self.next_read() else {
            return Ok(());
        };
        if let Some(chain) = self.chain {
            let (offset, mut bytes) = (start, [0; _]);
            read(offset, &mut bytes)?;
            self.follow(chain, HeaderBytes { offset, bytes });
        } else {
            let mut chunk = AlignedBytes::zeroed((end - start) as usize);
            read(start, &mut chunk)?;
            self.search(&chunk);
        }
        Ok(())
    }

    fn search(&mut self, chunk: &[u8]) {
        self.chunks_left -= 1;
        // Every length that a scout expects starts with a zero byte.
        let guess = memchr::memchr_iter(0, &chunk[LEAD..]).find(|&at| {
            let frame = self.expected.frame(&chunk[at..]);
            frame.is_some_and(|frame| self.expected.is_likely(frame))
        });
        // The next chunk overlaps this one by a header's two lengths.
        self.ahead.start += guess.unwrap_or(chunk.len() - LEAD - 8) as u64;
        self.chain = guess.map(|_| (self.ahead.start, self.seen.len()));
    }

    fn follow(&mut self, (chain_start, known): (u64, usize), header: HeaderBytes) {
        if let Some(frame) = self.expected.frame(&header.bytes) {
            self.seen.push(header);
            self.ahead.start += frame.total_len() as u64;
            return;
        }
        // A guess that leads nowhere may have jumped over the true header.
        if self.seen.len() == known + 1 {
            self.seen.pop();
            self.ahead.start = chain_start;
        }
        self.ahead.start += 1;
        self.chain = None;
    }
}
