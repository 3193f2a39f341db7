//! Hadoop's `.NAME.crc`: `crc`, a zero byte and a piece length, then a CRC-32 of each such piece
//! of the file as it is stored.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use lru::LruCache;

use super::{Container, Ending, be_u32};
use crate::error::{Damage, Error, Outcome, Result, if_present};
use crate::storage::{Folder, MAX_NAME, Object, Status};
use crate::sys::Budget;
use crate::sys::sync::Mutex;

const MAGIC: &[u8] = b"crc\0";
const HEADER_LEN: u64 = 8;
const SUM_LEN: u64 = 4;
pub const MAX_PIECE: u64 = 1 << 20;
/// How many sums decide whether the `.crc` is this file's.
const TRIED_SUMS: u64 = 8;
/// How far past the last block the file is checked.
const MAX_TAIL: u64 = 64 << 10;
const KEPT_PAGES: NonZeroUsize = NonZeroUsize::new(4).unwrap();

pub fn name_for(source: &OsStr) -> OsString {
    let parts = [".".as_ref(), source, ".crc".as_ref()];
    parts.into_iter().collect()
}

/// The name of the file that a `.crc` of this name belongs to.
pub fn owner(name: &[u8]) -> Option<&[u8]> {
    name.strip_prefix(b".")?.strip_suffix(b".crc")
}

/// The status of a source's `.crc`, if it has one.
pub fn find(folder: &dyn Folder, source: &OsStr) -> Result<Option<Status>> {
    match name_for(source) {
        name if name.len() > MAX_NAME => Ok(None),
        name => match folder.stat(&name) {
            // So S3 says "absent" to one who may read objects but not list them.
            Err(Error::Refused(_)) if folder.profile().is_metered => Ok(None),
            status => Ok(status?.filter(Status::is_file)),
        },
    }
}

/// Whether a `.crc` has more sums than a file of a few bytes would get.
pub fn is_for_more_than(crc: &Status, few_bytes: u64) -> bool {
    crc.size() > HEADER_LEN + few_bytes.min(1) * SUM_LEN
}

/// What a `.crc` is good for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// `None` if it is ignored.
    pub coverage: Option<Coverage>,
    pub warning: Option<String>,
}

impl Verdict {
    /// Holds a `.crc` against its file, given the attempt to open it.
    pub fn reach(
        crc: Result<Arc<dyn Object>>,
        file: &dyn Object,
        container: Container,
    ) -> Result<(Self, Option<Sums>)> {
        match if_present(crc) {
            Ok(Some(crc)) => Self::of(crc, file, container),
            Ok(None) => Ok((Self::default(), None)),
            Err(Error::Refused(cause)) if !file.profile().is_metered => {
                Ok((Self::ignored(&format!("cannot be read: {cause}")), None))
            }
            Err(error) => Err(error),
        }
        .map_err(about_crc)
    }

    pub fn of(
        crc: Arc<dyn Object>,
        file: &dyn Object,
        container: Container,
    ) -> Result<(Self, Option<Sums>)> {
        let (crc_len, file_size) = (crc.status().size(), file.status().size());
        let mut header = vec![0; crc_len.min(HEADER_LEN) as usize];
        crc.read_at(0, &mut header)?;
        let piece = be_u32(&header, 4).map(u64::from);
        let Some(piece) =
            piece.filter(|n| header.starts_with(MAGIC) && (1..=MAX_PIECE).contains(n))
        else {
            return Ok((Self::ignored("is not in Hadoop's format"), None));
        };
        let coverage = Coverage {
            piece,
            sums: (crc_len - HEADER_LEN) / SUM_LEN,
            file_size,
        };
        let sums = Sums::new(coverage, crc);

        let tried = coverage.checked_len().min(TRIED_SUMS * piece);
        let mut head = vec![0; tried as usize];
        file.read_at(0, &mut head)?;
        let mut any_fits = false;
        for (number, bytes) in (0..).zip(head.chunks(piece as usize)) {
            any_fits |= sums.first_mismatch(number * piece, bytes)?.is_none();
        }
        // Of a cut in the first piece, only lzop's own framing would tell.
        let can_tell = tried > 0 || container == Container::Lzop;
        if coverage.sums >= 2 && !any_fits && can_tell {
            return Ok((Self::ignored("belongs to another file"), None));
        }
        let verdict = Self {
            coverage: Some(coverage),
            warning: (!coverage.is_complete()).then(|| {
                let len = coverage.checked_len();
                format!("its .crc covers only the first {len} bytes; --ignore-crc passes it over")
            }),
        };
        Ok((verdict, Some(sums)))
    }

    fn ignored(reason: &str) -> Self {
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

fn about_crc(error: Error) -> Error {
    error.about("cannot read its .crc, which --ignore-crc passes over")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coverage {
    pub piece: u64,
    sums: u64,
    file_size: u64,
}

impl Coverage {
    fn is_complete(self) -> bool {
        self.sums >= self.file_size.div_ceil(self.piece)
    }

    fn is_past_the_end(self) -> bool {
        self.sums > self.file_size.div_ceil(self.piece)
    }

    /// The sum of a piece that was cut says nothing about the rest of it.
    fn checked_len(self) -> u64 {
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

/// An open `.crc`.
pub struct Sums {
    pub coverage: Coverage,
    crc: Arc<dyn Object>,
    page_len: u64,
    pages: Mutex<LruCache<u64, Arc<[u8]>>>,
    /// Threads that read ahead all want the same page at once.
    one_fetch: Budget,
}

impl Sums {
    fn new(coverage: Coverage, crc: Arc<dyn Object>) -> Self {
        Self {
            coverage,
            page_len: match crc.profile().is_metered {
                true => 512 << 10,
                false => 16 << 10,
            },
            crc,
            pages: Mutex::new(LruCache::sparse(KEPT_PAGES)),
            one_fetch: Budget::new(1),
        }
    }

    /// From a new attempt to open the `.crc` that a verdict was reached on.
    pub fn reopened(crc: Result<Arc<dyn Object>>, coverage: Coverage) -> Result<Self> {
        let crc = crc.map_err(about_crc)?;
        match crc.status().size() >= HEADER_LEN + coverage.sums * SUM_LEN {
            true => Ok(Self::new(coverage, crc)),
            false => Err(Error::Changed),
        }
    }

    /// The first piece of `bytes` that does not fit. They are a range that `widen` gave.
    pub fn first_mismatch(&self, offset: u64, bytes: &[u8]) -> Result<Option<Range<u64>>> {
        let piece = self.coverage.piece;
        let len = self.coverage.checked_len().saturating_sub(offset);
        let pieces = bytes[..len.min(bytes.len() as u64) as usize].chunks(piece as usize);
        let mut page: (u64, Arc<[u8]>) = (u64::MAX, Arc::default());
        let fresh = crc32fast::Hasher::new();
        for (number, bytes) in (offset / piece..).zip(pieces) {
            let at = HEADER_LEN + number * SUM_LEN;
            let start = at - at % self.page_len;
            if page.0 != start {
                page = (start, self.page(start).map_err(about_crc)?);
            }
            let mut hasher = fresh.clone();
            hasher.update(bytes);
            if be_u32(&page.1, (at - start) as usize) != Some(hasher.finalize()) {
                return Ok(Some(number * piece..number * piece + bytes.len() as u64));
            }
        }
        Ok(None)
    }

    /// How a file ends whose own framing gives `ending`, and whose blocks stop at `blocks_end`.
    pub fn ending(&self, file: &dyn Object, blocks_end: u64, ending: Ending) -> Result<Ending> {
        let coverage = self.coverage;
        if ending.damage().is_some() {
            return Ok(ending);
        }
        let start = blocks_end.next_multiple_of(coverage.piece);
        let end = coverage.checked_len();
        if start < end {
            let range = coverage.widen(start..end.min(start + MAX_TAIL));
            let mut tail = vec![0; (range.end - range.start) as usize];
            file.read_at(start, &mut tail)?;
            if let Some(piece) = self.first_mismatch(start, &tail)? {
                let damage = mismatch(blocks_end, &piece);
                return Ok(Ending::Damaged { damage, lost: 1 });
            }
        }
        let cause = "its .crc covers more bytes than it has; --ignore-crc reads it regardless";
        Ok(match coverage.is_past_the_end() {
            true => Ending::damaged(Outcome::Truncated, blocks_end, cause),
            false => ending,
        })
    }

    fn page(&self, start: u64) -> Result<Arc<[u8]>> {
        let kept = || self.pages.lock().get(&start).cloned();
        if let Some(page) = kept() {
            return Ok(page);
        }
        let _alone = self.one_fetch.take(1)?;
        if let Some(page) = kept() {
            return Ok(page);
        }
        let mut page = vec![0; self.page_len.min(self.crc.status().size() - start) as usize];
        self.crc.read_at(start, &mut page)?;
        let page = Arc::from(page);
        self.pages.lock().put(start, Arc::clone(&page));
        Ok(page)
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
