//! The planner for AVX2. Where `steps.rs` selects by the opcode's form, this looks up a table in a
//! register. No compiler makes that change, and it saves a quarter of the instructions.

use std::arch::x86_64::{
    __m256i as Vector, _mm256_add_epi8 as add, _mm256_adds_epu8 as saturating_add,
    _mm256_and_si256 as and, _mm256_andnot_si256 as not_and, _mm256_blendv_epi8 as blend,
    _mm256_cmpeq_epi8 as equal, _mm256_cmpgt_epi8 as greater,
    _mm256_maddubs_epi16 as weighted_sums, _mm256_or_si256 as or,
    _mm256_permute2x128_si256 as pick_halves, _mm256_set1_epi8, _mm256_shuffle_epi8,
    _mm256_slli_epi16 as shift_left, _mm256_srli_epi16 as shift_right, _mm256_sub_epi8 as sub,
    _mm256_sub_epi16 as sub_words, _mm256_subs_epu8 as saturating_sub,
    _mm256_unpackhi_epi8 as zip_high, _mm256_unpacklo_epi8 as zip_low, _mm256_xor_si256 as xor,
};

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::steps::{LONG_RUN, LOOKAHEAD, Steps, UNPLANNED, WINDOW};

const WIDTH: usize = size_of::<Vector>();

/// By the top four bits of an opcode: the length of a match, less what its field and the byte
/// after it add.
const BASE_LEN: [u8; 16] = [UNPLANNED, 2, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8];
/// By the opcode of a run: its literals, and its length in the input.
const RUN_LITERALS: [u8; 16] = [
    LONG_RUN, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18,
];
const RUN_SIZE: [u8; 16] = [1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19];

/// A [`Planner`](super::steps::Planner). A comparison gives 255 where it holds, and else 0.
#[target_feature(enable = "avx2")]
pub fn plan(input: &[u8], len: usize, steps: &mut Steps) {
    let all = |byte: u8| _mm256_set1_epi8(byte as i8);
    // Gives 0 for an index of 128 or more, and otherwise heeds only its low four bits.
    let look_up = |table: [u8; 16], index| _mm256_shuffle_epi8(cast([table; 2]), index);
    for at in (0..len.min(WINDOW) / WIDTH).map(|vector| vector * WIDTH) {
        let bytes = &input[at..][..WIDTH + LOOKAHEAD];
        let shifted = |by: usize| pod_read_unaligned(&bytes[by..][..WIDTH]);
        let (opcode, b1, b2, b3, b4) = (shifted(0), shifted(1), shifted(2), shifted(3), shifted(4));

        let form = and(shift_right::<4>(opcode), all(15));
        let by_form = |far: u8, near: u8, short: u8| {
            let mut table = [short; 16];
            [table[0], table[1], table[2], table[3]] = [0, far, near, near];
            look_up(table, form)
        };
        let short = greater(form, all(3));
        let field = and(opcode, by_form(7, 31, 0));
        let extended = equal(or(field, short), all(0));
        // A zero byte, which says that the length goes on, wraps around to `UNPLANNED`.
        let extension = saturating_add(sub(b1, all(1)), by_form(8, 32, 0));
        let match_len =
            saturating_add(look_up(BASE_LEN, form), or(field, and(extended, extension)));

        // The match's last two bytes, and the one after it.
        let by_size = |two, three, four| blend(blend(three, four, extended), two, short);
        let (low, high, next) = (
            by_size(opcode, b1, b2),
            by_size(b1, b2, b3),
            by_size(b2, b3, b4),
        );

        // Only a far match holds its distance as it is. The others hold one less.
        let units = add(
            and(shift_right::<2>(low), by_form(63, 63, 7)),
            by_form(0, 1, 1),
        );
        // The plan holds a distance negated, so its parts get negative weights.
        let minus = u8::wrapping_neg;
        let (unit, weight) = (all(minus(1)), by_form(minus(64), minus(64), minus(8)));
        let far = by_form(64, 0, 0);
        let far_base = add(far, and(far, shift_left::<3>(opcode)));
        // Zipping works within each half of a vector, so the halves are put in order afterwards.
        let first = weighted_sums(zip_low(units, high), zip_low(unit, weight));
        let first = sub_words(first, zip_low(all(0), far_base));
        let second = weighted_sums(zip_high(units, high), zip_high(unit, weight));
        let second = sub_words(second, zip_high(all(0), far_base));
        let source = [
            pick_halves::<0x20>(first, second),
            pick_halves::<0x31>(first, second),
        ];

        // Leaving out `far_base` turns away a few harmless far matches, and the end marker.
        let fits = equal(saturating_sub(match_len, units), all(0));
        let match_len = or(match_len, not_and(fits, equal(high, all(0))));

        let trailing = and(low, all(3));
        // Below 128 only where a run follows.
        let run = or(
            saturating_add(next, all(128 - 16)),
            greater(trailing, all(0)),
        );
        let total = saturating_add(match_len, or(trailing, look_up(RUN_LITERALS, run)));
        let header = sub(by_form(3, 3, 2), extended);
        let advance = add(header, or(trailing, look_up(RUN_SIZE, run)));

        steps.match_len[at..][..WIDTH].copy_from_slice(cast_slice(&[match_len]));
        steps.total[at..][..WIDTH].copy_from_slice(cast_slice(&[total]));
        steps.advance[at..][..WIDTH].copy_from_slice(cast_slice(&[advance]));
        steps.source[at..][..WIDTH].copy_from_slice(cast_slice(&source));
    }
}

/// A [`LeapPlanner`](super::steps::LeapPlanner).
#[target_feature(enable = "avx2")]
pub fn plan_leaps(len: usize, steps: &mut Steps) {
    /// A look-up stays within one half of a vector.
    const HALF: usize = WIDTH / 2;
    let in_half: [u8; WIDTH] = std::array::from_fn(|position| (position % HALF) as u8);
    let half = _mm256_set1_epi8(HALF as i8);
    for at in (0..len.min(WINDOW) / WIDTH).map(|vector| vector * WIDTH) {
        let advances = |from: usize| pod_read_unaligned(&steps.advance[at + from..][..WIDTH]);
        let (own, second, third) = (advances(0), advances(HALF), advances(2 * HALF));
        // A usual step is shorter than 32 bytes, so the next starts in one of three halves. A
        // look-up gives 0 for a half that it starts before, and else cancels the one before it.
        let next = add(cast(in_half), own);
        let in_first = _mm256_shuffle_epi8(own, next);
        let in_second = _mm256_shuffle_epi8(xor(own, second), sub(next, half));
        let in_third = _mm256_shuffle_epi8(xor(second, third), sub(next, add(half, half)));
        let leap = add(own, xor(in_first, xor(in_second, in_third)));
        steps.leap[at..][..WIDTH].copy_from_slice(cast_slice(&[leap]));
    }
}
