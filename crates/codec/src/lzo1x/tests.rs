//! Holds every build of the fast decoder to the reference decoder, and that one to minilzo.

use fastrand::Rng;
use memmap2::MmapMut;

use super::parse::Parser;
use super::plan::{INPUT_LEAD, Plan};
use super::steps::{self, LONG_RUN, MAX_PLANNED_MATCH, MAX_SHORT_RUN, Planner, REACH};
use super::test_streams::{END_MARKER, Sample, compressed, damaged, generated};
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
fn doubtful_case(rng: &mut Rng) -> (Vec<u8>, usize) {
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

fn by_reference(stream: &[u8], len: usize) -> Decoded {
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
            let next = position + usize::from(steps.advance[index]);
            if total == LONG_RUN {
                assert_eq!(found.trailing, 0);
                assert_eq!(input[parser.position..next], [0]);
                continue;
            }
            let literals = parser.literals(found.trailing).unwrap();
            assert_eq!(literals.len(), usize::from(total - match_len));
            assert!(total - match_len <= MAX_SHORT_RUN && (2..32).contains(&steps.advance[index]));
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

/// Memory with an inaccessible stretch on either side.
struct Guarded(MmapMut);

impl Guarded {
    /// A multiple of every page size.
    const GUARD: usize = 64 << 10;
    const ROOM: usize = 1 << 20;

    fn new() -> Self {
        let mut map = MmapMut::map_anon(Self::ROOM + 2 * Self::GUARD).unwrap();
        for offset in [0, Self::GUARD + Self::ROOM] {
            // SAFETY: the range is whole pages of this mapping, and `slice` never reaches them.
            let status = unsafe {
                libc::mprotect(
                    map.as_mut_ptr().add(offset).cast(),
                    Self::GUARD,
                    libc::PROT_NONE,
                )
            };
            assert_eq!(status, 0);
        }
        Self(map)
    }

    /// `len` bytes that touch the guard after them, or else the one before.
    fn slice(&mut self, len: usize, at_end: bool) -> &mut [u8] {
        let room = &mut self.0[Self::GUARD..][..Self::ROOM];
        let start = if at_end { Self::ROOM - len } else { 0 };
        &mut room[start..][..len]
    }
}

fn decode_between_guards(areas: &mut [[Guarded; 2]; 2], stream: &[u8], len: usize) {
    decode_pair_between_guards(areas, [(stream, len); 2]);
}

/// Decodes as a pair and alone, against each guard in turn. A stray access kills the process.
fn decode_pair_between_guards(areas: &mut [[Guarded; 2]; 2], cases: [(&[u8], usize); 2]) {
    let expected = cases.map(|(stream, len)| by_reference(stream, len));
    for at_end in [false, true] {
        let mut jobs: Vec<_> = std::iter::zip(&mut *areas, cases)
            .map(|([input, output], (stream, len))| {
                let input = input.slice(stream.len(), at_end);
                input.copy_from_slice(stream);
                Job::new(input, output.slice(len, at_end))
            })
            .collect();
        for (build, decoder) in cpu::decoders() {
            for lanes in [2, 1] {
                jobs.iter_mut().for_each(|job| job.output.fill(0xee));
                decoder(&mut jobs[..lanes]);
                for (job, expected) in jobs[..lanes].iter().zip(&expected) {
                    let decoded = job.result.map(|()| job.output.to_vec());
                    assert!(decoded == *expected, "build {build} differs");
                }
            }
        }
    }
}

#[test]
fn stays_between_guard_pages() {
    let areas = &mut [(); 2].map(|()| [Guarded::new(), Guarded::new()]);
    let rng = &mut Rng::with_seed(5);
    for _ in 0..500 {
        let (stream, len) = doubtful_case(rng);
        decode_between_guards(areas, &stream, len);
    }
}

#[test]
fn the_widest_step_stays_between_guard_pages() {
    let areas = &mut [(); 2].map(|()| [Guarded::new(), Guarded::new()]);
    let mut stream = vec![0, 255];
    stream.resize(2 + 273, b'a');
    // Brings the next step to the last position of a window: 63 bytes after the first.
    stream.extend([64, 1, 0, 59 - 18]);
    stream.resize(stream.len() + 59, b'b');
    // The longest header and planned match, then literals that need a second copy.
    stream.extend([32, MAX_PLANNED_MATCH - 33, 0, 4, 0, 129 - 18]);
    let literals_start = stream.len();
    stream.resize(literals_start + 400, b'c');
    for cut in literals_start..stream.len() {
        decode_between_guards(areas, &stream[..cut], 4000);
    }
    for len in 0..1000 {
        decode_between_guards(areas, &stream, len);
    }
    // Around the longest run that the fast loop takes.
    stream.resize(literals_start + 700, b'c');
    for extension in 228..=255 {
        stream[literals_start - 1] = extension;
        decode_between_guards(areas, &stream, 4000);
    }
}

/// A near match of 3 to 33 bytes from 64 bytes back, and up to three literals.
fn near_step(match_len: u8, literals: &[u8]) -> Vec<u8> {
    let header = [32 + match_len - 2, (63 << 2) + literals.len() as u8, 0];
    [&header, literals].concat()
}

/// One literal and a match that repeats it, which makes 64 bytes from six.
const SHORT_OPENING: [u8; 6] = [18, b'a', 32, 63 - 33, 0, 0];

/// The load of a step's literals starts as far before them as the match is long.
#[test]
fn long_matches_at_the_start_of_the_input_stay_between_guard_pages() {
    let areas = &mut [(); 2].map(|()| [Guarded::new(), Guarded::new()]);
    for match_len in 3..=33 {
        for literals in [&b""[..], b"x", b"xy", b"xyz"] {
            let steps = near_step(match_len, literals).repeat(400);
            let stream = [&SHORT_OPENING[..], &steps, &END_MARKER].concat();
            decode_between_guards(areas, &stream, decoded_len(&stream).unwrap());
        }
    }
}

/// A block makes wide loads from its very first plan only if the block beside it has turned wide.
#[test]
fn wide_steps_at_the_start_of_the_input_stay_between_guard_pages() {
    const OVERLAPPING_STEP: [u8; 2] = [64, 0];
    let areas = &mut [(); 2].map(|()| [Guarded::new(), Guarded::new()]);
    let stream_with = |overlapping| {
        let (first, wide) = (
            OVERLAPPING_STEP.repeat(overlapping),
            near_step(32, b"").repeat(400),
        );
        [&SHORT_OPENING[..], &first, &wide, &END_MARKER].concat()
    };
    // The second block waits while the first one's overlapping steps turn it wide.
    for overlapping in 0..=13 {
        let streams = [stream_with(40), stream_with(overlapping)];
        let cases = streams
            .each_ref()
            .map(|stream| (&stream[..], decoded_len(stream).unwrap()));
        decode_pair_between_guards(areas, cases);
    }
}

/// A near match from 1024 bytes back, which is too long for a usual step.
const LONGEST_STEP: [u8; 4] = [32, MAX_PLANNED_MATCH - 33, 0xfc, 0x0f];

/// One literal, and a match that repeats it up to `len` bytes.
fn opening_of(len: usize) -> Vec<u8> {
    let rest = len - 35;
    let length = [vec![0; rest / 255], vec![(rest % 255 + 1) as u8]].concat();
    [&[18, b'a', 32], &length[..], &[0, 0]].concat()
}

/// A lane that is midway counts on room for its whole window, which these steps use up soonest.
#[test]
fn steps_that_outrun_the_output_midway_stay_between_guard_pages() {
    let areas = &mut [(); 2].map(|()| [Guarded::new(), Guarded::new()]);
    let widest_usual = near_step(32, b"");
    let mixed = [LONGEST_STEP.repeat(40), widest_usual.repeat(280)].concat();
    for steps in [&widest_usual[..], &LONGEST_STEP, &mixed] {
        let stream = [opening_of(REACH), steps.repeat(6000 / steps.len())].concat();
        for room in (0..40_000).step_by(997) {
            decode_between_guards(areas, &stream, REACH + room);
        }
    }
}

#[test]
fn the_farthest_match_stays_between_guard_pages() {
    const FARTHEST: usize = 49_151;
    const FARTHEST_STEP: [u8; 3] = [24 + 7, 0xfc, 0xff];
    let areas = &mut [(); 2].map(|()| [Guarded::new(), Guarded::new()]);
    for written in [1000, FARTHEST - 1, FARTHEST, REACH - 1, REACH] {
        let (opening, steps) = (opening_of(written), FARTHEST_STEP.repeat(4000));
        let stream = [&opening[..], &steps, &END_MARKER].concat();
        let len = written + 9 * 4000;
        assert_eq!(by_reference(&stream, len).is_ok(), written >= FARTHEST);
        decode_between_guards(areas, &stream, len);
    }
}

#[test]
fn a_block_whose_steps_change_width_decodes() {
    let rng = &mut Rng::with_seed(6);
    let mut stream = SHORT_OPENING.to_vec();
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
