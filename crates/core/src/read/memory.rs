//! Reusable buffers under one budget. The block cache has one such budget, and streams another.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use lzofs_threads::sync::{Condvar, Mutex};
use memmap2::{Advice, MmapMut, MmapOptions};

const PAGE: usize = 4096;
/// Buffers above this wait their turn instead of overdrawing the budget.
const LARGEST_SMALL: usize = (1 << 20) + PAGE;
/// What small buffers may take past a budget that is all in use, so that reads always proceed.
const OVERDRAFT: usize = 12 << 20;
const MAX_SPARE: usize = 16 << 20;

/// Few sizes make reuse likely. The extra page lets a stored block's frame share its size.
pub fn capacity_for(len: usize) -> usize {
    match len {
        0..=PAGE => PAGE,
        _ => (len - 64).next_power_of_two() + PAGE,
    }
}

pub fn is_large(len: usize) -> bool {
    capacity_for(len) > LARGEST_SMALL
}

#[derive(Default)]
struct Ledger {
    /// Bytes in live buffers of each kind; spare ones are apart.
    small: usize,
    large: usize,
    spare: Vec<MmapMut>,
    spare_bytes: usize,
}

impl Ledger {
    fn account_for(&mut self, capacity: usize) -> &mut usize {
        if capacity > LARGEST_SMALL {
            &mut self.large
        } else {
            &mut self.small
        }
    }

    /// The most recently used one, which may still be in the processor's cache.
    fn take_spare(&mut self, capacity: usize) -> Option<MmapMut> {
        let position = self.spare.iter().rposition(|map| map.len() == capacity)?;
        self.spare_bytes -= capacity;
        Some(self.spare.remove(position))
    }
}

pub struct Memory {
    budget: usize,
    ledger: Mutex<Ledger>,
    freed: Condvar,
}

impl Memory {
    pub fn new(budget: usize) -> Arc<Self> {
        Arc::new(Self {
            budget,
            ledger: Mutex::default(),
            freed: Condvar::new(),
        })
    }

    /// All of the buffers or none, so that no thread waits for memory while it holds some.
    ///
    /// With `overdraw`, the request may exceed the budget by a bounded amount.
    pub fn try_take(
        self: &Arc<Self>,
        lens: &[usize],
        overdraw: bool,
    ) -> Option<io::Result<Vec<Buffer>>> {
        let needed: usize = lens.iter().map(|&len| capacity_for(len)).sum();
        let mut ledger = self.ledger.lock();
        let live = ledger.small + ledger.large + needed;
        let may_overdraw = match lens.iter().any(|&len| is_large(len)) {
            true => ledger.large == 0,
            false => ledger.small == 0 || ledger.small + needed <= OVERDRAFT,
        };
        if live > self.budget && !(overdraw && may_overdraw) {
            return None;
        }
        let mut buffers = Vec::with_capacity(lens.len());
        for &len in lens {
            let capacity = capacity_for(len);
            *ledger.account_for(capacity) += capacity;
            buffers.push(Buffer {
                map: ledger.take_spare(capacity),
                len,
                memory: Arc::clone(self),
            });
        }
        let mut surplus = Vec::new();
        while live + ledger.spare_bytes > self.budget.max(OVERDRAFT) && !ledger.spare.is_empty() {
            let map = ledger.spare.remove(0);
            ledger.spare_bytes -= map.len();
            surplus.push(map);
        }
        drop(ledger);
        drop(surplus);

        let mapped = buffers.iter_mut().try_for_each(Buffer::map_if_new);
        Some(mapped.map(|()| buffers))
    }

    /// Whether a request for large buffers could be met with no small buffer in use.
    pub fn has_room_for_large(&self, lens: &[usize]) -> bool {
        let needed: usize = lens.iter().map(|&len| capacity_for(len)).sum();
        let large = self.ledger.lock().large;
        large == 0 || large + needed <= self.budget
    }

    /// Returns when a buffer is freed, or soon: a cached block may become evictable too.
    pub fn wait(&self) {
        let mut ledger = self.ledger.lock();
        self.freed.wait_for(&mut ledger, Duration::from_millis(2));
    }
}

/// Bytes left over from earlier use, until they are overwritten.
pub struct Buffer {
    map: Option<MmapMut>,
    len: usize,
    memory: Arc<Memory>,
}

impl Buffer {
    /// Mapped directly, since an allocator would keep freed blocks in each thread's arena.
    fn map_if_new(&mut self) -> io::Result<()> {
        if self.map.is_none() {
            let mut options = MmapOptions::new();
            options.len(capacity_for(self.len));
            if !is_large(self.len) {
                options.populate();
            }
            let map = self.map.insert(options.map_anon()?);
            if is_large(self.len) {
                let _ = map.advise(Advice::HugePage);
            }
        }
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.map.as_ref().map_or(&[], |map| &map[..self.len])
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.map
            .as_mut()
            .map_or(&mut [], |map| &mut map[..self.len])
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let capacity = capacity_for(self.len);
        // Unmapped before it leaves the ledger, or its successor could be mapped beside it.
        let mut map = self.map.take().filter(|_| capacity <= MAX_SPARE);
        let mut ledger = self.memory.ledger.lock();
        *ledger.account_for(capacity) -= capacity;
        if let Some(map) = map.take_if(|_| ledger.spare_bytes + capacity <= MAX_SPARE) {
            ledger.spare.push(map);
            ledger.spare_bytes += capacity;
        }
        drop(ledger);
        self.memory.freed.notify_one();
    }
}
