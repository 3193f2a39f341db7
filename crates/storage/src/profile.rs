//! What callers adapt to in a storage.

use std::time::Duration;

/// What it is like to read from a storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// Requests and bytes cost money: few large reads are best, and none should be repeated.
    pub is_metered: bool,
    /// Of one read, until some have been timed.
    pub latency: Duration,
    /// How many reads are worth having under way at once.
    pub connections: usize,
    /// If not, `Object::read_through` is the only way to the bytes, and the size may be unknown.
    pub can_seek: bool,
}

impl Profile {
    pub const DISK: Self = Self {
        is_metered: false,
        latency: Duration::ZERO,
        connections: 64,
        can_seek: true,
    };

    pub const fn network(connections: usize) -> Self {
        Self {
            is_metered: true,
            latency: Duration::from_millis(30),
            connections,
            can_seek: true,
        }
    }
}
