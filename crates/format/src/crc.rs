//! Hadoop's `.NAME.crc`: `crc`, a zero byte and a piece length, then a CRC-32 of each such piece
//! of the file as it is stored.

use std::ffi::{OsStr, OsString};
use std::ops::Range;

use super::be_u32;
use crate::error::{Damage, Outcome};

const MAGIC: &[u8] = b"crc\0";
pub const HEADER_LEN: u64 = 8;
const SUM_LEN: u64 = 4;
pub const MAX_PIECE: u64 = 1 << 20;
pub fn name_for(source: &OsStr) -> OsString {
    let parts = [".".as_ref(), source, ".crc".as_ref()];
    parts.into_iter().collect()
}

/// The name of the file that a `.crc` of this name belongs to.
pub fn owner(name: &[u8]) -> Option<&[u8]> {
    name.strip_prefix(b".")?.strip_suffix(b".crc")
}

/// Whether a `.crc` has more sums than a file of a few bytes would get.
pub fn is_for_more_than(crc_len: u64, few_bytes: u64) -> bool {
    crc_len > HEADER_LEN + few_bytes.min(1) * SUM_LEN
}

/// What a `.crc` is good for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// `None` if it is ignored.
    pub coverage: Option<Coverage>,
    pub warning: Option<String>,
}

impl Verdict {
    /// Of a `.crc` that is believed.
    pub fn covering(coverage: Coverage) -> Self {
        Self {
            coverage: Some(coverage),
            warning: (!coverage.is_complete()).then(|| {
                let len = coverage.checked_len();
                format!("its .crc covers only the first {len} bytes; --ignore-crc passes it over")
            }),
        }
    }

    pub fn ignored(reason: &str) -> Self {
        Self {
            coverage: None,
            warning: Some(format!(
                "its .crc {reason}, and is ignored; --ignore-crc passes it over"
            )),
        }
    }

    /// Whether the whole file is held against its `.crc`.
    pub fn covers_all(&self) -> bool {
        self.coverage.is_some_and(Coverage::is_complete)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coverage {
    pub piece: u64,
    pub sums: u64,
    file_size: u64,
}

impl Coverage {
    /// From the `header` of a `.crc` of `crc_len` bytes; `None` unless that is in Hadoop's format.
    pub fn parse(header: &[u8], crc_len: u64, file_size: u64) -> Option<Self> {
        let piece = u64::from(be_u32(header, 4)?);
        (header.starts_with(MAGIC) && (1..=MAX_PIECE).contains(&piece)).then(|| Self {
            piece,
            sums: (crc_len - HEADER_LEN) / SUM_LEN,
            file_size,
        })
    }

    /// Where the sum of a piece lies in the `.crc`.
    pub fn offset_of_sum(number: u64) -> u64 {
        HEADER_LEN + number * SUM_LEN
    }

    fn is_complete(self) -> bool {
        self.sums >= self.file_size.div_ceil(self.piece)
    }

    pub fn is_past_the_end(self) -> bool {
        self.sums > self.file_size.div_ceil(self.piece)
    }

    /// The sum of a piece that was cut says nothing about the rest of it.
    pub fn checked_len(self) -> u64 {
        match self.is_past_the_end() {
            true => self.file_size - self.file_size % self.piece,
            false => self.file_size.min(self.sums * self.piece),
        }
    }

    /// The whole pieces that a range of the file lies in.
    pub fn widen(self, range: Range<u64>) -> Range<u64> {
        let end = range.end.next_multiple_of(self.piece).min(self.file_size);
        range.start - range.start % self.piece..end.max(range.end)
    }
}

/// The damage of the block at `offset`, which lies in a `piece` that does not fit.
pub fn mismatch(offset: u64, piece: &Range<u64>) -> Damage {
    let Range { start, end } = piece;
    let cause = format!(
        "bytes {start} to {end} do not match the file's .crc; --ignore-crc reads them regardless"
    );
    Damage::new(Outcome::Corrupt, offset, cause)
}
