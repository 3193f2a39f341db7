//! Making LZO files.

mod member;
mod output;
mod writer;

pub use member::{WriteFault, write_member};
pub use output::Output;
pub use writer::MemberWriter;
