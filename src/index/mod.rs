//! The block table: scanning for it, Hadoop's encoding of it, and the store that keeps it.

mod codec;
mod file_input;
pub mod hadoop;
mod scan;
mod scouts;
mod store;
mod table;
#[cfg(test)]
mod tests;

#[cfg(feature = "internals")]
pub use self::{
    codec::{decode_table, encode_table},
    scan::scan,
};
pub use scan::{first_header, scan_file};
pub use store::Store;
pub use table::{Block, Table, fingerprint};

/// 2 TiB of content in standard blocks, and 192 MiB of table.
const MAX_BLOCKS: usize = 1 << 23;
const MAX_MEMBERS: usize = 1 << 20;
