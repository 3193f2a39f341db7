//! Sample files, and a storage to keep them in, for the unit tests of every crate and the fuzzers.

pub mod memory;

use lzofs_codec::Codec;
use lzofs_codec::lzo1x::{Compressor, Effort};

const MAGIC: &[u8] = b"\x89LZO\x00\r\n\x1a\n";
const END_MARKER: [u8; 4] = [0; 4];

pub const ADLER32: u32 = 0x1;
pub const CRC32: u32 = 0x100;

fn be(number: usize) -> [u8; 4] {
    (number as u32).to_be_bytes()
}

/// One member with these blocks.
pub fn member<'a>(blocks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    member_with(ADLER32, blocks)
}

/// `flags` names one checksum, or none.
pub fn member_with<'a>(flags: u32, blocks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let versions = b"\x10\x10\x20\x00\x09\x40\x01\x05";
    let fields = [&versions[..], &flags.to_be_bytes(), &[0; 13]].concat();
    let sum = simd_adler32::adler32(&&fields[..]).to_be_bytes();
    let mut file = [MAGIC, &fields, &sum].concat();
    let mut compressor = Compressor::new(Effort::Fast);
    for block in blocks {
        let stream = compressor.compress(block);
        let payload = if stream.len() < block.len() {
            stream
        } else {
            block
        };
        file.extend([be(block.len()), be(payload.len())].as_flattened());
        match flags {
            ADLER32 => file.extend(simd_adler32::adler32(&block).to_be_bytes()),
            CRC32 => file.extend(crc32fast::hash(block).to_be_bytes()),
            _ => {}
        }
        file.extend(payload);
    }
    file.extend(END_MARKER);
    file
}

/// Hadoop's container, with each group cut into chunks of `chunk_len`.
pub fn deflate<'a>(groups: impl IntoIterator<Item = &'a [u8]>, chunk_len: usize) -> Vec<u8> {
    hadoop(Codec::Lzo1x, groups, chunk_len)
}

/// The same under any codec.
pub fn hadoop<'a>(
    codec: Codec,
    groups: impl IntoIterator<Item = &'a [u8]>,
    chunk_len: usize,
) -> Vec<u8> {
    let (mut file, mut compressor) = (Vec::new(), Compressor::new(Effort::Fast));
    for group in groups {
        file.extend(be(group.len()));
        for chunk in group.chunks(chunk_len) {
            let stream = match codec {
                Codec::Lzo1x => compressor.compress(chunk).to_vec(),
                Codec::Snappy => snap::raw::Encoder::new().compress_vec(chunk).unwrap(),
                Codec::Lz4 => lz4_flex::block::compress(chunk),
            };
            file.extend(be(stream.len()));
            file.extend(stream);
        }
    }
    file
}

/// Hadoop's `.crc` of a file.
pub fn crc_of(file: &[u8]) -> Vec<u8> {
    let sums = file
        .chunks(512)
        .flat_map(|piece| crc32fast::hash(piece).to_be_bytes());
    b"crc\0"
        .iter()
        .copied()
        .chain(be(512))
        .chain(sums)
        .collect()
}

pub fn random_bytes(rng: &mut fastrand::Rng, alphabet: &[u8], len: usize) -> Vec<u8> {
    (0..len)
        .map(|_| alphabet[rng.usize(..alphabet.len())])
        .collect()
}

pub fn text(seed: u64, len: usize) -> Vec<u8> {
    random_bytes(&mut fastrand::Rng::with_seed(seed), b"aaabbc,\n", len)
}
