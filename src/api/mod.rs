//! The public library: thin types over the read path that the mount uses.

mod archive;
mod index;
mod options;
mod reader;
mod writer;

pub use archive::{Archive, Split, SplitReader};
pub use index::Index;
pub use options::{ArchiveOptions, SplitOptions};
pub use reader::Reader;
pub use writer::Writer;
