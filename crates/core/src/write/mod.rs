//! Making LZO files.

mod member;

pub use member::{WriteFault, write_member};
