//! The public library: thin types over the read path that the mount uses.

mod index;
mod reader;
mod writer;

pub use index::Index;
pub use reader::{Reader, Split};
pub use writer::Writer;
