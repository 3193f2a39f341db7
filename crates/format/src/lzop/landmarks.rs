//! Recognizing a piece of an lzop file with no header to start from, as a volume of a set is.

use lzofs_codec::Codec;
use memchr::memmem;

use super::END_MARKER;
use super::header::{Header, MAGIC};
use crate::{MAX_FRAME_HEADER, STANDARD_BLOCK, be_u32};

/// tar may fill its last record with this many zeros.
const MAX_PADDING: usize = 10 << 10;
/// How much of a piece the functions here need to see.
pub const LANDMARK_REACH: usize = STANDARD_BLOCK + MAX_FRAME_HEADER + MAX_PADDING + 4;

const FULL_BLOCK: [u8; 4] = (STANDARD_BLOCK as u32).to_be_bytes();

/// Whether `bytes` end with a whole block and an end marker, and at most some padding. Four zeros
/// alone say little, since blocks are full of them.
pub fn ends_a_member(bytes: &[u8]) -> bool {
    let zeros = bytes.iter().rev().take_while(|&&byte| byte == 0).count();
    let Some(last) = (bytes.len().checked_sub(END_MARKER.len())).filter(|_| zeros >= 4) else {
        return false;
    };
    let markers = bytes.len() - zeros.min(MAX_PADDING)..=last;
    let is_last_block = |at: usize| {
        let (decoded, payload) = (be_u32(bytes, at)? as usize, be_u32(bytes, at + 4)? as usize);
        let mut ends = (8..=MAX_FRAME_HEADER)
            .step_by(4)
            .map(|len| at + len + payload);
        let is_whole = |end: usize| match payload == decoded {
            // Small equal numbers are common in data, and padding would let any of them pass.
            true => end == last || bytes.len().is_multiple_of(512) && payload > MAX_PADDING,
            false => Codec::Lzo1x.can_end(&bytes[at..end]),
        };
        let is_possible = (1..=decoded).contains(&payload) && decoded <= STANDARD_BLOCK;
        Some(is_possible && ends.any(|end| markers.contains(&end) && is_whole(end)))
    };
    let is_last_header =
        |at: usize| Header::parse(&bytes[at..]).is_ok_and(|it| markers.contains(&(at + it.len)));
    // What ends here may be a file that lies inside a stored block.
    let is_cut = |at: usize| at + STANDARD_BLOCK > last;
    !memmem::find_iter(bytes, [FULL_BLOCK; 2].as_flattened()).any(is_cut)
        && (memchr::memchr_iter(0, bytes).any(|at| is_last_block(at) == Some(true))
            || memmem::find_iter(bytes, &MAGIC).any(is_last_header))
}

/// Whether one of lzop's full blocks starts in `bytes`: a stored one, or one after a compressed one.
pub fn holds_a_full_block(bytes: &[u8]) -> bool {
    memmem::find_iter(bytes, &FULL_BLOCK)
        .any(|at| bytes[at + 4..].starts_with(&FULL_BLOCK) || Codec::Lzo1x.can_end(&bytes[..at]))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use lzofs_samples::{member, random_bytes, text};

    use super::*;

    #[test]
    fn zeros_inside_a_block_end_no_member() {
        let mut rng = Rng::with_seed(1);
        let mut stored = vec![0; STANDARD_BLOCK];
        rng.fill(&mut stored);
        let nested = member([&stored[..999]]);
        stored[5000..][..nested.len()].copy_from_slice(&nested);
        let sparse = [
            random_bytes(&mut rng, b"\0\0\0\0\0\x11ab", 3000),
            vec![0; 90_000],
        ]
        .concat();
        for last in [&text(1, 900)[..], &sparse, b"x"] {
            let file = member([&stored[..], &sparse, last]);
            assert!(ends_a_member(&file));
            let cuts = (4..file.len()).filter(|&cut| file[..cut].ends_with(&END_MARKER));
            for cut in cuts {
                assert!(!ends_a_member(&file[..cut]), "{cut}");
            }
        }
        assert!(ends_a_member(&member([])));
        assert!(ends_a_member(
            &[member([&sparse[..]]), vec![0; 700]].concat()
        ));
    }
}
