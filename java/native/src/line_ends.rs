//! Finding every LF and CR in a piece of content at once. Java 8 has no vector instructions, and
//! its search takes longer than decoding.

use wide::u8x16;

/// As many bytes as a mask has bits.
const CHUNK: usize = 64;
/// How many ends of a chunk are noted with no branch, since their number cannot be predicted.
const USUAL_ENDS: usize = 3;

/// `piece` is at most 64 KiB long, so each position fits in Java's `char`. The result lies in
/// `room`, which is kept from call to call.
pub fn find<'a>(piece: &[u8], room: &'a mut Vec<u16>) -> &'a [u16] {
    room.resize(room.len().max(piece.len() + 1), 0);
    let (chunks, rest) = piece.as_chunks::<CHUNK>();
    let mut last = [0; CHUNK];
    last[..rest.len()].copy_from_slice(rest);
    let (ends, mut count) = (room.as_mut_slice(), 0);
    for (number, chunk) in chunks.iter().chain([&last]).enumerate() {
        let mut found = mask(chunk);
        let mut note_next = |found: &mut u64| {
            // With no bit left this writes a position that the next end overwrites.
            ends[count] = (number * CHUNK + found.trailing_zeros() as usize) as u16;
            count += usize::from(*found != 0);
            *found &= found.wrapping_sub(1);
        };
        for _ in 0..USUAL_ENDS {
            note_next(&mut found);
        }
        while found != 0 {
            note_next(&mut found);
        }
    }
    &ends[..count]
}

/// One bit for each byte.
fn mask(chunk: &[u8; CHUNK]) -> u64 {
    let vectors = chunk.as_chunks().0.iter().rev();
    vectors.fold(0, |mask, &bytes| {
        let bytes = u8x16::from_array(bytes);
        let ends = bytes.simd_eq(u8x16::splat(b'\n')) | bytes.simd_eq(u8x16::splat(b'\r'));
        mask << u8x16::LANES | u64::from(ends.to_bitmask())
    })
}
