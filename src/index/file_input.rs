//! The walk's view of a file: as few and as small reads as the blocks allow.

use std::io;
use std::time::{Duration, Instant};

use crate::container::lzop::{Input, MAX_FRAME_HEADER};
use crate::sys::ReadAt;

/// Headers closer than this share pages, so one large read beats many small ones.
pub const DENSE_STRIDE: u64 = 8 << 10;
const DENSE_WINDOW: usize = 128 << 10;
/// A read from the page cache takes a microsecond or two.
const SLOW_READ: Duration = Duration::from_micros(15);

/// The bytes that a scout read at an offset.
pub type Sighting = (u64, [u8; MAX_FRAME_HEADER]);

pub struct FileInput<'a, R> {
    file: &'a R,
    size: u64,
    window: Vec<u8>,
    window_offset: u64,
    near_reads: u32,
    /// One bit for each of the last eight reads.
    slow_reads: u8,
    /// In falling order of offset.
    sightings: Vec<Sighting>,
}

impl<'a, R: ReadAt> FileInput<'a, R> {
    /// Sees only the first `size` bytes, however the file grows.
    pub fn new(file: &'a R, size: u64) -> Self {
        Self {
            file,
            size,
            window: Vec::new(),
            window_offset: 0,
            near_reads: 0,
            slow_reads: 0,
            sightings: Vec::new(),
        }
    }

    pub fn waits_on_storage(&self) -> bool {
        self.slow_reads.count_ones() >= 4
    }

    /// Takes bytes read ahead of the walk, in rising order of offset.
    pub fn remember(&mut self, mut sightings: Vec<Sighting>) {
        sightings.reverse();
        self.sightings = sightings;
    }

    fn load(&mut self, offset: u64, len: usize) -> io::Result<()> {
        let window_end = self.window_offset + self.window.len() as u64;
        let is_near = offset < window_end + DENSE_STRIDE;
        self.near_reads = if is_near { self.near_reads + 1 } else { 0 };
        self.window.clear();
        self.window_offset = offset;

        while self.sightings.pop_if(|seen| seen.0 < offset).is_some() {}
        if let Some((_, bytes)) = self.sightings.last().filter(|seen| seen.0 == offset)
            && len <= bytes.len()
        {
            self.window.extend(bytes);
            return Ok(());
        }
        let wanted = match self.near_reads {
            0..=2 => len,
            _ => len.max(DENSE_WINDOW),
        };
        let available = self.size - offset;
        self.window.resize(available.min(wanted as u64) as usize, 0);
        let started = Instant::now();
        let result = self.file.fill_at(&mut self.window, offset);
        self.slow_reads = self.slow_reads << 1 | u8::from(started.elapsed() > SLOW_READ);
        result.inspect_err(|_| self.window.clear())
    }
}

impl<R: ReadAt> Input for FileInput<'_, R> {
    fn peek(&mut self, offset: u64, len: usize) -> io::Result<&[u8]> {
        let len = self.size.saturating_sub(offset).min(len as u64);
        if len == 0 {
            return Ok(&[]);
        }
        let window_end = self.window_offset + self.window.len() as u64;
        if offset < self.window_offset || offset + len > window_end {
            self.load(offset, len as usize)?;
        }
        Ok(&self.window[(offset - self.window_offset) as usize..][..len as usize])
    }

    fn reaches(&mut self, end: u64) -> io::Result<bool> {
        Ok(end <= self.size)
    }
}
