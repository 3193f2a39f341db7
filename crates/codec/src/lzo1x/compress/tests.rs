//! Holds the compressors to every decoder, and their sizes to minilzo's.

use fastrand::Rng;

use super::instruction::{MAX_DISTANCE, MIN_LEN, literal_cost, match_cost};
use super::writer::{Matches, Writer};
use super::{Compressor, Effort};
use crate::lzo1x::test_streams::{END_MARKER, compressed, generated};
use crate::lzo1x::tests::by_all;

const EFFORTS: [Effort; 4] = [
    Effort::Fast,
    Effort::Best(7),
    Effort::Best(8),
    Effort::Best(9),
];

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

/// Of any kind, and often about as long as a whole number of spans or segments.
fn input(rng: &mut Rng) -> Vec<u8> {
    let len = match rng.u8(..16) {
        0 => rng.usize(..300_000),
        1 => rng.usize(1..13) * (16 << 10) + rng.usize(..5) - 2,
        2..8 => rng.usize(..300),
        _ => rng.usize(..8000),
    };
    let mut input = match rng.u8(..6) {
        0 => noise(rng, len),
        1 => (0..len).map(|_| rng.u8(..3)).collect(),
        2 => vec![rng.u8(..2); len],
        3 => compressed(rng, len).plain,
        _ => generated(rng, len).plain,
    };
    input.truncate(len);
    input
}

fn assert_decodes(stream: &[u8], input: &[u8], case: &str) {
    assert!(
        by_all(stream, input.len()).as_deref() == Ok(input),
        "{case}"
    );
}

#[test]
fn streams_decode_and_do_not_depend_on_earlier_calls() {
    let mut compressors = EFFORTS.map(Compressor::new);
    for seed in 0..200 {
        let input = input(&mut Rng::with_seed(seed));
        for (effort, used) in std::iter::zip(EFFORTS, &mut compressors) {
            let case = format!("seed {seed}, {effort:?}");
            let stream = used.compress(&input);
            assert_decodes(stream, &input, &case);
            assert!(stream == Compressor::new(effort).compress(&input), "{case}");
        }
    }
}

#[test]
fn nothing_becomes_an_end_marker() {
    for effort in EFFORTS {
        assert_eq!(Compressor::new(effort).compress(&[]), END_MARKER);
    }
}

#[test]
fn the_largest_block_decodes() {
    let input = noise(&mut Rng::with_seed(1), 1 << 10).repeat(64 << 10);
    let mut output = vec![0; input.len()];
    for effort in [Effort::Fast, Effort::Best(9)] {
        let mut compressor = Compressor::new(effort);
        let stream = compressor.compress(&input);
        assert!(stream.len() < input.len() / 20);
        assert_eq!(crate::lzo1x::decode(stream, &mut output), Ok(()));
        assert!(output == input);
    }
}

#[test]
fn a_repeat_is_used_up_to_the_farthest_distance_and_no_further() {
    for (distance, in_reach) in [(MAX_DISTANCE, true), (MAX_DISTANCE + 1, false)] {
        let mut input = noise(&mut Rng::with_seed(2), distance);
        input.extend_from_within(..2000);
        let mut compressor = Compressor::new(Effort::Best(9));
        let stream = compressor.compress(&input);
        assert_decodes(stream, &input, "a repeat");
        assert_eq!(stream.len() < input.len(), in_reach);
    }
}

#[test]
fn text_is_no_larger_than_minilzo_makes_it_and_shrinks_with_effort() {
    let sample = compressed(&mut Rng::with_seed(3), 256 << 10);
    let sizes = EFFORTS.map(|effort| Compressor::new(effort).compress(&sample.plain).len());
    assert!(sizes[0] <= sample.stream.len(), "{sizes:?}");
    assert!(sizes[1] < sizes[0] && sizes[3] <= sizes[1], "{sizes:?}");
}

#[test]
fn every_form_decodes_and_costs_what_is_said() {
    let rng = &mut Rng::with_seed(4);
    let opening = noise(rng, MAX_DISTANCE);
    let buffer = &mut Vec::new();
    for distance in [1, 2048, 2049, 16384, 16385, 32767, 32768, MAX_DISTANCE] {
        for len in [MIN_LEN, 8, 9, 10, 33, 34, 264, 265, 288, 289] {
            for literals in [0, 1, 3, 4, 16, 17, 18, 19, 273, 274] {
                let mut input = opening.clone();
                let mut starts = Vec::new();
                for _ in 0..3 {
                    starts.push(input.len());
                    (0..len).for_each(|_| input.push(input[input.len() - distance]));
                    input.extend(noise(rng, literals));
                }
                let mut matches = <Matches<3> as bytemuck::Zeroable>::zeroed();
                let mut writer = Writer::new(&input, buffer);
                for (index, start) in starts.into_iter().enumerate() {
                    writer.push(start, len, distance);
                    matches.set(index, start, len, distance);
                }
                let stream = writer.finish().to_vec();
                let mut writer = Writer::new(&input, buffer);
                writer.push_all(0, &matches, 3);
                let case = format!("{len} from {distance} back, then {literals}");
                assert!(writer.finish() == stream, "{case}");
                assert_decodes(&stream, &input, &case);
                let run = |count| (1..=count).map(literal_cost).sum::<u32>();
                let steps = 3 * (match_cost(len as u16, distance as u16) + run(literals));
                let expected = (run(opening.len()) + steps) as usize + END_MARKER.len();
                assert_eq!(stream.len(), expected, "{case}");
            }
        }
    }
}
