//! Making one output on all cores: in units, each of which is compressed and checked by itself,
//! and then written in order.
//!
//! Memory has two bounds. A file is begun only with an allowance that follows its size, which covers
//! its reader, its upload and one unit. Any further unit needs one of a few permits that all files
//! share. A file waits for a permit only while it holds none, so files cannot block each other.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

use lzofs_format::error::Result;
use lzofs_threads::{Budget, Permit, Pool, interrupt};

/// What a stored byte may grow to while it is converted.
const GROWTH: u64 = 8;
const MIN_ALLOWANCE: usize = 1 << 20;
const MAX_ALLOWANCE: usize = 64 << 20;

pub struct Workers {
    pool: Pool,
    allowances: Budget,
    permits: Budget,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self {
            pool: Pool::new("convert", threads),
            allowances: Budget::new(MAX_ALLOWANCE * threads.max(2)),
            permits: Budget::new(threads),
        }
    }

    /// Waits until there is memory for a file of this stored size.
    pub fn admit(&self, size: u64) -> Result<Admission<'_>> {
        let allowance = (size.saturating_mul(GROWTH) as usize).clamp(MIN_ALLOWANCE, MAX_ALLOWANCE);
        Ok(Admission {
            workers: self,
            unit_allowance: allowance / 2,
            _allowance: self.allowances.take(allowance)?,
        })
    }
}

pub struct Admission<'a> {
    workers: &'a Workers,
    unit_allowance: usize,
    _allowance: Permit,
}

pub struct Units<'a, T, W> {
    admission: &'a Admission<'a>,
    write: W,
    running: VecDeque<(Receiver<Result<T>>, Option<Permit>)>,
    /// For the unit that is being gathered.
    permit: Option<Permit>,
}

impl<'a, T: Send + 'static, W: FnMut(T) -> Result<()>> Units<'a, T, W> {
    pub fn new(admission: &'a Admission<'a>, write: W) -> Self {
        Self {
            admission,
            write,
            running: VecDeque::new(),
            permit: None,
        }
    }

    /// Returns once the unit that is being gathered may have so many bytes.
    pub fn make_room(&mut self, bytes: usize) -> Result<()> {
        interrupt::check()?;
        let permits = &self.admission.workers.permits;
        while self.permit.is_none() {
            let is_allowance_free = self.running.iter().all(|(_, permit)| permit.is_some());
            if is_allowance_free && bytes <= self.admission.unit_allowance {
                break;
            }
            self.permit = permits.try_take(1);
            if self.permit.is_none() && !self.write_next()? {
                self.permit = Some(permits.take(1)?);
            }
        }
        Ok(())
    }

    pub fn start(&mut self, work: impl FnOnce() -> Result<T> + Send + 'static) {
        let done = self.admission.workers.pool.start(work);
        self.running.push_back((done, self.permit.take()));
    }

    /// Returns false if no unit is running.
    fn write_next(&mut self) -> Result<bool> {
        let Some((done, _permit)) = self.running.pop_front() else {
            return Ok(false);
        };
        (self.write)(interrupt::receive(&done)??).map(|()| true)
    }

    pub fn finish(mut self) -> Result<()> {
        while self.write_next()? {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_that_outgrows_its_files_allowance_takes_a_shared_permit() {
        let workers = Workers::new(1);
        let admission = workers.admit(0).unwrap();
        let mut units = Units::new(&admission, |()| Ok(()));
        let is_permit_free = || workers.permits.try_take(1).is_some();

        units.make_room(MIN_ALLOWANCE / 2).unwrap();
        assert!(is_permit_free());
        units.make_room(MIN_ALLOWANCE / 2 + 1).unwrap();
        assert!(!is_permit_free());
        units.start(|| Ok(()));
        assert!(!is_permit_free());
        units.finish().unwrap();
        assert!(is_permit_free());
    }
}
