//! Joins a step's match and its literals in a register, so that one store writes both.

use std::array;

use bytemuck::{cast, pod_read_unaligned};
use wide::{i8x16, u8x32};

use super::width::{NARROW, WIDE};

/// Takes a match, literals and the match's length, which is at most `N`. Gives the match's bytes
/// up to that length, and the literals' from there on.
pub trait Blend<const N: usize>: Copy + Fn([u8; N], [u8; N], u8) -> [u8; N] {}

impl<const N: usize, F: Copy + Fn([u8; N], [u8; N], u8) -> [u8; N]> Blend<N> for F {}

#[inline(always)]
pub fn narrow(matched: [u8; NARROW], literals: [u8; NARROW], match_len: u8) -> [u8; NARROW] {
    let in_match = i8x16::splat(match_len as i8).simd_gt(i8x16::from_array(positions()));
    cast(in_match.bitselect(cast(matched), cast(literals)))
}

/// For vectors of 16 bytes, where it is quicker to load the two masks than to compute them.
#[inline(always)]
pub fn wide(matched: [u8; WIDE], literals: [u8; WIDE], match_len: u8) -> [u8; WIDE] {
    /// With so many ones, no length in a byte needs a bounds check.
    const ONES: usize = 256;
    const ONES_THEN_ZEROS: &[u8] = &{
        let mut bytes = [0; ONES + WIDE];
        *bytes.first_chunk_mut().unwrap() = [u8::MAX; ONES];
        bytes
    };
    let in_match = &ONES_THEN_ZEROS[ONES - usize::from(match_len)..][..WIDE];
    cast(pod_read_unaligned::<u8x32>(in_match).bitselect(cast(matched), cast(literals)))
}

/// The portable code spreads the length over the vector by a multiplication, and this by one load.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
pub fn narrow_avx2(matched: [u8; NARROW], literals: [u8; NARROW], match_len: u8) -> [u8; NARROW] {
    use std::arch::x86_64::{_mm_blendv_epi8, _mm_cmpgt_epi8, _mm_set1_epi8};

    let in_match = _mm_cmpgt_epi8(_mm_set1_epi8(match_len as i8), cast(positions::<NARROW>()));
    cast(_mm_blendv_epi8(cast(literals), cast(matched), in_match))
}

/// Inlined into the build for AVX-512, this becomes a masked load.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
pub fn wide_avx2(matched: [u8; WIDE], literals: [u8; WIDE], match_len: u8) -> [u8; WIDE] {
    use std::arch::x86_64::{_mm256_blendv_epi8, _mm256_cmpgt_epi8, _mm256_set1_epi8};

    let in_match = _mm256_cmpgt_epi8(_mm256_set1_epi8(match_len as i8), cast(positions::<WIDE>()));
    cast(_mm256_blendv_epi8(cast(literals), cast(matched), in_match))
}

#[inline(always)]
fn positions<const N: usize>() -> [i8; N] {
    array::from_fn(|position| position as i8)
}
