//! Salvage of any bytes ends, accounts for its output, and starts with what a plain read gives.

#![no_main]

mod headers;

use lzofs_codec::Codec;
use lzofs_core::read::stream::{Event, Frames, decompress};
use lzofs_format::Pipe;
use lzofs_format::error::Error;
use lzofs_format::lzop::MAGIC;
use lzofs_format::salvage::{Salvage, Saved};

/// A few bytes can claim 64 MiB, and clearing that much would be all the fuzzer did.
const MAX_CONTENT: u64 = 2 << 20;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = headers::with_right_checksums(data);
    if headers::scan(Codec::Lzo1x, &file, None).content_len > MAX_CONTENT {
        return;
    }
    let (mut before_any_gap, mut output_len, mut last_gap_end) = (Vec::new(), 0, None);
    let sink = |saved: Saved<'_>| {
        match saved {
            Saved::Content(content) => {
                output_len += content.len() as u64;
                if last_gap_end.is_none() {
                    before_any_gap.extend_from_slice(content);
                }
            }
            Saved::Gap(gap) => {
                assert_eq!(gap.in_output.start, output_len);
                assert!(last_gap_end <= Some(gap.in_file.start));
                assert!(gap.in_file.end <= file.len() as u64);
                (output_len, last_gap_end) = (gap.in_output.end, Some(gap.in_file.end));
            }
        }
        Ok::<(), Error>(())
    };
    let mut input = Pipe::new(&file[..]);
    Salvage::default().finish(&mut input, sink).unwrap();

    if file.starts_with(&MAGIC) {
        let mut good = Vec::new();
        let keep = |event: Event<'_>| {
            if let Event::Block(_, content) = event {
                good.extend_from_slice(content);
            }
            Ok::<(), Error>(())
        };
        let _ = decompress(Frames::new(&file[..]), || {}, 1, keep);
        assert!(before_any_gap.starts_with(&good));
    }
});
