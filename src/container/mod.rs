//! Blocks in a file. Each container has its own walk, and all of them find the same thing: frames,
//! each of which decodes alone.

mod block;
pub mod crc;
mod ending;
mod hadoop;
pub mod lzop;
mod pipe;
mod sniff;
#[cfg(test)]
mod tests;
mod walk;

pub use block::{
    Container, Format, Frame, MAX_FRAME_HEADER, Unpack, length_is_wrong, unpack_batch,
};
pub use ending::Ending;
pub use pipe::Pipe;
pub use walk::{Input, Step, Walker};

/// The block size that lzop writes, and the largest that it reads.
pub const STANDARD_BLOCK: usize = 256 << 10;

/// The limit on one decompressed block.
pub const MAX_BLOCK: usize = 64 << 20;

/// The last bytes of every LZO1X stream.
pub const END_OF_STREAM: &[u8] = b"\x11\x00\x00";

fn be_u32(bytes: &[u8], at: usize) -> Option<u32> {
    let field = bytes.get(at..)?.first_chunk()?;
    Some(u32::from_be_bytes(*field))
}
