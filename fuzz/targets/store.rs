//! The store's encoding of a block table. The input is read as such an encoding, and as an .lzo
//! file whose table is encoded and then patched with the input's last bytes.

#![no_main]

mod headers;

use std::num::NonZeroU64;

use lzofs::internals::{SplitSize, Table, compressed_ranges, decode_table, encode_table, hadoop};

const MAX_PATCHES: usize = 4;

fn round_trip(table: &Table) -> Vec<u8> {
    let mut encoded = Vec::new();
    encode_table(table, &mut encoded);
    assert_eq!(decode_table(&encoded).as_ref(), Some(table));
    encoded
}

/// Whatever decodes must be safe to use as a mount does.
fn check_if_accepted(encoded: &[u8]) {
    let Some(table) = decode_table(encoded) else {
        return;
    };
    round_trip(&table);
    let (mut file_end, mut content_end) = (0, 0);
    for (index, block) in table.blocks().enumerate() {
        assert!(block.offset >= file_end && block.start == content_end);
        file_end = block.offset + block.frame.total_len() as u64;
        content_end = block.content().end;
        assert_eq!(table.block_at(block.start), Some(index));
        assert_eq!(table.block_at(content_end - 1), Some(index));
    }
    assert!(file_end <= table.file_size);
    assert_eq!(content_end, table.content_len);
    assert_eq!(table.block_at(content_end), None);
    assert_eq!(
        hadoop::encode(&table).len() as u64,
        hadoop::encoded_len(&table)
    );

    for number in [1, 3, 100, u64::MAX].into_iter().flat_map(NonZeroU64::new) {
        for size in [SplitSize::Bytes(number), SplitSize::AtMostParts(number)] {
            let ranges = compressed_ranges(&table, size).unwrap();
            let end = ranges.iter().fold(0, |end, range| {
                assert!(range.bytes.start == end && range.bytes.end >= end);
                range.bytes.end
            });
            assert_eq!(end, table.file_size);
            assert!(size == SplitSize::Bytes(number) || ranges.len() as u64 <= number.get());
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check_if_accepted(data);

    let file = headers::with_right_checksums(data);
    let mut encoded = round_trip(&headers::scan(&file, None));
    check_if_accepted(&encoded);
    for patch in data.rchunks_exact(3).take(MAX_PATCHES) {
        let at = usize::from(u16::from_le_bytes([patch[0], patch[1]])) % encoded.len();
        encoded[at] = patch[2];
        check_if_accepted(&encoded);
    }
});
