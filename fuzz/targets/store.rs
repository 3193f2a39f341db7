//! The store's encoding of a block map. The input is read as such an encoding, and as an .lzo
//! file whose block map is encoded and then patched with the input's last bytes.

#![no_main]

mod headers;

use std::num::NonZeroU64;

use lzofs_codec::Codec;
use lzofs_core::hadoop_index;
use lzofs_format::cuts::{SplitSize, compressed_ranges};
use lzofs_format::{BlockMap, decode_map, encode_map};

const MAX_PATCHES: usize = 4;

fn round_trip(map: &BlockMap) -> Vec<u8> {
    let mut encoded = Vec::new();
    encode_map(map, &mut encoded);
    assert_eq!(decode_map(&encoded).as_ref(), Some(map));
    encoded
}

/// Whatever decodes must be safe to use as a mount does.
fn check_if_accepted(encoded: &[u8]) {
    let Some(map) = decode_map(encoded) else {
        return;
    };
    round_trip(&map);
    let (mut file_end, mut content_end) = (0, 0);
    for (index, block) in map.blocks().enumerate() {
        assert!(block.offset >= file_end && block.start == content_end);
        file_end = block.offset + block.frame.total_len() as u64;
        content_end = block.content().end;
        assert_eq!(map.block_at(block.start), Some(index));
        assert_eq!(map.block_at(content_end - 1), Some(index));
    }
    assert!(file_end <= map.file_size);
    assert_eq!(content_end, map.content_len);
    assert_eq!(map.block_at(content_end), None);
    assert_eq!(
        hadoop_index::encode(&map).len() as u64,
        hadoop_index::encoded_len(&map)
    );

    for number in [1, 3, 100, u64::MAX].into_iter().flat_map(NonZeroU64::new) {
        for size in [SplitSize::Bytes(number), SplitSize::AtMostParts(number)] {
            let ranges = compressed_ranges(&map, size).unwrap();
            let end = ranges.iter().fold(0, |end, range| {
                assert!(range.bytes.start == end && range.bytes.end >= end);
                range.bytes.end
            });
            assert_eq!(end, map.file_size);
            assert!(size == SplitSize::Bytes(number) || ranges.len() as u64 <= number.get());
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check_if_accepted(data);

    let file = headers::with_right_checksums(data);
    for codec in [Codec::Snappy, Codec::Lz4] {
        round_trip(&headers::scan(codec, &file, None));
    }
    let mut encoded = round_trip(&headers::scan(Codec::Lzo1x, &file, None));
    check_if_accepted(&encoded);
    for patch in data.rchunks_exact(3).take(MAX_PATCHES) {
        let at = usize::from(u16::from_le_bytes([patch[0], patch[1]])) % encoded.len();
        encoded[at] = patch[2];
        check_if_accepted(&encoded);
    }
});
