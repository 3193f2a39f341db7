//! A file whose bytes cost money. Dense reads fetch whole pages ahead, which stay in the block
//! cache, so that what a scan had to fetch is not fetched again.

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

const PAGE: u64 = 1 << 20;
/// Read-ahead takes pages from many threads, and so this far out of order.
const OUT_OF_ORDER_PAGES: usize = 32;
const WHOLE_FILE_REQUESTS: usize = 40;
/// A failure that took this long has used up the storage's retries. For as long again, those who
/// waited for the same bytes get it at once, and do not each start over.
const LASTING_FAILURE: Duration = Duration::from_secs(5);

pub struct MeteredFile {
    this: Weak<Self>,
    object: Arc<dyn Object>,
    engine: Arc<Engine>,
    id: CacheId,
    /// Whether the pages are for a later reader, and not for the one that fetches them.
    keeps_pages: bool,
    pattern: ReadPattern,
    failure: Mutex<Option<(Instant, Error)>>,
}

impl MeteredFile {
    /// Files with the same `kept_as` share their pages. Any other storage comes back as it is.
    pub fn wrap(
        object: Arc<dyn Object>,
        engine: &Arc<Engine>,
        kept_as: Option<CacheId>,
    ) -> Arc<dyn Object> {
        if !object.profile().is_metered {
            return object;
        }
        Arc::<Self>::new_cyclic(|this| Self {
            this: Weak::clone(this),
            pattern: ReadPattern::new(object.status().size()),
            object,
            engine: Arc::clone(engine),
            id: kept_as.unwrap_or_else(CacheId::unique),
            keeps_pages: kept_as.is_some(),
            failure: Mutex::default(),
        })
    }

    fn fetch(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        if let Some((at, error)) = &*self.failure.lock()
            && at.elapsed() < LASTING_FAILURE
        {
            return Err(error.clone());
        }
        let started = Instant::now();
        self.object.read_at(offset, into).inspect_err(|error| {
            if error.cause().is_some() && started.elapsed() > LASTING_FAILURE {
                *self.failure.lock() = Some((Instant::now(), error.clone()));
            }
        })
    }

    fn fetch_page(&self, claim: Claim<'_>) -> Result<Decoded> {
        let start = claim.index() as u64 * PAGE;
        let len = PAGE.min(self.status().size() - start) as usize;
        let mut page = self.engine.cache.reserve(&[len], &mut || {})?.remove(0);
        self.fetch(start, &mut page)?;
        Ok(claim.publish(page))
    }

    fn page(&self, number: usize) -> Result<Decoded> {
        loop {
            match self.engine.cache.lookup((self.id, number)) {
                Lookup::Ready(page) => return Ok(page),
                Lookup::Claimed(claim) => return self.fetch_page(claim),
                Lookup::Pending(fetch) => {
                    if let Some(page) = self.engine.cache.wait(&fetch, &mut || {})? {
                        return Ok(page);
                    }
                }
            }
        }
    }

    /// Returns whether the reader is a sequential one.
    fn fetch_ahead(&self, range: &Range<u64>) -> bool {
        let (pages, capacity) = (pages_of(range), capacity_for(PAGE as usize));
        let window = |run_len, counted_in: &mut _| {
            let latency = Some(self.profile().latency);
            let bytes = self
                .engine
                .window_bytes(run_len, counted_in, capacity, latency);
            Window {
                end: (pages.end + bytes / capacity)
                    .min(self.status().size().div_ceil(PAGE) as usize),
                batch_len: 1,
                is_last: false,
            }
        };
        let Some(advance) = self.pattern.advance(range, pages.clone(), window) else {
            return false;
        };
        let this = Weak::clone(&self.this);
        self.engine.prefetcher.queue(&advance, true, move |pages| {
            if let Some(this) = this.upgrade().filter(|_| !pages.is_empty())
                && let Some(_permit) = this.engine.prefetcher.memory.try_take(capacity)
                && let Some(claim) = this.engine.cache.claim((this.id, pages.start))
            {
                // The reader repeats a failed fetch, and gets the error.
                let _ = this.fetch_page(claim);
            }
        });
        true
    }

    /// Copies what a page has of the bytes at `offset`, and returns how many that is. At a page's
    /// end, the one that is `lag` pages back counts as passed.
    fn copy(&self, page: &[u8], offset: u64, into: &mut [u8], lag: Option<usize>) -> usize {
        let rest = &page[(offset % PAGE) as usize..];
        let len = rest.len().min(into.len());
        into[..len].copy_from_slice(&rest[..len]);
        let passed = lag.and_then(|lag| ((offset / PAGE) as usize).checked_sub(lag));
        if let Some(number) = passed.filter(|_| len == rest.len()) {
            self.engine.cache.mark_passed((self.id, number));
        }
        len
    }
}

fn pages_of(range: &Range<u64>) -> Range<usize> {
    (range.start / PAGE) as usize..range.end.div_ceil(PAGE) as usize
}

impl Object for MeteredFile {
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
            false => self.fetch(offset, into),
        }
    }

    fn read_densely(&self, mut offset: u64, mut into: &mut [u8]) -> Result<()> {
        let is_sequential = self.fetch_ahead(&(offset..offset + into.len() as u64));
        if !is_sequential && !self.keeps_pages && self.status().size() > PAGE {
            return self.read_at(offset, into);
        }
        while !into.is_empty() {
            let page = self.page((offset / PAGE) as usize)?;
            let len = self.copy(
                &page,
                offset,
                into,
                (is_sequential && !self.keeps_pages).then_some(0),
            );
            (offset, into) = (offset + len as u64, &mut into[len..]);
        }
        Ok(())
    }

    /// Takes only room that the cache has to spare, and for one file at a time, so that a listing
    /// of many sizes wastes little.
    fn expect_whole_read(&self) {
        let (pages, cache) = (
            self.status().size().div_ceil(PAGE) as usize,
            &self.engine.cache,
        );
        let needed = pages.saturating_mul(capacity_for(PAGE as usize));
        if pages > 1
            && let Some(_alone) = self.engine.prefetcher.whole_files.try_take(1)
            && needed.saturating_add(cache.used_bytes()) <= cache.capacity() / 8 * 5
        {
            let has_failed = AtomicBool::new(false);
            for_each_in_parallel(pages, WHOLE_FILE_REQUESTS, |number| {
                // The scan meets a failing read again, and reports it.
                if !has_failed.load(Relaxed) && self.page(number).is_err() {
                    has_failed.store(true, Relaxed);
                }
            });
        }
    }

    fn change(&self) -> Result<Change> {
        self.object.change()
    }

    fn stream(&self) -> Result<Box<dyn Read + Send>> {
        self.object.stream()
    }
}
