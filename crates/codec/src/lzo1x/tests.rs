//! Holds every build of the fast decoder to the reference decoder, and that one to minilzo.

use fastrand::Rng;

use super::parse::Parser;
use super::plan::{INPUT_LEAD, Plan};
use super::steps::{
    self, LONG_RUN, MAX_PLANNED_MATCH, MAX_SHORT_RUN, OVERSHOOT, Planner, REACH, UNPLANNED,
};
use super::test_streams::{
    END_MARKER, Sample, compressed, damaged, generated, near_step, opening_of,
};
use super::width::WIDE;
use super::{DecodeError, Job, cpu, decode, decoded_len, reference};

type Decoded = Result<Vec<u8>, DecodeError>;

/// From too small for a plan to big enough for the farthest match, and for lanes that are midway.
fn sample(rng: &mut Rng) -> Sample {
    let len = match rng.u8(..16) {
        0 => rng.usize(50_000..130_000),
        1..4 => rng.usize(..100),
        _ => rng.usize(..8000),
    };
    if rng.u8(..4) == 0 {
        compressed(rng, len)
    } else {
        generated(rng, len)
    }
}

/// A stream and an output length, which more often than not do not go together.
pub fn doubtful_case(rng: &mut Rng) -> (Vec<u8>, usize) {
    let Sample { stream, plain } = sample(rng);
    match rng.u8(..8) {
        0 => (stream, plain.len()),
        1 => (stream, rng.usize(..plain.len())),
        2 => (stream, (plain.len() + rng.usize(..40)).saturating_sub(20)),
        3..6 => (damaged(rng, &stream), plain.len()),
        _ => {
            let stream = damaged(rng, &stream);
            let len = decoded_len(&stream).unwrap_or(plain.len() * 2);
            (stream, len)
        }
    }
}

pub fn by_reference(stream: &[u8], len: usize) -> Decoded {
    let mut output = vec![0; len];
    reference::decode(stream, &mut output).map(|()| output)
}

/// minilzo does not say when a stream is short, but only then does it fit in one byte less.
fn by_minilzo(stream: &[u8], len: usize) -> Option<Vec<u8>> {
    let lzo = minilzo_rs::LZO::init().unwrap();
    let short = len > 0 && lzo.decompress_safe(stream, len - 1).is_ok();
    lzo.decompress_safe(stream, len).ok().filter(|_| !short)
}

/// Checks that all decoders agree, and returns what they agree on.
pub fn by_all(stream: &[u8], len: usize) -> Decoded {
    let expected = by_reference(stream, len);
    assert!(
        by_minilzo(stream, len).as_ref() == expected.as_ref().ok(),
        "minilzo differs"
    );
    assert_eq!(decoded_len(stream) == Ok(len), expected.is_ok());
    for (build, decoder) in cpu::decoders() {
        for stale in [0x00, 0xff] {
            let mut output = vec![stale; len];
            let mut jobs = [Job::new(stream, &mut output)];
            decoder(&mut jobs);
            let result = jobs[0].result;
            assert_eq!(
                result.err(),
                expected.as_ref().err().copied(),
                "build {build}"
            );
            assert!(result.map(|()| output) == expected, "build {build} differs");
        }
    }
    expected
}

#[test]
fn valid_streams_decode() {
    for seed in 0..600 {
        let Sample { stream, plain } = sample(&mut Rng::with_seed(seed));
        assert!(by_all(&stream, plain.len()) == Ok(plain), "seed {seed}");
    }
}

#[test]
fn damaged_streams_and_wrong_lengths_get_one_verdict() {
    let rng = &mut Rng::with_seed(1);
    let mut verdicts = Vec::new();
    for _ in 0..2000 {
        let (stream, len) = doubtful_case(rng);
        let verdict = by_all(&stream, len).err();
        if !verdicts.contains(&verdict) {
            verdicts.push(verdict);
        }
    }
    assert_eq!(verdicts.len(), 6, "success and every error: {verdicts:?}");
}

#[test]
fn every_truncation_ends_early() {
    let Sample { stream, plain } = generated(&mut Rng::with_seed(2), 3000);
    for cut in 0..stream.len() {
        assert_eq!(
            by_all(&stream[..cut], plain.len()),
            Err(DecodeError::InputEndsEarly)
        );
    }
}

#[test]
fn jobs_in_a_batch_do_not_affect_each_other() {
    let rng = &mut Rng::with_seed(3);
    for round in 0..400 {
        let cases: Vec<_> = (0..round % 6).map(|_| doubtful_case(rng)).collect();
        let expected: Vec<_> = cases
            .iter()
            .map(|(stream, len)| by_reference(stream, *len))
            .collect();
        for (_, decoder) in cpu::decoders() {
            let mut outputs: Vec<_> = cases
                .iter()
                .map(|(_, len)| vec![rng.u8(..); *len])
                .collect();
            let mut jobs: Vec<_> = std::iter::zip(&cases, &mut outputs)
                .map(|((stream, _), output)| Job::new(stream, output))
                .collect();
            decoder(&mut jobs);
            for (job, expected) in jobs.iter().zip(&expected) {
                assert!(
                    job.result.map(|()| job.output.to_vec()) == *expected,
                    "round {round}"
                );
            }
        }
    }
}

#[test]
fn each_fault_has_its_error() {
    use DecodeError::*;
    assert_eq!(by_all(&END_MARKER, 0), Ok(vec![]));
    assert_eq!(by_all(&[18, b'a', 64, 0, 17, 0, 0], 4), Ok(b"aaaa".into()));
    assert_eq!(by_all(&[18, b'a', 64, 0, 17, 0, 0], 3), Err(TooManyBytes));
    assert_eq!(by_all(&[18, b'a', 64, 0, 17, 0, 0], 5), Err(TooFewBytes));
    assert_eq!(
        by_all(&[18, b'a', 68, 0, 17, 0, 0], 4),
        Err(MatchBeforeStart)
    );
    assert_eq!(
        by_all(&[18, b'a', 64, 0, 17, 0, 0, 0], 4),
        Err(BytesAfterEnd)
    );
    assert_eq!(by_all(&[18, b'a', 64, 0], 4), Err(InputEndsEarly));
}

#[test]
fn lzo_rle_is_rejected() {
    // The variant opens with 17 and its version, which here read as a far match.
    assert!(by_all(&[17, 1, 18, b'a', 17, 0, 0], 1).is_err());
    assert!(by_all(&[17, 1, 0, 1, b'a', 17, 0, 0], 19).is_err());
}

#[test]
fn one_match_fills_the_largest_block() {
    const LEN: usize = 64 << 20;
    let rest = LEN - 3 - 33;
    let mut stream = vec![20, b'a', b'b', b'c', 32];
    stream.resize(stream.len() + rest / 255, 0);
    stream.extend([(rest % 255) as u8, 2 << 2, 0]);
    stream.extend(END_MARKER);
    assert_eq!(decoded_len(&stream), Ok(LEN));
    let mut output = vec![0; LEN];
    assert_eq!(decode(&stream, &mut output), Ok(()));
    assert!(output.starts_with(b"abc") && output[3..] == output[..LEN - 3]);
}

#[test]
fn planned_steps_are_what_the_parser_reads() {
    check_planner(steps::plan);
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature.
        check_planner(|input, len, steps| unsafe { super::steps_avx2::plan(input, len, steps) });
        // SAFETY: the same.
        check_leap_planner(|len, steps| unsafe { super::steps_avx2::plan_leaps(len, steps) });
    }
}

fn check_planner(planner: Planner) {
    let rng = &mut Rng::with_seed(4);
    let (mut plan, mut positions, mut usual) = (Plan::new(planner), 0, 0);
    for _ in 0..1000 {
        // Zeros and small values select the rarer forms.
        let input: Vec<u8> = (0..rng.usize(..2000))
            .map(|_| rng.u8(..) >> rng.u8(..8))
            .collect();
        if input.len() < INPUT_LEAD {
            continue;
        }
        let at = |position| Parser {
            position,
            ..Parser::new(&input)
        };
        plan.fill(at(INPUT_LEAD - 1));
        assert!(plan.window().is_empty());
        plan.fill(at(INPUT_LEAD));
        for marks in [&plan.steps().total, &plan.steps().match_len] {
            assert_eq!(
                marks[plan.window().len()..][..OVERSHOOT],
                [UNPLANNED; OVERSHOOT]
            );
        }
        for (index, position) in plan.window().clone().enumerate() {
            let steps = plan.steps();
            let (match_len, total) = (steps.match_len[index], steps.total[index]);
            let is_usual = usize::from(total) <= WIDE;
            (positions, usual) = (positions + 1, usual + usize::from(is_usual));
            assert!(total >= match_len);
            if match_len > MAX_PLANNED_MATCH {
                continue;
            }
            let mut parser = at(position);
            let found = parser.next_match().unwrap().unwrap();
            assert!(input[position] >= 16);
            assert_eq!(found.len, usize::from(match_len));
            assert_eq!(found.distance, REACH - usize::from(steps.source[index]));
            assert!((2..32).contains(&steps.advance[index]));
            let next = position + usize::from(steps.advance[index]);
            if total == LONG_RUN {
                assert_eq!(found.trailing, 0);
                assert_eq!(input[parser.position..next], [0]);
                continue;
            }
            let literals = parser.literals(found.trailing).unwrap();
            assert_eq!(literals.len(), usize::from(total - match_len));
            assert!(total - match_len <= MAX_SHORT_RUN);
            assert_eq!(literals.end, next);
            assert!(found.len <= found.distance || !is_usual);
        }
    }
    assert!(usual > positions / 10, "{usual} of {positions}");
}

#[cfg(target_arch = "x86_64")]
fn check_leap_planner(planner: steps::LeapPlanner) {
    let rng = &mut Rng::with_seed(7);
    let mut steps: steps::Steps = bytemuck::Zeroable::zeroed();
    for len in (64..=steps::WINDOW).step_by(64) {
        steps.advance.fill_with(|| rng.u8(2..32));
        planner(len, &mut steps);
        for (index, &advance) in steps.advance[..len].iter().enumerate() {
            let next = index + usize::from(advance);
            assert_eq!(steps.leap[index], advance + steps.advance[next]);
        }
    }
}

#[test]
fn a_block_whose_steps_change_width_decodes() {
    let rng = &mut Rng::with_seed(6);
    let mut stream = opening_of(64);
    // Each stretch of short matches outlasts the windows that stay wide.
    for (longest, steps) in [(13, 500), (33, 500), (13, 12_000), (33, 500), (13, 12_000)] {
        for _ in 0..steps {
            let literals = rng.u32(..).to_le_bytes();
            stream.extend(near_step(rng.u8(3..=longest), &literals[..rng.usize(..4)]));
        }
    }
    stream.extend(END_MARKER);
    assert!(by_all(&stream, decoded_len(&stream).unwrap()).is_ok());
}
