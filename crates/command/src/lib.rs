//! lzop's command line, and what it has in common with the other commands.
//!
//! This is a crate apart so that `lzofs-lzop` links no storage client. Loading those takes longer
//! than lzop takes for a whole small file.

pub mod failure;
pub mod lzop;
pub mod streams;
mod threads;

pub use threads::Threads;
