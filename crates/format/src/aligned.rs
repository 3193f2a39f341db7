//! Memory for the kernel to fill.

use std::io;
use std::ops::{Deref, DerefMut};

/// A cache line.
const ALIGNMENT: usize = 64;

/// Bytes that start on a cache line, for any buffer that a read fills in bulk.
///
/// `malloc` starts a large buffer 16 bytes into a page, and there AMD's Zen 3 copies from the page
/// cache five times more slowly.
#[derive(Debug, Default)]
pub struct AlignedBytes {
    /// Padding up to `start`, and then the bytes.
    storage: Vec<u8>,
    start: usize,
}

impl AlignedBytes {
    /// Large ones cost no memory until they are written.
    pub fn zeroed(len: usize) -> Self {
        let mut storage = vec![0; len.saturating_add(ALIGNMENT)];
        let start = padding_of(&storage);
        storage.truncate(start + len);
        Self { storage, start }
    }

    pub fn truncate(&mut self, len: usize) {
        self.storage.truncate(self.start.saturating_add(len));
    }

    /// Like `Vec::resize` with zeros, but a lack of memory is an error, which changes nothing.
    pub fn try_resize(&mut self, len: usize) -> io::Result<()> {
        self.truncate(len);
        let kept = self.start..self.storage.len();
        let room = len.saturating_add(ALIGNMENT);
        self.storage.try_reserve_exact(room - kept.end)?;
        // The storage may have moved, to where it needs other padding.
        let start = padding_of(&self.storage);
        if start != self.start {
            self.storage.resize(kept.end.max(start + kept.len()), 0);
            self.storage.copy_within(kept.clone(), start);
            self.storage.truncate(start + kept.len());
            self.start = start;
        }
        self.storage.resize(start + len, 0);
        Ok(())
    }
}

fn padding_of(storage: &[u8]) -> usize {
    storage.as_ptr().addr().wrapping_neg() % ALIGNMENT
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_stay_aligned_and_as_a_vector_would_hold_them() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let any_len = |rng: &mut fastrand::Rng| rng.usize(..1 << 19) >> rng.u8(..19);
        // Keeping the earlier ones makes the later ones move when they grow.
        let mut earlier = Vec::new();
        for _ in 0..50 {
            let len = any_len(rng);
            let (mut bytes, mut model) = (AlignedBytes::zeroed(len), vec![0; len]);
            for _ in 0..5 {
                assert!(bytes.as_ptr().addr() % ALIGNMENT == 0 && *bytes == *model);
                rng.fill(&mut model);
                bytes.copy_from_slice(&model);
                model.resize(any_len(rng), 0);
                bytes.try_resize(model.len()).unwrap();
            }
            earlier.push(bytes);
        }
    }

    #[test]
    fn a_lack_of_memory_is_an_error() {
        let mut bytes = AlignedBytes::zeroed(3);
        let error = bytes.try_resize(usize::MAX).unwrap_err();
        assert_eq!((error.kind(), bytes.len()), (io::ErrorKind::OutOfMemory, 3));
    }
}
