//! Whether a file has changed. No other module compares sizes or times to find that out.

use std::num::NonZeroU64;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Profile;

/// One second, and the tick by which the clock that stamps files may lag.
const COARSE_STAMP_LASTS: Duration = Duration::from_millis(1020);
/// Two of the kernel's longest ticks. Before Linux 6.13, all changes within a tick get one stamp.
const FINE_STAMP_LASTS: Duration = Duration::from_millis(20);
/// A later stamp than this was set by hand or by a clock that is wrong, and waiting would not help.
const LONGEST_SETTLING: Duration = Duration::from_secs(3);

/// Seconds and nanoseconds since the epoch.
pub type Time = (i64, u32);

/// A device and an inode number, or an object's [`Mark`].
pub type Identity = (u64, u64);

/// What tells one content of a remote name from every other. There is no empty mark: a storage
/// takes the best of these that it can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(Identity);

impl Mark {
    /// For a folder or an empty file, which has no bytes to tell apart.
    pub const OF_NOTHING: Self = Self((0, 0));

    /// From an ETag, unless that is empty. `variant` is whatever else picks the content, such as a
    /// URL's query.
    pub fn of_tag(tag: &str, variant: &str) -> Option<Self> {
        (!tag.is_empty()).then(|| Self::hashed(&[tag, variant].concat()))
    }

    /// For a filesystem that never gives a file's id to another. A file can also change in place,
    /// which gives it another `last_block`.
    pub fn of_file(id: NonZeroU64, last_block: (u64, u64), size: u64, modified: Time) -> Self {
        Self::hashed(&format!("\0file {id} {last_block:?} {size} {modified:?}"))
    }

    /// For a server that gives only a time, unless it leaves that out too.
    pub fn of_time(size: u64, modified: Time, variant: &str) -> Option<Self> {
        let text = format!("\0time {size} {modified:?} {variant}");
        (modified != (0, 0)).then(|| Self::hashed(&text))
    }

    /// Equal to no other, so that nothing known from one look at a file is used for the next.
    pub fn unique() -> Self {
        // A forked child draws the same numbers as its parent.
        Self((std::process::id().into(), fastrand::u64(..)))
    }

    /// The hash is part of the index store's keys, so it must stay as it is.
    fn hashed(text: &str) -> Self {
        let fnv1a = text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        Self((crc32fast::hash(text.as_bytes()).into(), fnv1a))
    }
}

/// Names one content of a file. Equal versions have equal bytes. Only an inode or a [`Mark`] makes
/// one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Version {
    pub identity: Identity,
    pub size: u64,
    pub mtime: Time,
    pub ctime: Time,
}

/// What became of a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// By an append or by a longer rewrite, which only its blocks can tell apart.
    Grew,
    Rewritten,
}

impl Version {
    pub(super) fn marked(size: u64, modified: Time, mark: Mark) -> Self {
        debug_assert!(size == 0 || mark != Mark::OF_NOTHING);
        Self {
            identity: mark.0,
            size,
            mtime: modified,
            ctime: modified,
        }
    }

    /// Tells versions apart on any machine that sees the file. Devices and inodes differ between
    /// those, and a server's listing and its replies may round an object's time differently.
    pub fn portable_tag(self, profile: Profile) -> String {
        match profile.is_metered {
            true => format!("{}:{:x}", self.size, self.identity.1),
            false => format!("{}:{:?}:{:?}", self.size, self.mtime, self.ctime),
        }
    }

    pub fn change_to(self, now: Self) -> Change {
        match now {
            _ if now == self => Change::None,
            _ if now.identity == self.identity && now.size > self.size => Change::Grew,
            _ => Change::Rewritten,
        }
    }

    /// How long a rewrite could still get the same times.
    pub(super) fn unsettled_for(self) -> Option<Duration> {
        let (lasts, longest) = match (self.mtime.1, self.ctime.1) {
            (0, 0) => (COARSE_STAMP_LASTS, LONGEST_SETTLING),
            (_, nanoseconds) => (
                Duration::new(0, nanoseconds) + FINE_STAMP_LASTS,
                FINE_STAMP_LASTS,
            ),
        };
        let left = self
            .after_its_second(lasts)?
            .duration_since(SystemTime::now())
            .ok();
        left.filter(|left| *left <= longest)
    }

    /// Whether a change from now on gets other times, however coarse they are.
    pub(super) fn is_old(self) -> bool {
        self.after_its_second(COARSE_STAMP_LASTS)
            .is_some_and(|at| at < SystemTime::now())
    }

    fn after_its_second(self, later: Duration) -> Option<SystemTime> {
        let second = Duration::from_secs(self.ctime.0.try_into().ok()?);
        UNIX_EPOCH.checked_add(second + later)
    }

    /// As after a `chmod`, a rename, or a rewrite that put the old mtime back.
    pub fn differs_in_ctime_alone(self, now: Self) -> bool {
        let ctime = self.ctime;
        now != self && Self { ctime, ..now } == self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The check values of CRC-32 and of 64-bit FNV-1a.
    #[test]
    fn the_mark_of_a_tag_is_what_stored_tables_have_in_their_keys() {
        let mark = Mark((0x9ef6_1f95, 0x8594_4171_f739_67e8));
        assert_eq!(Mark::of_tag("foobar", ""), Some(mark));
        assert_eq!(Mark::of_tag("foo", "bar"), Some(mark));
    }

    #[test]
    fn no_mark_is_made_from_nothing() {
        assert_eq!(Mark::of_tag("", "query"), None);
        assert_eq!(Mark::of_time(5, (0, 0), "query"), None);
        assert_ne!(Mark::unique(), Mark::unique());
    }
}
