//! Finding where input repeats itself.

use wide::u8x32;

/// How many bytes [`first_difference`] compares.
pub const CHUNK: usize = 32;

/// How many bytes `a` and `b` start with in common.
#[inline(always)]
pub fn common_len(a: &[u8], b: &[u8]) -> usize {
    let mut len = 0;
    for (a, b) in std::iter::zip(a.as_chunks().0, b.as_chunks().0) {
        if let Some(common) = first_difference(a, b) {
            return len + common;
        }
        len += CHUNK;
    }
    let rest = std::iter::zip(&a[len..], &b[len..]);
    len + rest.take_while(|(a, b)| a == b).count()
}

#[inline(always)]
pub fn first_difference(a: &[u8; CHUNK], b: &[u8; CHUNK]) -> Option<usize> {
    let differing = !u8x32::from_array(*a)
        .simd_eq(u8x32::from_array(*b))
        .to_bitmask();
    (differing != 0).then(|| differing.trailing_zeros() as usize)
}

/// The `N` bytes of `bytes` from `start` on.
#[inline(always)]
pub fn bytes_at<const N: usize>(bytes: &[u8], start: usize) -> &[u8; N] {
    let array = bytes[start..start + N].try_into();
    array.expect("the range has `N` bytes")
}

/// A slot in a table of `1 << bits`.
#[inline(always)]
pub fn hash(word: u32, bits: u32) -> usize {
    const GOLDEN_RATIO: u32 = 0x9e37_79b1;
    (word.wrapping_mul(GOLDEN_RATIO) >> (32 - bits)) as usize
}
