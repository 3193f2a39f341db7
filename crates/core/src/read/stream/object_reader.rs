//! Reading one version of a file in order, from a storage where it may change meanwhile.

use std::io::{self, Read};
use std::sync::Arc;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Change, Object};

/// Small enough to stay in the processor's cache.
const MAX_READ: usize = 256 << 10;
const REMEMBERED: usize = 256;

pub struct ObjectReader {
    object: Arc<dyn Object>,
    offset: u64,
    /// The bytes before `offset`, which an append leaves alone and a rewrite hardly ever does.
    latest: Vec<u8>,
}

impl ObjectReader {
    pub fn new(object: Arc<dyn Object>, offset: u64) -> Self {
        let latest = Vec::new();
        Self {
            object,
            offset,
            latest,
        }
    }

    fn is_unchanged(&self) -> Result<bool> {
        match self.object.change()? {
            Change::None => Ok(true),
            Change::Rewritten => Ok(false),
            Change::Grew => {
                let len = self.latest.len() as u64;
                Ok(self.object.bytes_at(self.offset - len, len)? == self.latest)
            }
        }
    }
}

impl Read for ObjectReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let left = self.object.status().size() - self.offset;
        let len = left.min(into.len().min(MAX_READ) as u64) as usize;
        if len > 0 {
            self.object.read_densely(self.offset, &mut into[..len])?;
            self.is_unchanged()?.then_some(()).ok_or(Error::Changed)?;
            self.offset += len as u64;
            self.latest = into[len.saturating_sub(REMEMBERED)..len].to_vec();
        }
        Ok(len)
    }
}
