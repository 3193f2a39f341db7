//! The block maps in memory: one per path, for its latest version, within a budget.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use lru::LruCache;
use lzofs_storage::{Change, Status, Version};
use lzofs_threads::Deferred;
use lzofs_threads::sync::Mutex;

use crate::read::{CacheId, Layout};
use crate::split::{PartList, SplitRules};

const BUDGET: usize = 64 << 20;
const IDLE: Duration = Duration::from_secs(120);
/// An entry's weight without its block map: twice its size, since the kernel's inodes of a file that
/// was just listed take as much again.
const OVERHEAD: usize = 1920;
/// Bounds the search for an entry that is not in use.
const MAX_SKIPPED: usize = 8;

/// What is known, or being found out, about one version of a source.
pub struct Known {
    pub status: Status,
    pub layout: Deferred<Layout>,
    parts: Mutex<Vec<(SplitRules, Arc<Deferred<PartList>>)>>,
    /// Whether anyone has waited for its scan, or for one that resumes it.
    pub(super) is_awaited: Arc<AtomicBool>,
    /// Whether its scan is for one small part, and should rather be slow than fetch much.
    pub(crate) spares_bytes: AtomicBool,
    /// Under which the cache keeps the bytes that its scan had to pay for.
    pub(crate) pages: CacheId,
    /// A shorter version of the same file, whose scan this one can resume.
    pub(super) earlier: Mutex<Option<Arc<Known>>>,
    /// The last block map for this version proved wrong, so no kept one may be used.
    pub(super) needs_full_scan: bool,
}

impl Known {
    fn after(known: Option<&Arc<Self>>, status: Status) -> Arc<Self> {
        let change = known.map(|known| known.status.version.change_to(status.version));
        let needs_full_scan =
            change == Some(Change::None) && known.is_some_and(|known| known.is_outdated());
        let earlier = known
            .filter(|known| !known.is_outdated() && change == Some(Change::Grew))
            .and_then(|known| match known.layout.is_running_or_done() {
                true => Some(Arc::clone(known)),
                false => known.earlier.lock().clone(),
            });
        let running = earlier.iter().find(|entry| entry.layout.get().is_none());
        let is_awaited = running.map_or_else(Arc::default, |entry| Arc::clone(&entry.is_awaited));
        Arc::new(Self {
            status,
            layout: Deferred::default(),
            parts: Mutex::default(),
            is_awaited,
            spares_bytes: AtomicBool::new(false),
            pages: CacheId::unique(),
            earlier: Mutex::new(earlier),
            needs_full_scan,
        })
    }

    /// Where the parts under these rules are kept, once they have been found.
    pub fn parts(&self, rules: SplitRules) -> Arc<Deferred<PartList>> {
        let mut all = self.parts.lock();
        let position = all.iter().position(|(kept, _)| *kept == rules);
        let position = position.unwrap_or_else(|| {
            all.reserve_exact(1);
            all.push((rules, Arc::default()));
            all.len() - 1
        });
        Arc::clone(&all[position].1)
    }

    fn is_outdated(&self) -> bool {
        self.layout.get().is_some_and(|layout| layout.is_outdated())
    }
}

struct Slot {
    entry: Arc<Known>,
    weight: usize,
    used_at: Instant,
}

struct State {
    slots: LruCache<Box<Path>, Slot>,
    weight: usize,
}

impl State {
    /// Drops the least recently used entries while `is_due`. Those that a handle or a scan holds
    /// would not be freed, and count as just used.
    fn release_while(&mut self, is_due: impl Fn(usize, &Slot) -> bool, max_skipped: usize) {
        let mut skipped = 0;
        while skipped < max_skipped
            && self
                .slots
                .peek_lru()
                .is_some_and(|(_, slot)| is_due(self.weight, slot))
            && let Some((path, mut slot)) = self.slots.pop_lru()
        {
            if Arc::strong_count(&slot.entry) > 1 {
                skipped += 1;
                slot.used_at = Instant::now();
                self.slots.put(path, slot);
            } else {
                self.weight -= slot.weight;
            }
        }
    }
}

pub struct Catalog(Mutex<State>);

impl Default for Catalog {
    fn default() -> Self {
        Self(Mutex::new(State {
            slots: LruCache::unbounded(),
            weight: 0,
        }))
    }
}

impl Catalog {
    /// The entry for this version of `path`, made if there is none.
    pub fn known(&self, path: &Path, status: Status) -> Arc<Known> {
        self.entry_unless(path, status, Known::is_outdated)
    }

    /// The layout of this version of `path`, if that is known.
    pub fn layout(&self, path: &Path, version: Version) -> Option<Arc<Layout>> {
        let mut state = self.0.lock();
        let slot = state.slots.get_mut(path)?;
        slot.used_at = Instant::now();
        let is_current = slot.entry.status.version == version && !slot.entry.is_outdated();
        is_current.then(|| slot.entry.layout.get())?
    }

    /// An entry for the same version, in place of one that no longer holds.
    pub fn renew(&self, path: &Path, old: &Known) -> Arc<Known> {
        self.entry_unless(path, old.status, |known| std::ptr::eq(known, old))
    }

    fn entry_unless(
        &self,
        path: &Path,
        status: Status,
        is_void: impl Fn(&Known) -> bool,
    ) -> Arc<Known> {
        let mut state = self.0.lock();
        let known = state.slots.get_mut(path).map(|slot| {
            slot.used_at = Instant::now();
            &slot.entry
        });
        match known {
            Some(known) if known.status.version == status.version && !is_void(known) => {
                return Arc::clone(known);
            }
            _ => {}
        }
        let entry = Known::after(known, status);
        let slot = Slot {
            entry: Arc::clone(&entry),
            weight: OVERHEAD + 2 * path.as_os_str().len(),
            used_at: Instant::now(),
        };
        state.weight += slot.weight;
        state.weight -= state
            .slots
            .put(path.into(), slot)
            .map_or(0, |old| old.weight);
        state.release_while(|weight, _| weight > BUDGET, MAX_SKIPPED);
        entry
    }

    /// Counts memory that `entry` has gained. A block map above the budget stays until the next comes.
    pub fn charge(&self, path: &Path, entry: &Known, bytes: usize) {
        let mut state = self.0.lock();
        if let Some(slot) = state.slots.get_mut(path)
            && std::ptr::eq(&*slot.entry, entry)
        {
            slot.weight += bytes;
            state.weight += bytes;
            state.release_while(|weight, _| weight > BUDGET, MAX_SKIPPED);
        }
    }

    pub fn release_idle(&self) {
        self.release_unused_for(IDLE);
    }

    fn release_unused_for(&self, idle: Duration) {
        let mut state = self.0.lock();
        let count = state.slots.len();
        state.release_while(|_, slot| slot.used_at.elapsed() >= idle, count);
        if state.slots.is_empty() {
            state.slots = LruCache::unbounded();
        }
    }

    pub fn count(&self) -> usize {
        self.0.lock().slots.len()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    fn any_status() -> Status {
        Status::of(tempfile::tempfile().unwrap()).unwrap()
    }

    #[test]
    fn idle_entries_go_unless_they_are_held() {
        let (catalog, status) = (Catalog::default(), any_status());
        let held = catalog.known(Path::new("held"), status);
        catalog.known(Path::new("idle"), status);
        catalog.release_idle();
        assert_eq!(catalog.count(), 2);
        catalog.release_unused_for(Duration::ZERO);
        assert_eq!(catalog.count(), 1);
        assert!(Arc::ptr_eq(
            &held,
            &catalog.known(Path::new("held"), status)
        ));
    }

    #[test]
    fn waiting_for_a_grown_file_hurries_the_scan_that_it_resumes() {
        let (catalog, file) = (Catalog::default(), tempfile::tempfile().unwrap());
        let [first, second, third] = [1, 2, 3].map(|len| {
            file.set_len(len).unwrap();
            let entry = catalog.known(Path::new("a"), Status::of(&file).unwrap());
            assert!(entry.layout.begin());
            entry
        });
        third.is_awaited.store(true, Relaxed);
        assert!(first.is_awaited.load(Relaxed) && second.is_awaited.load(Relaxed));
    }

    #[test]
    fn the_budget_bounds_the_entries() {
        let (catalog, status) = (Catalog::default(), any_status());
        for number in 0..1000 {
            let path = std::path::PathBuf::from(number.to_string());
            catalog.charge(&path, &catalog.known(&path, status), 1 << 20);
        }
        assert_eq!(catalog.count(), 63);
    }
}
