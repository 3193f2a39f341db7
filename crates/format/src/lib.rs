//! What is in an LZO file: lzop's container and Hadoop's, `.crc` and `.lzo.index` files, the search
//! for a block and the cuts between splits.
//!
//! Nothing here opens a file or starts a thread. The caller supplies the bytes through [`Input`], so
//! a JVM can use the same code over its own streams. Each container has its own walk, and all walks
//! find the same thing: frames, each of which decodes alone.

mod aligned;
mod block;
mod block_map;
pub mod crc;
pub mod cuts;
mod ending;
pub mod error;
mod hadoop;
pub mod hadoop_index;
mod input;
pub mod lzop;
pub mod parquet;
mod pipe;
mod plain;
pub mod salvage;
mod search;
pub mod sniff;
mod split_walker;
mod step;
mod stored_map;
#[cfg(test)]
mod tests;
pub mod thrift;
mod walker;

pub use aligned::AlignedBytes;
pub use block::{
    Container, Format, Frame, MAX_BLOCK, MAX_FRAME_HEADER, STANDARD_BLOCK, Unpack, length_is_wrong,
    unpack_batch,
};
pub use block_map::{Block, BlockMap, MAX_BLOCKS};
pub use ending::{Ending, Tail};
pub use input::Input;
pub use pipe::Pipe;
pub use search::{Search, Surroundings, check_landing};
pub use split_walker::SplitWalker;
pub use step::Step;
pub use stored_map::{decode_map, encode_map};
pub use walker::Walker;

use block::be_u32;
