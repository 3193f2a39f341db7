//! Finding a few kinds of byte, 64 positions at a time, with vector instructions.

use wide::u8x16;

pub const BLOCK: usize = 64;

pub struct Block([u8x16; 4]);

impl Block {
    /// The block of `text` at `start`, and a bit for each of its bytes that `text` has.
    #[inline(always)]
    pub fn at(text: &[u8], start: usize) -> (Self, u64) {
        let rest = &text[start..];
        match rest.first_chunk() {
            Some(bytes) => (Self::new(bytes), u64::MAX),
            None => {
                let mut padded = [0; BLOCK];
                padded[..rest.len()].copy_from_slice(rest);
                (Self::new(&padded), (1 << rest.len()) - 1)
            }
        }
    }

    #[inline(always)]
    fn new(bytes: &[u8; BLOCK]) -> Self {
        let quarters = bytes.as_chunks().0;
        Self(std::array::from_fn(|at| u8x16::from_array(quarters[at])))
    }

    /// A bit for each byte that is one of `wanted`.
    #[inline(always)]
    pub fn find<const N: usize>(&self, wanted: [u8; N]) -> u64 {
        let mut bits = 0;
        for (at, quarter) in self.0.iter().enumerate() {
            let mut equal = u8x16::splat(0);
            for byte in wanted {
                equal |= quarter.simd_eq(u8x16::splat(byte));
            }
            bits |= u64::from(equal.to_bitmask()) << (16 * at);
        }
        bits
    }
}

/// The offsets of the `wanted` bytes. Where they are dense, this is far quicker than `memchr`.
pub struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8; N],
    next_block: usize,
    bits: u64,
}

impl<'a, const N: usize> Marks<'a, N> {
    pub fn new(text: &'a [u8], from: usize, wanted: [u8; N]) -> Self {
        Self {
            text,
            wanted,
            next_block: from,
            bits: 0,
        }
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            if self.next_block >= self.text.len() {
                return None;
            }
            let (block, present) = Block::at(self.text, self.next_block);
            self.bits = block.find(self.wanted) & present;
            self.next_block += BLOCK;
        }
        let at = self.next_block - BLOCK + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(at)
    }
}
