//! The walk's view of a file: as few and as small reads as the blocks allow.

use std::time::{Duration, Instant};

use lzofs_codec::Codec;
use lzofs_format::error::Result;
use lzofs_format::{AlignedBytes, Input, MAX_FRAME_HEADER};
use lzofs_storage::Object;

/// Headers closer than this share pages, so one large read beats many small ones.
pub const DENSE_STRIDE: u64 = 8 << 10;
const DENSE_WINDOW: usize = 128 << 10;
/// Holds the header and the first frame, or all of a small file.
pub const FIRST_READ: usize = 4096;
/// A metered file up to this size costs one request, whole.
const SMALL_OBJECT: u64 = 1 << 20;
/// A read from the page cache takes a microsecond or two.
pub const SLOW_READ: Duration = Duration::from_micros(15);

/// A frame's first bytes, after the last ones of the frame before.
#[derive(Clone, Copy)]
pub struct HeaderBytes {
    pub offset: u64,
    pub bytes: [u8; Codec::MAX_END_MARKER + MAX_FRAME_HEADER],
}

#[derive(Default)]
struct Window {
    offset: u64,
    bytes: AlignedBytes,
}

fn within(start: u64, bytes: &[u8], offset: u64, len: usize) -> Option<&[u8]> {
    bytes.get(offset.checked_sub(start)? as usize..)?.get(..len)
}

pub struct FileInput<'a> {
    file: &'a dyn Object,
    /// Only the bytes that the file had when it was opened are seen, however it grows.
    size: u64,
    is_metered: bool,
    /// The latest first. Hadoop's walk looks a frame ahead, and comes back.
    windows: [Window; 3],
    near_reads: u32,
    /// One bit for each of the last eight reads.
    slow_reads: u8,
    /// In rising order of offset.
    scouted: Vec<HeaderBytes>,
    scouted_position: usize,
}

impl<'a> FileInput<'a> {
    pub fn new(file: &'a dyn Object) -> Self {
        Self {
            file,
            size: file.status().size(),
            is_metered: file.profile().is_metered,
            windows: Default::default(),
            near_reads: 0,
            slow_reads: 0,
            scouted: Vec::new(),
            scouted_position: 0,
        }
    }

    /// Whether reads wait on the storage.
    pub fn waits(&self) -> bool {
        self.is_metered || self.slow_reads.count_ones() >= 4
    }

    /// Takes bytes read ahead of the walk, in rising order of offset.
    pub fn remember(&mut self, scouted: Vec<HeaderBytes>) {
        (self.scouted, self.scouted_position) = (scouted, 0);
    }

    fn has_scouted(&mut self, offset: u64, len: usize) -> bool {
        let (scouted, at) = (&self.scouted, &mut self.scouted_position);
        while scouted
            .get(*at + 1)
            .is_some_and(|next| next.offset <= offset)
        {
            *at += 1;
        }
        while *at > 0 && scouted[*at].offset > offset {
            *at -= 1;
        }
        let seen = scouted.get(*at);
        seen.is_some_and(|seen| within(seen.offset, &seen.bytes, offset, len).is_some())
    }

    fn load(&mut self, offset: u64, len: usize) -> Result<()> {
        let latest = &self.windows[0];
        let is_near = offset < latest.offset + latest.bytes.len() as u64 + DENSE_STRIDE;
        self.near_reads = if is_near { self.near_reads + 1 } else { 0 };
        let is_dense = self.near_reads > 2 || len as u64 > DENSE_STRIDE;
        let wanted = match offset {
            _ if is_dense => len.max(DENSE_WINDOW),
            0 => len.max(FIRST_READ),
            _ => len,
        };
        self.windows.rotate_right(1);
        let window = &mut self.windows[0];
        let len = (self.size - offset).min(wanted as u64) as usize;
        // One large chunk must not stay for the whole scan, let alone three.
        if window.bytes.len() > 4 * DENSE_WINDOW {
            window.bytes = AlignedBytes::default();
        }
        window.bytes.try_resize(len)?;
        window.offset = offset;
        let started = Instant::now();
        let result = match is_dense || self.is_metered && self.size <= SMALL_OBJECT {
            true => self.file.read_densely(offset, &mut window.bytes),
            false => self.file.read_at(offset, &mut window.bytes),
        };
        self.slow_reads = self.slow_reads << 1 | u8::from(started.elapsed() > SLOW_READ);
        result.inspect_err(|_| window.bytes.truncate(0))
    }
}

impl Input for FileInput<'_> {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        let len = self.size.saturating_sub(offset).min(len as u64) as usize;
        if len == 0 {
            return Ok(&[]);
        }
        let (start, bytes) = if self.has_scouted(offset, len) {
            let seen = &self.scouted[self.scouted_position];
            (seen.offset, &seen.bytes[..])
        } else {
            let holds =
                |window: &Window| within(window.offset, &window.bytes, offset, len).is_some();
            let held = self.windows.iter().position(holds);
            if held.is_none() {
                self.load(offset, len)?;
            }
            let window = &self.windows[held.unwrap_or(0)];
            (window.offset, &window.bytes[..])
        };
        Ok(&bytes[(offset - start) as usize..][..len])
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        Ok(end <= self.size)
    }
}
