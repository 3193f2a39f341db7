//! A file whose bytes cost money, read through pages that lie in the block cache.
//!
//! This is the one place that fetches ahead of a reader of remote bytes. Since the pages are in the
//! cache, a reader that goes idle holds none of them, and what a scan has paid for is not fetched
//! again by the first read. A reader starts with one request. As it goes on, the window ahead of it
//! grows, and so do the requests, each of which fills several pages.

use std::io::Read;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Change, Object, Profile, Status};
use lzofs_threads::for_each_in_parallel;
use lzofs_threads::sync::Mutex;

use super::cache::{Claim, Lookup};
use super::memory::capacity_for;
use super::pattern::Window;
use super::{CacheId, Decoded, Engine, ReadPattern};

/// As large as a decoded block, so that the two reuse each other's buffers.
const PAGE: u64 = 256 << 10;
/// For a reader that is not known to go on. This much arrives about as soon as its first byte.
const FIRST_REQUEST_PAGES: usize = 4;
const MAX_REQUEST_PAGES: usize = 8;
/// The window of a client that starts slowly.
const SLOW_START_PAGES: usize = 16;
/// Read-ahead takes pages from many threads, and so this far out of order.
const OUT_OF_ORDER_PAGES: usize = 128;
const WHOLE_FILE_REQUESTS: usize = 40;
/// A failure that took this long has used up the storage's retries. For as long again, those who
/// waited for the same bytes get it at once, and do not each start over.
const LASTING_FAILURE: Duration = Duration::from_secs(5);

/// What a file's dense reads are for.
pub enum Reading {
    /// The pages stay under this id, for whoever reads the file after its scan.
    ToScan(CacheId),
    /// Once, in order, with the pages of a scan if there are any.
    InOrder(CacheId, ReadPattern),
    /// A read that continues no run fetches only its own bytes.
    Anywhere,
}

pub struct PagedFile {
    this: Weak<Self>,
    object: Arc<dyn Object>,
    engine: Arc<Engine>,
    id: CacheId,
    /// Whether the pages are for a later reader, and not for the one that fetches them.
    keeps_pages: bool,
    fetches_whole_pages: bool,
    pattern: ReadPattern,
    failure: Mutex<Option<(Instant, Error)>>,
}

impl PagedFile {
    /// A file of a storage whose bytes are free comes back as it is.
    pub fn wrap(
        object: &Arc<dyn Object>,
        engine: &Arc<Engine>,
        reading: Reading,
    ) -> Arc<dyn Object> {
        if !object.profile().is_metered {
            return Arc::clone(object);
        }
        let size = object.status().size();
        let keeps_pages = matches!(reading, Reading::ToScan(_));
        let is_one_request = size <= FIRST_REQUEST_PAGES as u64 * PAGE;
        let fetches_whole_pages = is_one_request || !matches!(reading, Reading::Anywhere);
        let (id, pattern) = match reading {
            Reading::ToScan(id) => (id, ReadPattern::new(size)),
            Reading::InOrder(id, pattern) => (id, pattern),
            Reading::Anywhere => (CacheId::unique(), ReadPattern::new(size)),
        };
        Arc::<Self>::new_cyclic(|this| Self {
            this: Weak::clone(this),
            object: Arc::clone(object),
            engine: Arc::clone(engine),
            id,
            keeps_pages,
            fetches_whole_pages,
            pattern,
            failure: Mutex::default(),
        })
    }

    fn fetch(&self, offset: u64, into: &mut [&mut [u8]]) -> Result<()> {
        if let Some((at, error)) = &*self.failure.lock()
            && at.elapsed() < LASTING_FAILURE
        {
            return Err(error.clone());
        }
        let started = Instant::now();
        self.object.read_pieces(offset, into).inspect_err(|error| {
            if error.cause().is_some() && started.elapsed() > LASTING_FAILURE {
                *self.failure.lock() = Some((Instant::now(), error.clone()));
            }
        })
    }

    /// Fetches the claimed page, and in the same request the free ones that follow it, up to `end`.
    fn fetch_pages(&self, first: Claim<'_>, end: usize) -> Result<Decoded> {
        let (cache, size, start) = (&self.engine.cache, self.status().size(), first.index());
        let end = end
            .min(start + MAX_REQUEST_PAGES)
            .min(size.div_ceil(PAGE) as usize);
        let others = (start + 1..end).map_while(|number| cache.claim((self.id, number)));
        let claims: Vec<Claim<'_>> = std::iter::once(first).chain(others).collect();
        let len_of = |claim: &Claim<'_>| PAGE.min(size - claim.index() as u64 * PAGE) as usize;
        let mut pages = cache.reserve(&Vec::from_iter(claims.iter().map(len_of)), &mut || {})?;
        let pieces = pages.iter_mut().map(|page| &mut page[..]);
        self.fetch(start as u64 * PAGE, &mut Vec::from_iter(pieces))?;
        let published = claims
            .into_iter()
            .zip(pages)
            .map(|(claim, page)| claim.publish(page));
        Ok(Vec::from_iter(published).swap_remove(0))
    }

    /// On a miss, the pages up to `batch_to` come with it.
    fn page(&self, number: usize, batch_to: usize) -> Result<Decoded> {
        loop {
            match self.engine.cache.lookup((self.id, number)) {
                Lookup::Ready(page) => return Ok(page),
                Lookup::Claimed(claim) => return self.fetch_pages(claim, batch_to),
                Lookup::Pending(fetch) => {
                    if let Some(page) = self.engine.cache.wait(&fetch, &mut || {})? {
                        return Ok(page);
                    }
                }
            }
        }
    }

    /// The first page that the reader is not expected to need.
    fn limit(&self) -> usize {
        self.pattern.limit.min(self.status().size()).div_ceil(PAGE) as usize
    }

    /// For a sequential reader, queues the pages ahead and returns how many make one request.
    fn fetch_ahead(&self, range: &Range<u64>) -> Option<usize> {
        let (pages, capacity) = (pages_of(range), capacity_for(PAGE as usize));
        let limit = self.limit();
        let slow_start = &self.engine.prefetcher.slow_start;
        let count_down =
            |left: u64| (left > 0).then(|| left.saturating_sub(range.end - range.start));
        let most = match slow_start.fetch_update(Relaxed, Relaxed, count_down) {
            Ok(_) => SLOW_START_PAGES,
            Err(_) => usize::MAX,
        };
        let advance = self
            .pattern
            .advance(range, pages.clone(), |run_len, counted| {
                let (share, latency) = (self.engine.prefetcher.max_waiting, self.profile().latency);
                let ahead =
                    self.engine
                        .window_bytes(share, run_len, counted, capacity, Some(latency))
                        / capacity;
                let ahead = ahead.min(most);
                Window {
                    end: (pages.end + ahead).min(limit),
                    // A small window fills sooner through several small requests.
                    batch_len: (ahead / 4).clamp(1, MAX_REQUEST_PAGES),
                    is_last: pages.end + ahead >= limit,
                }
            })?;
        let this = Weak::clone(&self.this);
        let reader_at = Arc::downgrade(&advance.current_block);
        self.engine
            .prefetcher
            .queue(&advance, true, move |mut pages| {
                if let Some(this) = this.upgrade()
                    && let Some(_permit) = this
                        .engine
                        .prefetcher
                        .memory
                        .try_take(pages.len() * capacity)
                    && let Some(claim) =
                        pages.find_map(|number| this.engine.cache.claim((this.id, number)))
                    // The page may be free because the reader has just used it up.
                    && (reader_at.upgrade()).is_some_and(|at| at.load(Relaxed) <= claim.index())
                {
                    // The reader repeats a failed fetch, and gets the error.
                    let _ = this.fetch_pages(claim, pages.end);
                }
            });
        Some(advance.batch_len)
    }

    /// Copies what a page has of the bytes at `offset`, and returns how many that is. At a page's
    /// end, the one that is `lag` pages back counts as passed.
    fn copy(&self, page: &[u8], offset: u64, into: &mut [u8], lag: Option<usize>) -> usize {
        let rest = &page[(offset % PAGE) as usize..];
        let len = rest.len().min(into.len());
        into[..len].copy_from_slice(&rest[..len]);
        let passed = lag.and_then(|lag| ((offset / PAGE) as usize).checked_sub(lag));
        if let Some(number) = passed.filter(|_| len == rest.len()) {
            self.engine
                .cache
                .mark_passed((self.id, number), self.pattern.grace);
        }
        len
    }
}

fn pages_of(range: &Range<u64>) -> Range<usize> {
    (range.start / PAGE) as usize..range.end.div_ceil(PAGE) as usize
}

impl Object for PagedFile {
    fn status(&self) -> &Status {
        self.object.status()
    }

    fn profile(&self) -> Profile {
        self.object.profile()
    }

    /// Makes one request at most, and takes no memory.
    fn read_at(&self, mut offset: u64, mut into: &mut [u8]) -> Result<()> {
        let cached = |offset: u64| self.engine.cache.peek((self.id, (offset / PAGE) as usize));
        while !into.is_empty()
            && let Some(page) = cached(offset)
        {
            let len = self.copy(&page, offset, into, Some(OUT_OF_ORDER_PAGES));
            (offset, into) = (offset + len as u64, &mut into[len..]);
        }
        while !into.is_empty()
            && let Some(page) = cached(offset + into.len() as u64 - 1)
        {
            let start = ((offset + into.len() as u64 - 1) / PAGE * PAGE).max(offset);
            let (front, back) = into.split_at_mut((start - offset) as usize);
            self.copy(&page, start, back, None);
            into = front;
        }
        match into.is_empty() {
            true => Ok(()),
            false => self.fetch(offset, &mut [into]),
        }
    }

    fn read_densely(&self, mut offset: u64, mut into: &mut [u8]) -> Result<()> {
        let range = offset..offset + into.len() as u64;
        let batch_len = self.fetch_ahead(&range);
        if batch_len.is_none() && !self.fetches_whole_pages {
            return self.read_at(offset, into);
        }
        let lag = batch_len.filter(|_| !self.keeps_pages).map(|_| 0);
        while !into.is_empty() {
            let number = (offset / PAGE) as usize;
            let mut batch_to = number + batch_len.unwrap_or(FIRST_REQUEST_PAGES);
            // A reader that overtakes its read-ahead must stop where that would have.
            if number < self.limit() {
                batch_to = batch_to.min(self.limit());
            }
            let page = self.page(number, batch_to.max(pages_of(&range).end))?;
            let len = self.copy(&page, offset, into, lag);
            (offset, into) = (offset + len as u64, &mut into[len..]);
        }
        Ok(())
    }

    /// Takes only room that the cache has to spare, and for one file at a time, so that a listing
    /// of many sizes wastes little.
    fn expect_whole_read(&self) {
        let pages = self.status().size().div_ceil(PAGE) as usize;
        let cache = &self.engine.cache;
        let needed = pages.saturating_mul(capacity_for(PAGE as usize));
        let requests = pages.div_ceil(FIRST_REQUEST_PAGES);
        if requests > 1
            && let Some(_alone) = self.engine.prefetcher.whole_files.try_take(1)
            && needed.saturating_add(cache.used_bytes()) <= cache.capacity() / 8 * 5
        {
            let has_failed = AtomicBool::new(false);
            for_each_in_parallel(requests, WHOLE_FILE_REQUESTS, |request| {
                let first = request * FIRST_REQUEST_PAGES;
                // The scan meets a failing read again, and reports it.
                if !has_failed.load(Relaxed)
                    && self.page(first, first + FIRST_REQUEST_PAGES).is_err()
                {
                    has_failed.store(true, Relaxed);
                }
            });
        }
    }

    fn change(&self) -> Result<Change> {
        self.object.change()
    }

    fn read_through(&self) -> Result<Box<dyn Read + Send>> {
        self.object.read_through()
    }
}
