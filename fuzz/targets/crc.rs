//! The reader of Hadoop's `.crc` files. The input is read as one for itself, and then as a file
//! whose true `.crc` must pass, and must catch a flipped bit.

#![no_main]

use lzofs_core::crc;
use lzofs_format::{Container, Ending};
use lzofs_samples::memory;

/// The first piece that does not fit, unless the `.crc` is ignored.
fn check(crc: &[u8], file: &[u8], container: Container) -> Option<Option<std::ops::Range<u64>>> {
    let object = memory::object(file);
    let sums = crc::judge(Ok(memory::object(crc)), &*object, container)
        .unwrap()
        .1?;
    let middle = file.len() as u64 / 2;
    sums.ending(&*object, middle, Ending::Clean).unwrap();
    let range = sums.coverage.widen(middle..file.len() as u64);
    sums.first_mismatch(range.start, &file[range.start as usize..])
        .unwrap();
    Some(sums.first_mismatch(0, file).unwrap())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check(data, data, Container::Lzop);
    check(data, &data[..data.len() / 3], Container::Hadoop);

    let Some((&first, file)) = data.split_first() else {
        return;
    };
    let piece = usize::from(first) + 1;
    let fields = [u32::from_be_bytes(*b"crc\0"), piece as u32].into_iter();
    let fields = fields.chain(file.chunks(piece).map(crc32fast::hash));
    let crc: Vec<u8> = fields.flat_map(u32::to_be_bytes).collect();
    assert_eq!(check(&crc, file, Container::Hadoop), Some(None));
    if let Some(at) = (crc32fast::hash(data) as usize).checked_rem(file.len()) {
        let mut flipped = file.to_vec();
        flipped[at] ^= 1;
        let mismatch = check(&crc, &flipped, Container::Hadoop).flatten();
        assert!(mismatch.is_some_and(|piece| piece.contains(&(at as u64))));
    }
});
