//! Which callers will ask for the attributes of what they list. Sending those along saves them a
//! round trip for each name, and would make a plain `ls` several times slower.

use lzofs_core::recent::Recent;

const REMEMBERED_THREADS: usize = 1024;
/// More than it takes to walk down a path.
const MANY_LOOKUPS: u8 = 16;

/// Each recent thread's count of lookups.
pub struct StatCallers(Recent<u32, u8, REMEMBERED_THREADS>);

impl StatCallers {
    pub fn new() -> Self {
        Self(Recent::default())
    }

    pub fn note_lookup(&self, thread: u32) {
        let lookups = self.0.get(&thread).unwrap_or(0);
        self.0.put(thread, lookups.saturating_add(1));
    }

    /// Programs that walk trees, such as `find` and `du`, open folders with `O_NOFOLLOW`. They read
    /// a folder's names before they look up the first, which would be too late to tell.
    pub fn note_opened_folder(&self, thread: u32, flags: i32) {
        if flags & libc::O_NOFOLLOW != 0 {
            self.0.put(thread, u8::MAX);
        }
    }

    pub fn wants_attributes(&self, thread: u32) -> bool {
        self.0.get(&thread) >= Some(MANY_LOOKUPS)
    }
}
