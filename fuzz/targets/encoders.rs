//! The compressors against three decoders. The input is a byte for the effort, two for a gap, and
//! some content.

#![no_main]

use lzofs_codec::lzo1x::{self, Compressor, Effort, reference};

/// The content, or with a gap, copies of it between stretches of filler. Only those reach far
/// matches and the joins between the pieces that a compressor works on.
fn stretched(content: &[u8], gap: u16) -> Vec<u8> {
    let mut filler = vec![0; gap.into()];
    if gap % 2 == 1 {
        fastrand::Rng::with_seed(0).fill(&mut filler);
    }
    vec![content; 1 + usize::from(gap).div_ceil(20_000)].join(&filler[..])
}

fn check_decodes(stream: &[u8], plain: &[u8]) {
    for decode in [reference::decode, lzo1x::decode] {
        let mut output = vec![0xa5; plain.len()];
        assert_eq!(decode(stream, &mut output), Ok(()));
        assert!(output == plain);
    }
    let minilzo = minilzo_rs::LZO::init().unwrap();
    assert!(minilzo.decompress_safe(stream, plain.len()).unwrap() == plain);
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let &[choice, gap_low, gap_high, ref content @ ..] = data else {
        return;
    };
    let effort = match choice % 8 {
        step @ 0..3 => Effort::Best(7 + step),
        _ => Effort::Fast,
    };
    // Long inputs are slow, so most have no gap.
    let has_gap = choice >= 224;
    let gap = u16::from_le_bytes([gap_low, gap_high]) * u16::from(has_gap);
    let plain = stretched(content, gap);

    let mut compressor = Compressor::new(effort);
    let stream = compressor.compress(&plain).to_vec();
    check_decodes(&stream, &plain);
    // What one call leaves behind must not change the next.
    check_decodes(compressor.compress(data), data);
    assert!(compressor.compress(&plain) == stream);
});
