//! The start of content that is read in order, as far as it takes to find the end of its header.

use lzofs_format::error::{Error, Result};

use super::SplitRules;
use super::parts::failure;
use super::records::Records;
use super::text::{Seen, Sight, Unseen};
use crate::read::Slice;

const MAX_HEADER: usize = 64 << 20;

struct Start<F> {
    bytes: Vec<u8>,
    slice_at: F,
}

impl<F: FnMut(u64) -> Result<Option<Slice>>> Sight for Start<F> {
    fn block_at(&mut self, position: u64) -> Seen<Option<(u64, &[u8])>> {
        while position >= self.bytes.len() as u64 {
            if self.bytes.len() > MAX_HEADER {
                return Err(Unseen::Failed(Error::failed(
                    "its header is past the limit of 64 MiB; check --header-lines, and use \
                     --record-delimiter cr if lines end in a bare CR",
                )));
            }
            match (self.slice_at)(self.bytes.len() as u64).map_err(Unseen::Failed)? {
                Some(slice) => self.bytes.extend_from_slice(&slice),
                None => return Ok(None),
            }
        }
        Ok(Some((0, &self.bytes)))
    }
}

/// The bytes that were read, and how many of them every part would repeat as its header.
pub fn read_start(
    rules: SplitRules,
    slice_at: impl FnMut(u64) -> Result<Option<Slice>>,
) -> Result<(Vec<u8>, usize)> {
    let (bytes, delimiter) = (Vec::new(), rules.delimiter.unwrap_or(b'\n'));
    let start = Start { bytes, slice_at };
    let mut records = Records::from_the_top(start, delimiter, rules).map_err(failure)?;
    let end = records.header_end().map_err(failure)?;
    let bytes = records.into_sight().bytes;
    let header_len = bytes.len().min(end as usize);
    Ok((bytes, header_len))
}
