//! The lzop container: members, each of a header, blocks and an end marker.

mod header;
mod pack;
mod trailer;
pub(super) mod walk;

pub use header::{Header, MAGIC};
pub use pack::{END_MARKER, Packer, member_header};
