//! Answers that are worth remembering, and can be found out again.

use std::hash::Hash;
use std::num::NonZeroUsize;

use lru::LruCache;
use lzofs_threads::sync::Mutex;

/// The `MOST` entries that were used last.
pub struct Recent<K, V, const MOST: usize>(Mutex<LruCache<K, V>>);

impl<K: Hash + Eq, V, const MOST: usize> Default for Recent<K, V, MOST> {
    fn default() -> Self {
        let most = const { NonZeroUsize::new(MOST).unwrap() };
        Self(Mutex::new(LruCache::sparse(most)))
    }
}

impl<K: Hash + Eq, V: Clone, const MOST: usize> Recent<K, V, MOST> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.0.lock().get(key).cloned()
    }

    /// Returns the value that the key had.
    pub fn put(&self, key: K, value: V) -> Option<V> {
        self.0.lock().put(key, value)
    }
}
