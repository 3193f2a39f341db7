//! One file's content, for the mount, the commands and the libraries alike. A front end parses its
//! arguments, asks this crate, and converts the answer.

pub mod client;
pub mod compression;
pub mod crc;
pub mod hadoop_index;
pub mod names;
pub mod options;
pub mod part;
pub mod read;
pub mod recent;
pub mod salvage;
pub mod scan;
pub mod split;
#[cfg(test)]
mod testing;
pub mod write;

/// Logs warnings about a file, for a caller that has no other way to hear them.
pub fn warn_about(path: &std::path::Path, warnings: &[String]) {
    for warning in warnings {
        tracing::warn!("{}: {warning}", lzofs_storage::shown(path));
    }
}
