//! Everything that the mount, the commands and the libraries have in common. A front end parses its
//! arguments, asks this crate, and converts the answer.

pub mod client;
pub mod crc;
pub mod hadoop_index;
pub mod read;
pub mod scan;
pub mod split;
#[cfg(test)]
mod testing;
pub mod tree;
pub mod write;
