//! Finding every LF and CR in a piece of content at once. Java 8 has no vector instructions, and
//! its search takes longer than decoding.

/// As many bytes as a mask has bits.
const CHUNK: usize = 64;

/// `piece` is at most 64 KiB long, so each position fits in Java's `char`.
pub fn find(piece: &[u8]) -> Vec<u16> {
    let mut ends = Vec::with_capacity(piece.len() / 16);
    let (chunks, rest) = piece.as_chunks::<CHUNK>();
    let mut last = [0; CHUNK];
    last[..rest.len()].copy_from_slice(rest);
    for (number, chunk) in chunks.iter().chain([&last]).enumerate() {
        let mut found = mask(chunk);
        while found != 0 {
            ends.push((number * CHUNK) as u16 + found.trailing_zeros() as u16);
            found &= found - 1;
        }
    }
    ends
}

/// One bit for each byte, in a form that the compiler turns into vector comparisons.
fn mask(chunk: &[u8; CHUNK]) -> u64 {
    /// Multiplying by this gathers the low bits of eight bytes in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; CHUNK];
    for (flag, &byte) in flags.iter_mut().zip(chunk) {
        *flag = u8::from(byte == b'\n') | u8::from(byte == b'\r');
    }
    let words = flags.as_chunks().0.iter().rev();
    words.fold(0, |mask, word| {
        mask << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56
    })
}
