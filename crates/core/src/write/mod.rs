//! Making LZO files.

mod member;
mod output;

pub use member::{WriteFault, write_member};
pub use output::Output;
