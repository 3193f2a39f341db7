//! Decoded blocks, bounded in bytes, with no block decoded twice at the same time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lru::LruCache;
use lzofs_format::error::Result;
use lzofs_threads::sync::{Condvar, Mutex, MutexGuard};
use lzofs_threads::{Budget, interrupt};

use super::memory::{Buffer, Memory, capacity_for, is_large};

/// Leases that a large block may have in a row, while others wait for its memory.
const TENURE: u32 = 10;

/// Sets the blocks of one content apart from all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CacheId(u64);

impl CacheId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// With a block's index.
pub type Key = (CacheId, usize);
pub type Decoded = Arc<Buffer>;

struct Slot {
    block: Decoded,
    decoded_at: Instant,
    used_at: Instant,
    is_passed: bool,
}

impl Slot {
    /// After a read, a large block stays for a little longer than it takes to decode. Otherwise
    /// readers of different blocks would each decode theirs again for every request.
    fn is_leased(&self) -> bool {
        let lease = Duration::from_nanos(self.block.len() as u64 * 3 / 2);
        is_large(self.block.len())
            && self.used_at.elapsed() < lease
            && self.decoded_at.elapsed() < lease * TENURE
    }
}

struct State {
    ready: LruCache<Key, Slot>,
    ready_bytes: usize,
    pending: HashMap<Key, Arc<PendingDecode>>,
    passed: VecDeque<(Key, usize)>,
    passed_bytes: usize,
}

impl State {
    fn remove(&mut self, key: Key) -> Option<Decoded> {
        let block = self.ready.pop(&key)?.block;
        self.ready_bytes -= capacity_for(block.len());
        Some(block)
    }

    /// The oldest passed block, which may be gone already.
    fn remove_passed(&mut self) -> Option<Option<Decoded>> {
        let (key, bytes) = self.passed.pop_front()?;
        self.passed_bytes -= bytes;
        let is_still_passed = self.ready.peek(&key).is_some_and(|slot| slot.is_passed);
        Some(is_still_passed.then(|| self.remove(key)).flatten())
    }

    fn evict(&mut self, only_large: bool) -> Option<Decoded> {
        while let Some(passed) = self.remove_passed() {
            if passed.is_some() {
                return passed;
            }
        }
        let may_go = |slot: &Slot| !slot.is_leased() && (!only_large || is_large(slot.block.len()));
        let (&key, _) = self.ready.iter().rev().find(|(_, slot)| may_go(slot))?;
        self.remove(key)
    }
}

/// A decode in progress, for others to wait on.
#[derive(Default)]
pub struct PendingDecode {
    outcome: Mutex<Option<Option<Decoded>>>,
    ended: Condvar,
}

/// The duty to decode a block. Dropping it, on failure or panic too, releases those who wait.
pub struct Claim<'a> {
    cache: &'a Cache,
    key: Key,
    block: Option<Decoded>,
}

impl Claim<'_> {
    pub fn index(&self) -> usize {
        self.key.1
    }

    pub fn publish(mut self, buffer: Buffer) -> Decoded {
        Arc::clone(self.block.insert(Arc::new(buffer)))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.cache.state.lock();
        let decode = state.pending.remove(&self.key);
        let mut evicted = Vec::new();
        if let Some(block) = self.block.clone() {
            let bytes = capacity_for(block.len());
            while state.ready_bytes + bytes > self.cache.capacity
                && let Some(victim) = state.evict(false)
            {
                evicted.push(victim);
            }
            state.ready_bytes += bytes;
            let slot = Slot {
                block,
                decoded_at: Instant::now(),
                used_at: Instant::now(),
                is_passed: false,
            };
            state.ready.put(self.key, slot);
        }
        drop(state);
        if let Some(decode) = decode {
            *decode.outcome.lock() = Some(self.block.take());
            decode.ended.notify_all();
        }
    }
}

pub enum Lookup<'a> {
    Ready(Decoded),
    Pending(Arc<PendingDecode>),
    Claimed(Claim<'a>),
}

pub struct Cache {
    capacity: usize,
    state: Mutex<State>,
    memory: Arc<Memory>,
    /// Requests for large buffers queue here, so that each is served in the end.
    large_queue: Budget,
    /// Counts the waits for memory.
    shortages: AtomicU64,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::new(State {
                ready: LruCache::unbounded(),
                ready_bytes: 0,
                pending: HashMap::new(),
                passed: VecDeque::new(),
                passed_bytes: 0,
            }),
            memory: Memory::new(capacity),
            large_queue: Budget::new(1),
            shortages: AtomicU64::new(0),
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn used_bytes(&self) -> usize {
        self.state.lock().ready_bytes
    }

    pub fn lookup(&self, key: Key) -> Lookup<'_> {
        let mut state = self.state.lock();
        if let Some(slot) = state.ready.get_mut(&key) {
            slot.used_at = Instant::now();
            slot.is_passed = false;
            return Lookup::Ready(Arc::clone(&slot.block));
        }
        if let Some(decode) = state.pending.get(&key) {
            return Lookup::Pending(Arc::clone(decode));
        }
        Lookup::Claimed(self.new_claim(&mut state, key))
    }

    /// Not a use of the block.
    pub fn peek(&self, key: Key) -> Option<Decoded> {
        Some(Arc::clone(&self.state.lock().ready.peek(&key)?.block))
    }

    /// The claim on a block that is neither cached nor being decoded. Not a use of the block.
    pub fn claim(&self, key: Key) -> Option<Claim<'_>> {
        let mut state = self.state.lock();
        let is_free = !state.ready.contains(&key) && !state.pending.contains_key(&key);
        is_free.then(|| self.new_claim(&mut state, key))
    }

    fn new_claim(&self, state: &mut State, key: Key) -> Claim<'_> {
        state.pending.insert(key, Arc::default());
        Claim {
            cache: self,
            key,
            block: None,
        }
    }

    /// `None` if the decode failed. `unpin` is called if memory runs short meanwhile, since the
    /// decode may need what the caller holds.
    pub fn wait(&self, decode: &PendingDecode, unpin: &mut dyn FnMut()) -> Result<Option<Decoded>> {
        let shortages = self.shortages.load(Relaxed);
        let mut outcome = decode.outcome.lock();
        while outcome.is_none() {
            if self.shortages.load(Relaxed) != shortages {
                MutexGuard::unlocked(&mut outcome, &mut *unpin);
            }
            let brief = Duration::from_millis(10);
            if (decode.ended).wait_while_for(&mut outcome, |o| o.is_none(), brief) {
                MutexGuard::unlocked(&mut outcome, interrupt::check)?;
            }
        }
        Ok(outcome.clone().flatten())
    }

    /// Notes that a sequential reader has passed a block. Reusing its buffer soon keeps a long
    /// scan from flushing the cache, and spares it the page faults of fresh memory. Passed blocks
    /// stay up to `grace` bytes.
    pub fn mark_passed(&self, key: Key, grace: usize) {
        let mut state = self.state.lock();
        let Some(slot) = state.ready.peek_mut(&key) else {
            return;
        };
        slot.is_passed = true;
        let bytes = capacity_for(slot.block.len());
        state.passed.push_back((key, bytes));
        state.passed_bytes += bytes;
        let mut evicted = Vec::new();
        while state.passed_bytes > grace && state.passed.len() > 1 {
            evicted.push(state.remove_passed());
        }
        drop(state);
    }

    /// Buffers of the given lengths, evicting or waiting as needed. `unpin` is called before any
    /// wait, and must release the blocks that the caller holds.
    pub fn reserve(&self, lens: &[usize], unpin: &mut dyn FnMut()) -> Result<Vec<Buffer>> {
        let wants_large = lens.iter().any(|&len| is_large(len));
        let take_turn = || {
            unpin();
            self.large_queue.take(1)
        };
        let _turn = wants_large.then(take_turn).transpose()?;
        loop {
            if let Some(buffers) = self.memory.try_take(lens, false) {
                return Ok(buffers?);
            }
            // While other large blocks are in the way, evicting small ones would make no room.
            let only_large = wants_large && !self.memory.has_room_for_large(lens);
            let victim = self.state.lock().evict(only_large);
            if victim.is_some() {
                continue;
            }
            if let Some(buffers) = self.memory.try_take(lens, true) {
                return Ok(buffers?);
            }
            unpin();
            self.shortages.fetch_add(1, Relaxed);
            self.memory.wait();
            interrupt::check()?;
        }
    }
}
