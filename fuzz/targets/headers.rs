//! Takes the fuzzer past header checksums, which it would hardly ever guess, to a block map.

use lzofs_codec::Codec;
use lzofs_core::scan::Scheduler;
use lzofs_format::{BlockMap, Walker};
use lzofs_samples::memory;

const MAGIC: &[u8] = b"\x89LZO\x00\r\n\x1a\n";
const FILTER: u32 = 0x800;
const HEADER_CRC32: u32 = 0x1000;

/// `data` with the right checksum in each header, unless the header's mode ends in 0xff.
pub fn with_right_checksums(data: &[u8]) -> Vec<u8> {
    let mut file = data.to_vec();
    for start in memchr::memmem::find_iter(data, MAGIC) {
        mend(&mut file[start + MAGIC.len()..]);
    }
    file
}

fn mend(fields: &mut [u8]) -> Option<()> {
    let is_long = u16::from_be_bytes(*fields.first_chunk()?) >= 0x0940;
    let (flags_at, times_len) = if is_long { (8, 8) } else { (5, 4) };
    let flags = u32::from_be_bytes(*fields.get(flags_at..)?.first_chunk()?);
    let times_at = flags_at + if flags & FILTER == 0 { 8 } else { 12 };
    let name_at = times_at + times_len + 1;
    let name_len = usize::from(*fields.get(name_at - 1)?);
    let (covered, rest) = fields.split_at_mut_checked(name_at + name_len)?;
    let checksum = match flags & HEADER_CRC32 {
        0 => simd_adler32::adler32(&&*covered),
        _ => crc32fast::hash(covered),
    };
    if covered[times_at - 1] != 0xff {
        *rest.first_chunk_mut()? = checksum.to_be_bytes();
    }
    Some(())
}

pub fn scan(codec: Codec, file: &[u8], earlier: Option<&BlockMap>) -> BlockMap {
    let scheduler = Scheduler::default();
    lzofs_core::scan::scan_from(
        &Walker::AtStart(codec),
        &*memory::object(file),
        earlier,
        scheduler.awaited_turn(),
    )
    .unwrap()
}
