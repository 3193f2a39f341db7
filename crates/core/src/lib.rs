//! Everything that the mount, the commands and the libraries have in common. A front end parses its
//! arguments, asks this crate, and converts the answer.

pub mod client;
pub mod content;
pub mod crc;
pub mod encoding;
pub mod hadoop_index;
pub mod open_file;
pub mod options;
pub mod part;
pub mod path_tree;
pub mod read;
pub mod recent;
pub mod salvage;
pub mod scan;
pub mod selection;
pub mod sizes_ahead;
pub mod split;
#[cfg(test)]
mod testing;
pub mod tree;
pub mod write;

/// Logs warnings about a file, for a caller that has no other way to hear them.
fn warn_about(path: &std::path::Path, warnings: &[String]) {
    for warning in warnings {
        tracing::warn!("{}: {warning}", lzofs_storage::shown(path));
    }
}
