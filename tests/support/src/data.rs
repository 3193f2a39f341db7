//! Seeded sample content, and `.lzo` files from the real lzop or assembled by hand.

use std::io::Write;
use std::path::Path;

use crate::sources::Sources;
use crate::{assert_same, limited, succeed};

pub const BLOCK: usize = 256 << 10;

/// Exactly `len` bytes of CSV-like lines.
pub fn text(seed: u64, len: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text = Vec::with_capacity(len + 64);
    while text.len() < len {
        let (row, name) = (
            text.len(),
            ["alpha", "beta", "gamma", "delta"][rng.usize(..4)],
        );
        writeln!(text, "{row},{name},{},seed{seed}", rng.u32(..1000)).unwrap();
    }
    text.truncate(len);
    text
}

/// Bytes that do not compress.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// What the real lzop makes of `content` on a pipe.
#[track_caller]
pub fn lzop(content: &[u8], options: &[&str]) -> Vec<u8> {
    let output = super::with_input(super::limited("lzop").args(options), content);
    assert!(
        output.status.success(),
        "lzop: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// A member header with the given flags: 1 for Adler-32 checksums, 0 for none as in Hadoop.
pub fn header(flags: u32) -> Vec<u8> {
    let mut fields = b"\x10\x10\x20\x00\x09\x40\x01\x05".to_vec();
    fields.extend(flags.to_be_bytes());
    fields.extend([0; 13]);
    let checksum = simd_adler32::adler32(&fields.as_slice()).to_be_bytes();
    [&b"\x89LZO\x00\r\n\x1a\n"[..], &fields, &checksum].concat()
}

pub fn frame(block: &[u8], with_checksum: bool) -> Vec<u8> {
    let compressed = minilzo_rs::LZO::init().unwrap().compress(block).unwrap();
    let payload = if compressed.len() < block.len() {
        &compressed
    } else {
        block
    };
    let mut fields = vec![block.len() as u32, payload.len() as u32];
    fields.extend(with_checksum.then(|| simd_adler32::adler32(&block)));
    let mut frame: Vec<u8> = fields.into_iter().flat_map(u32::to_be_bytes).collect();
    frame.extend(payload);
    frame
}

/// A file of one member, and the offset of each of its blocks.
pub struct Assembled {
    pub bytes: Vec<u8>,
    pub offsets: Vec<usize>,
}

impl Assembled {
    pub fn new<'a>(blocks: impl IntoIterator<Item = &'a [u8]>, with_checksums: bool) -> Self {
        let mut bytes = header(with_checksums.into());
        let mut offsets = Vec::new();
        for block in blocks {
            offsets.push(bytes.len());
            bytes.extend(frame(block, with_checksums));
        }
        bytes.extend([0; 4]);
        Self { bytes, offsets }
    }

    /// What `LzoIndexer` would write.
    pub fn index(&self) -> Vec<u8> {
        self.offsets
            .iter()
            .flat_map(|&offset| (offset as u64).to_be_bytes())
            .collect()
    }
}

/// The most that Hadoop puts in one chunk by default.
pub const CHUNK: usize = 245_693;

/// Hadoop's `LzoCodec` container, with each group cut into chunks of `chunk_len`.
pub fn deflate<'a>(groups: impl IntoIterator<Item = &'a [u8]>, chunk_len: usize) -> Assembled {
    let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
    let mut compressor = minilzo_rs::LZO::init().unwrap();
    for group in groups {
        let mut start = bytes.len();
        bytes.extend((group.len() as u32).to_be_bytes());
        for chunk in group.chunks(chunk_len) {
            let stream = compressor.compress(chunk).unwrap();
            bytes.extend((stream.len() as u32).to_be_bytes());
            bytes.extend(stream);
            offsets.push(std::mem::replace(&mut start, bytes.len()));
        }
    }
    Assembled { bytes, offsets }
}

/// What Hadoop keeps in `.NAME.crc`.
pub fn crc(file: &[u8]) -> Vec<u8> {
    let sums = file.chunks(512).map(crc32fast::hash);
    let fields = [u32::from_be_bytes(*b"crc\0"), 512].into_iter().chain(sums);
    fields.flat_map(u32::to_be_bytes).collect()
}

/// A tar of five files of text.
pub fn tar() -> Vec<u8> {
    let files = Sources::new();
    for seed in 0..5 {
        files.write(&seed.to_string(), &text(seed, BLOCK));
    }
    succeed(limited("tar").arg("-cC").arg(files.root()).arg("."))
}

/// Checks that the real `tar` gets one file out of a [`tar`] at this path.
pub fn assert_tar_extracts(path: &Path) {
    let extracted = succeed(limited("tar").arg("-xOf").arg(path).arg("./3"));
    assert_same(&extracted, &text(3, BLOCK), "the file");
}
