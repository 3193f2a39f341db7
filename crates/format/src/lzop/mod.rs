//! The lzop container: members, each of a header, blocks and an end marker.

mod header;
mod pack;
pub(crate) mod trailer;
pub(super) mod walk;

pub use header::{Header, MAGIC, flag};
pub use pack::{Checked, END_MARKER, Label, Packer, Packing};
