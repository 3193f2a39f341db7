//! Which callers will ask for the attributes of what they list. Sending those along saves them a
//! round trip for each name, and would make a plain `ls` several times slower.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

const REMEMBERED_THREADS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// More than it takes to walk down a path.
const MANY_LOOKUPS: u8 = 16;

/// Each recent thread's count of lookups.
pub struct StatCallers(Mutex<LruCache<u32, u8>>);

impl StatCallers {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(REMEMBERED_THREADS)))
    }

    pub fn note_lookup(&self, thread: u32) {
        let mut threads = self.0.lock();
        let lookups = threads.get_or_insert_mut(thread, || 0);
        *lookups = lookups.saturating_add(1);
    }

    /// Programs that walk trees, such as `find` and `du`, open folders with `O_NOFOLLOW`. They read
    /// a folder's names before they look up the first, which would be too late to tell.
    pub fn note_opened_folder(&self, thread: u32, flags: i32) {
        if flags & libc::O_NOFOLLOW != 0 {
            self.0.lock().put(thread, u8::MAX);
        }
    }

    pub fn wants_attributes(&self, thread: u32) -> bool {
        self.0.lock().get(&thread).copied() >= Some(MANY_LOOKUPS)
    }
}
