//! Each build of the fast decoder, alone and in batches, against the reference. The input is LZO1X
//! streams with `SEPARATOR` between them.

#![no_main]

use lzofs_codec::Job;
use lzofs_codec::lzo1x::{self, Decoder, reference};

const SEPARATOR: &[u8] = b"NEXT";
const MAX_STREAMS: usize = 3;
/// Enough for lanes that are midway; longer outputs only slow the fuzzer.
const MAX_OUTPUT: usize = 128 << 10;
const END_OF_STREAM: &[u8] = b"\x11\x00\x00";

struct Case {
    input: Vec<u8>,
    len: usize,
    expected: Option<Vec<u8>>,
}

impl Case {
    fn new(input: &[u8], len: usize) -> Self {
        let mut output = vec![0x00; len];
        let is_valid = reference::decode(input, &mut output).is_ok();
        assert_eq!(is_valid, lzo1x::decoded_len(input) == Ok(len));
        Self {
            input: input.to_vec(),
            len,
            expected: is_valid.then_some(output),
        }
    }

    fn check(&self, is_valid: bool, output: &[u8]) {
        assert!(self.expected.as_deref() == is_valid.then_some(output));
    }
}

/// A stream at its own length and at wrong ones. A mutated stream has often lost its end marker.
fn cases_of(stream: &[u8]) -> Vec<Case> {
    let closed = [stream, END_OF_STREAM].concat();
    for input in [stream, &closed] {
        if let Ok(len @ ..=MAX_OUTPUT) = lzo1x::decoded_len(input) {
            let wrong = [len + 1, len.saturating_sub(1), len / 2][input.len() % 3];
            return vec![Case::new(input, len), Case::new(input, wrong)];
        }
    }
    vec![Case::new(stream, stream.len() * 8)]
}

fn check_batch(decoder: Decoder, cases: &[&Case], filler: u8) {
    let mut outputs: Vec<_> = cases.iter().map(|case| vec![filler; case.len]).collect();
    let pairs = cases.iter().zip(&mut outputs);
    let mut jobs: Vec<_> = pairs
        .map(|(case, out)| Job::new(&case.input, out))
        .collect();
    decoder(&mut jobs);
    for (case, job) in cases.iter().zip(&jobs) {
        case.check(job.result.is_ok(), job.output);
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut cases, mut start) = (Vec::new(), 0);
    let separators = memchr::memmem::find_iter(data, SEPARATOR).take(MAX_STREAMS - 1);
    for end in separators.chain([data.len()]) {
        cases.extend(cases_of(&data[start..end]));
        start = end + SEPARATOR.len();
    }
    // Good streams beside bad ones, and then beside each other.
    let mixed: Vec<_> = cases.iter().collect();
    let mut sorted = mixed.clone();
    sorted.sort_by_key(|case| case.expected.is_none());
    for (_, decoder) in lzo1x::decoders() {
        for alone in mixed.chunks(1) {
            check_batch(decoder, alone, 0xff);
        }
        check_batch(decoder, &mixed, 0x5a);
        check_batch(decoder, &sorted, 0xc3);
    }
});
