//! Blocks in a file: the containers that hold LZO1X streams.

pub mod lzop;
