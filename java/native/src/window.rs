//! The walk's view of a Java stream.
//!
//! It seeks only when the walk goes back, or has released all that lies between, so a walk from the
//! top that decodes every block also works on a stream that cannot seek.

use lzofs_format::Input;
use lzofs_format::error::Result;

use crate::java::Source;
use crate::memory::resize;

/// The buffer grows by this much at a time as bytes arrive, whatever a length field claims.
const GROWTH: usize = 256 << 10;
/// Enough for the end of one block and the next one's header to come in one call to Java.
const LEAST_READ: usize = 64;

/// The bytes that are kept from one call to the next.
#[derive(Default)]
pub struct Window {
    buffer: Vec<u8>,
    filled: usize,
    /// In the file, of the buffer's first byte.
    start: u64,
    released: u64,
    /// The file has no byte here or later.
    limit: Option<u64>,
    is_exact: bool,
}

impl Window {
    /// Reads no more than the walk asks for, because some callers watch the stream's position.
    pub fn exact() -> Self {
        Self {
            is_exact: true,
            ..Self::default()
        }
    }

    /// A stream that ended for a look-ahead may have more by now: HBase's log refills one stream
    /// for each value.
    pub fn forget_end(&mut self) {
        self.limit = None;
    }

    /// Forgets all that it knew of the stream.
    pub fn restart(&mut self, offset: u64) {
        self.move_to(offset);
        self.forget_end();
    }

    /// If the stream's end has been seen, gives back the memory that holds no wanted bytes.
    pub fn shrink_at_end(&mut self) -> bool {
        if self.limit.is_some() {
            self.drop_released();
            self.buffer.truncate(self.filled);
            self.buffer.shrink_to_fit();
        }
        self.limit.is_some()
    }

    fn move_to(&mut self, offset: u64) {
        (self.start, self.released, self.filled) = (offset, offset, 0);
    }

    fn end(&self) -> u64 {
        self.start + self.filled as u64
    }

    fn drop_released(&mut self) {
        if self.released >= self.end() {
            self.move_to(self.released);
        } else if self.released > self.start {
            let passed = (self.released - self.start) as usize;
            self.buffer.copy_within(passed..self.filled, 0);
            (self.start, self.filled) = (self.released, self.filled - passed);
        }
    }

    fn fill_to(&mut self, end: u64, source: &mut Source<'_, '_>) -> Result<()> {
        while self.end() < end && self.limit.is_none_or(|limit| self.end() < limit) {
            self.drop_released();
            let wanted = end.saturating_sub(self.end()).min(GROWTH as u64) as usize;
            if wanted == 0 {
                break;
            }
            let least = if self.is_exact { 0 } else { LEAST_READ };
            let room = self.filled..self.filled + wanted.max(least);
            if self.buffer.len() < room.end {
                resize(&mut self.buffer, room.end)?;
            }
            match source.read(self.end(), &mut self.buffer[room])? {
                0 => self.limit = Some(self.limit.unwrap_or(u64::MAX).min(self.end())),
                count => self.filled += count,
            }
        }
        Ok(())
    }
}

/// A window with its source, for one call.
pub struct Stream<'s, 'call, 'a>(pub &'s mut Window, pub &'s mut Source<'call, 'a>);

impl Input for Stream<'_, '_, '_> {
    fn peek(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        let Self(window, source) = self;
        if offset < window.start {
            window.move_to(offset);
        }
        window.released = window.released.min(offset);
        window.fill_to(offset + len as u64, source)?;
        let from = (offset - window.start).min(window.filled as u64) as usize;
        Ok(&window.buffer[from..window.filled.min(from + len)])
    }

    fn reaches(&mut self, end: u64) -> Result<bool> {
        Ok(end == 0 || !self.peek(end - 1, 1)?.is_empty())
    }

    fn release_before(&mut self, offset: u64) {
        self.0.released = self.0.released.max(offset);
    }

    fn is_exact(&self) -> bool {
        self.0.is_exact
    }
}
