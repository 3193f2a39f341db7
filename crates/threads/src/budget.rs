//! A bound on how much of something is in use at once.

use std::sync::Arc;

use lzofs_format::error::Result;

use super::interrupt;
use crate::sync::{Condvar, Mutex};

#[derive(Default)]
struct Ledger {
    used: Mutex<usize>,
    freed: Condvar,
}

/// One request alone may pass the limit, so that none waits forever.
pub struct Budget {
    limit: usize,
    ledger: Arc<Ledger>,
}

/// Returns its amount when dropped.
pub struct Permit {
    amount: usize,
    ledger: Arc<Ledger>,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            ledger: Arc::default(),
        }
    }

    pub fn try_take(&self, amount: usize) -> Option<Permit> {
        let mut used = self.ledger.used.lock();
        self.fits(*used, amount)
            .then(|| self.grant(&mut used, amount))
    }

    pub fn take(&self, amount: usize) -> Result<Permit> {
        let mut used = self.ledger.used.lock();
        interrupt::wait_while(&self.ledger.freed, &mut used, |used| {
            !self.fits(*used, amount)
        })?;
        Ok(self.grant(&mut used, amount))
    }

    fn fits(&self, used: usize, amount: usize) -> bool {
        used == 0 || used + amount <= self.limit
    }

    fn grant(&self, used: &mut usize, amount: usize) -> Permit {
        *used += amount;
        Permit {
            amount,
            ledger: Arc::clone(&self.ledger),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *self.ledger.used.lock() -= self.amount;
        // One that this leaves waiting looks again within a moment.
        self.ledger.freed.notify_one();
    }
}
