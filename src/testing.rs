//! Sample files for unit tests.

use std::io::Write;
use std::sync::Arc;

use crate::container::lzop::{END_MARKER, Packer, member_header};
use crate::read::Source;

/// One member with these blocks.
pub fn member<'a>(blocks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let (mut packer, mut frame) = (Packer::new().unwrap(), Vec::new());
    let mut file = member_header(b"sample", 0o644, 0);
    for block in blocks {
        packer.pack(block, &mut frame).unwrap();
        file.extend(&frame);
    }
    file.extend(END_MARKER);
    file
}

pub fn random_bytes(rng: &mut fastrand::Rng, alphabet: &[u8], len: usize) -> Vec<u8> {
    (0..len)
        .map(|_| alphabet[rng.usize(..alphabet.len())])
        .collect()
}

/// With the file, which must outlive it.
pub fn open(bytes: &[u8]) -> (Arc<Source>, tempfile::NamedTempFile) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    (Source::open(file.path(), false).unwrap(), file)
}
