//! Sample files for unit tests.

use std::sync::Arc;
use std::time::Duration;

use crate::archive::{Library, Opened, Reading, Settings};
use crate::container::lzop::{END_MARKER, MAGIC};
use crate::error::Result;
use crate::index::{self, Scheduler, Table};
use crate::lzo1x::{Compressor, Effort};
use crate::read::IndexedFile;
use crate::storage::Profile;
use crate::storage::memory::{self, MemoryStorage};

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
    let mut file = [&MAGIC[..], &fields, &sum].concat();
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
    let (mut file, mut compressor) = (Vec::new(), Compressor::new(Effort::Fast));
    for group in groups {
        file.extend(be(group.len()));
        for chunk in group.chunks(chunk_len) {
            let stream = compressor.compress(chunk);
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

pub fn scan(bytes: &[u8], earlier: Option<&Table>) -> Table {
    index::scan(
        &*memory::object(bytes),
        earlier,
        Scheduler::default().awaited_turn(),
    )
    .unwrap()
}

/// For what must happen at all, however slow the machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn library() -> Arc<Library> {
    Library::new(Settings::for_threads(2))
}

/// The file `a`, alone in a storage.
pub fn stored(profile: Profile, bytes: &[u8]) -> Arc<MemoryStorage> {
    let storage = MemoryStorage::new(profile);
    storage.write("a", bytes);
    storage
}

pub fn open_in(library: &Library, storage: &Arc<MemoryStorage>) -> Opened {
    library.open(&storage.root(), "a".as_ref()).unwrap()
}

pub fn open(bytes: &[u8]) -> Arc<IndexedFile> {
    let library = library();
    library
        .indexed(&open_in(&library, &stored(Profile::DISK, bytes)))
        .unwrap()
}

/// The good bytes, and how they ended.
pub fn read_all(reading: &mut Reading) -> (Vec<u8>, Result<()>) {
    let mut bytes = Vec::new();
    loop {
        match reading.next_slice() {
            Ok(Some(slice)) => bytes.extend_from_slice(&slice),
            end => return (bytes, end.map(drop)),
        }
    }
}
