//! The block table: scanning for it, searching without it, Hadoop's encoding of it, and the store
//! that keeps it.

mod codec;
mod file_input;
pub mod hadoop;
mod scan;
mod schedule;
mod scout;
mod scouting;
mod search;
mod store;
mod table;
#[cfg(test)]
mod tests;

#[cfg(feature = "internals")]
pub use self::codec::{decode_table, encode_table};
pub use scan::{first_header, scan, scan_pipe};
pub use schedule::{Scheduler, Turn};
pub use search::Search;
pub use store::Store;
pub use table::{Block, Table};

/// 2 TiB of content in standard blocks, and 192 MiB of table.
const MAX_BLOCKS: usize = 1 << 23;
const MAX_MEMBERS: usize = 1 << 20;
