//! Holding a file against the `.crc` that Hadoop left beside it.

pub use lzofs_format::crc::*;

use std::ffi::OsStr;
use std::ops::Range;
use std::sync::Arc;

use lzofs_format::error::{Error, Outcome, Result, Tolerance, if_present};
use lzofs_format::{Container, Ending};
use lzofs_storage::{Folder, MAX_NAME, Object, Status};
use lzofs_threads::Budget;

use crate::recent::Recent;

/// How many sums decide whether the `.crc` is this file's.
const TRIED_SUMS: u64 = 8;
/// How far past the last block the file is checked.
const MAX_TAIL: u64 = 64 << 10;
const KEPT_PAGES: usize = 4;

/// The status of a source's `.crc`, if it has one.
pub fn find(folder: &dyn Folder, source: &OsStr) -> Result<Option<Status>> {
    find_companion(folder, &name_for(source))
}

/// The status of a regular file that may lie beside a source.
pub(crate) fn find_companion(folder: &dyn Folder, name: &OsStr) -> Result<Option<Status>> {
    if name.len() > MAX_NAME {
        return Ok(None);
    }
    match folder.stat(name) {
        // So S3 says "absent" to one who may read objects but not list them.
        Err(Error::Refused(_)) if folder.profile().is_metered => Ok(None),
        status => Ok(status?.filter(Status::is_file)),
    }
}

/// Holds a `.crc` against its file, given the attempt to open it. The sums come with a verdict that
/// believes them.
pub fn judge(
    crc: Result<Arc<dyn Object>>,
    file: &dyn Object,
    container: Container,
) -> Result<(Verdict, Option<Sums>)> {
    match if_present(crc) {
        Ok(Some(crc)) => try_first_sums(crc, file, container),
        Ok(None) => Ok((Verdict::default(), None)),
        Err(Error::Refused(cause)) if !file.profile().is_metered => {
            Ok((Verdict::ignored(&format!("cannot be read: {cause}")), None))
        }
        Err(error) => Err(error),
    }
    .map_err(about_crc)
}

fn try_first_sums(
    crc: Arc<dyn Object>,
    file: &dyn Object,
    container: Container,
) -> Result<(Verdict, Option<Sums>)> {
    let (header, crc_len) = (crc.bytes_at(0, HEADER_LEN)?, crc.status().size());
    let Some(coverage) = Coverage::parse(&header, crc_len, file.status().size()) else {
        return Ok((Verdict::ignored("is not in Hadoop's format"), None));
    };
    let (sums, piece) = (Sums::new(coverage, crc), coverage.piece);
    let tried = coverage.checked_len().min(TRIED_SUMS * piece);
    let head = file.bytes_at(0, tried)?;
    let mut any_fits = false;
    for (number, bytes) in (0..).zip(head.chunks(piece as usize)) {
        any_fits |= sums.first_mismatch(number * piece, bytes)?.is_none();
    }
    // Of a cut in the first piece, only lzop's own framing would tell.
    let can_tell = tried > 0 || container == Container::Lzop;
    match coverage.sums >= 2 && !any_fits && can_tell {
        true => Ok((Verdict::ignored("belongs to another file"), None)),
        false => Ok((Verdict::covering(coverage), Some(sums))),
    }
}

fn about_crc(error: Error) -> Error {
    error.about("cannot read its .crc, which --ignore-crc passes over")
}

/// An open `.crc`.
pub struct Sums {
    pub coverage: Coverage,
    crc: Arc<dyn Object>,
    page_len: u64,
    pages: Recent<u64, Arc<[u8]>, KEPT_PAGES>,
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
            pages: Recent::default(),
            one_fetch: Budget::new(1),
        }
    }

    /// From a new attempt to open the `.crc` that a verdict was reached on.
    pub fn reopened(crc: Result<Arc<dyn Object>>, coverage: Coverage) -> Result<Self> {
        let crc = crc.map_err(about_crc)?;
        match crc.status().size() >= Coverage::offset_of_sum(coverage.sums) {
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
            let at = Coverage::offset_of_sum(number);
            let start = at - at % self.page_len;
            if page.0 != start {
                page = (start, self.page(start).map_err(about_crc)?);
            }
            let mut hasher = fresh.clone();
            hasher.update(bytes);
            if !page.1[(at - start) as usize..].starts_with(&hasher.finalize().to_be_bytes()) {
                return Ok(Some(number * piece..number * piece + bytes.len() as u64));
            }
        }
        Ok(None)
    }

    /// How a file ends whose own framing gives `ending`, and whose blocks stop at `blocks_end`.
    pub fn ending(&self, file: &dyn Object, blocks_end: u64, ending: Ending) -> Result<Ending> {
        let coverage = self.coverage;
        // A file with no end marker may be whole, and then its `.crc` has the last word.
        if ending.loss(Tolerance::Unterminated).is_some() {
            return Ok(ending);
        }
        let start = blocks_end.next_multiple_of(coverage.piece);
        let end = coverage.checked_len();
        if start < end {
            let range = coverage.widen(start..end.min(start + MAX_TAIL));
            let tail = file.bytes_at(start, range.end - start)?;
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
        if let Some(page) = self.pages.get(&start) {
            return Ok(page);
        }
        let _alone = self.one_fetch.take(1)?;
        if let Some(page) = self.pages.get(&start) {
            return Ok(page);
        }
        let page = Arc::from(self.crc.bytes_at(start, self.page_len)?);
        self.pages.put(start, Arc::clone(&page));
        Ok(page)
    }
}
