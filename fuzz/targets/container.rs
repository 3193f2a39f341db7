//! The pipe decompressor against the scan, and a resumed scan against a fresh one. The input is
//! a file in either container, and is read under each of Hadoop's codecs.

#![no_main]

mod headers;

use lzofs_codec::Codec;
use lzofs_core::read::stream::{Event, Frames, decompress};
use lzofs_format::error::Error;
use lzofs_format::{BlockMap, Container, Unpack, Walker, unpack_batch};

/// A few bytes can claim 64 MiB, and clearing that much would be all the fuzzer did.
const MAX_CONTENT: u64 = 2 << 20;

/// The content up to the first block that does not unpack, and that block's offset.
fn unpack_all(file: &[u8], map: &BlockMap) -> (Vec<u8>, Option<u64>) {
    let mut content = Vec::new();
    for block in map.blocks() {
        let mut output = vec![0xa5; block.frame.decoded_len];
        let unpack = Unpack {
            frame: block.frame,
            bytes: &file[block.offset as usize..][..block.frame.total_len()],
            output: &mut output,
        };
        if unpack_batch(&mut [unpack])[0].is_err() {
            return (content, Some(block.offset));
        }
        content.append(&mut output);
    }
    (content, None)
}

fn check_pipe(codec: Codec, file: &[u8], map: &BlockMap) {
    let mut piped = Vec::new();
    let end = decompress(
        Frames::new(file).starting_with(Walker::AtStart(codec)),
        || {},
        1,
        |event| {
            if let Event::Block(_, bytes) = event {
                piped.extend_from_slice(bytes);
            }
            Ok::<(), Error>(())
        },
    );
    let (content, bad_block) = unpack_all(file, map);
    assert!(piped == content);
    match end {
        Ok(end) => assert_eq!(
            (None, &end.ending, end.members),
            (bad_block, &map.ending, map.member_count())
        ),
        Err(Error::Damaged(damage)) => assert_eq!(Some(damage.offset), bad_block),
        Err(error) => panic!("{error}"),
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = headers::with_right_checksums(data);
    for codec in [Codec::Lzo1x, Codec::Snappy, Codec::Lz4] {
        let (size, map) = (file.len(), headers::scan(codec, &file, None));
        if map.content_len <= MAX_CONTENT {
            check_pipe(codec, &file, &map);
        }
        let anywhere = crc32fast::hash(data) as usize % (size + 1);
        for cut in [anywhere, size - anywhere % 32] {
            let earlier = headers::scan(codec, &file[..cut], None);
            assert_eq!(headers::scan(codec, &file, Some(&earlier)), map);
        }
        if map.container() == Some(Container::Lzop) {
            break;
        }
    }
});
