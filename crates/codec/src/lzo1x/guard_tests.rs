//! Decodes with both buffers against inaccessible pages, where a stray access kills the process.

use fastrand::Rng;
use memmap2::MmapMut;

use super::steps::{MAX_PLANNED_MATCH, REACH};
use super::test_streams::{END_MARKER, compressed, generated, near_step, opening_of};
use super::tests::{by_reference, doubtful_case};
use super::{Job, cpu, decoded_len};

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

/// For each block of a pair: its input and its output.
fn two_blocks_of_room() -> [[Guarded; 2]; 2] {
    [(); 2].map(|()| [Guarded::new(), Guarded::new()])
}

fn decode_between_guards(areas: &mut [[Guarded; 2]; 2], stream: &[u8], len: usize) {
    decode_pair_between_guards(areas, [(stream, len); 2]);
}

/// Decodes as a pair and alone, against each guard in turn.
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
    let areas = &mut two_blocks_of_room();
    let rng = &mut Rng::with_seed(5);
    for _ in 0..500 {
        let (stream, len) = doubtful_case(rng);
        decode_between_guards(areas, &stream, len);
    }
}

#[test]
fn the_widest_step_stays_between_guard_pages() {
    let areas = &mut two_blocks_of_room();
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

/// The load of a step's literals starts as far before them as the match is long.
#[test]
fn long_matches_at_the_start_of_the_input_stay_between_guard_pages() {
    let areas = &mut two_blocks_of_room();
    for match_len in 3..=33 {
        for literals in [&b""[..], b"x", b"xy", b"xyz"] {
            let steps = near_step(match_len, literals).repeat(400);
            let stream = [&opening_of(64)[..], &steps, &END_MARKER].concat();
            decode_between_guards(areas, &stream, decoded_len(&stream).unwrap());
        }
    }
}

/// A block makes wide loads from its very first plan only if the block beside it has turned wide.
#[test]
fn wide_steps_at_the_start_of_the_input_stay_between_guard_pages() {
    const OVERLAPPING_STEP: [u8; 2] = [64, 0];
    let areas = &mut two_blocks_of_room();
    let stream_with = |overlapping| {
        let (first, wide) = (
            OVERLAPPING_STEP.repeat(overlapping),
            near_step(32, b"").repeat(400),
        );
        [&opening_of(64)[..], &first, &wide, &END_MARKER].concat()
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

const FARTHEST: usize = 49_151;
const FARTHEST_STEP: [u8; 3] = [24 + 7, 0xfc, 0xff];

/// A lane that is midway counts on room for its whole window, which these steps use up soonest.
#[test]
fn steps_that_outrun_the_output_midway_stay_between_guard_pages() {
    let areas = &mut two_blocks_of_room();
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
    let areas = &mut two_blocks_of_room();
    for written in [10_000, FARTHEST - 1, FARTHEST, REACH - 1, REACH] {
        let (opening, steps) = (opening_of(written), FARTHEST_STEP.repeat(4000));
        let stream = [&opening[..], &steps, &END_MARKER].concat();
        let len = written + 9 * 4000;
        assert_eq!(by_reference(&stream, len).is_ok(), written >= FARTHEST);
        decode_between_guards(areas, &stream, len);
    }
}

#[test]
fn a_block_beside_one_that_is_midway_keeps_its_checks() {
    let areas = &mut two_blocks_of_room();
    let wide = [opening_of(REACH), near_step(32, b"").repeat(2000)].concat();
    let too_far = [opening_of(10_000), FARTHEST_STEP.repeat(2000)].concat();
    let midway = (&wide[..], 2 * REACH);
    for other in [(&too_far[..], 2 * REACH), (&wide, REACH + 4000)] {
        decode_pair_between_guards(areas, [midway, other]);
        decode_pair_between_guards(areas, [other, midway]);
    }
}

#[test]
fn whole_blocks_decode_side_by_side() {
    let areas = &mut two_blocks_of_room();
    let rng = &mut Rng::with_seed(8);
    for make in [compressed, generated] {
        let samples = [256 << 10, 200 << 10].map(|len| make(rng, len));
        let cases = (samples.each_ref()).map(|one| (&one.stream[..], one.plain.len()));
        decode_pair_between_guards(areas, cases);
    }
}
