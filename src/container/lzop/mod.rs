//! The lzop container: member headers, block frames, checksums and filters.

mod block;
mod damage;
mod header;
mod pack;
mod sniff;
mod trailer;
mod walk;

pub use block::{Format, Frame, MAX_FRAME_HEADER, Unpack, length_is_wrong, unpack_batch};
pub use damage::{Damage, Ending, Outcome};
pub use header::Header;
pub use pack::{END_MARKER, Packer, member_header};
pub use walk::{Input, Step, Walker};

/// The block size that lzop writes, and the largest that it reads.
pub const STANDARD_BLOCK: usize = 256 << 10;

/// The format's limit on one decompressed block.
pub const MAX_BLOCK: usize = 64 << 20;

fn be_u32(bytes: &[u8], at: usize) -> Option<u32> {
    let field = bytes.get(at..)?.first_chunk()?;
    Some(u32::from_be_bytes(*field))
}
