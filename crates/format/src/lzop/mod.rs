//! The lzop container: members, each of a header, blocks and an end marker.

mod header;
mod landmarks;
mod pack;
pub(crate) mod trailer;
pub(super) mod walk;

pub use header::{Header, MAGIC, flag};
pub use landmarks::{LANDMARK_REACH, ends_a_member, holds_a_full_block};
pub use pack::{Checked, END_MARKER, Label, Packer, Packing};
pub use trailer::judge_again;
