//! The filesystem that `lzofs mount` serves. [`vfs`] holds its inodes and handles and knows nothing
//! of FUSE; [`mount`] connects that to the kernel and runs the daemon.
//!
//! The daemon never forks with threads running, so this crate can use the locks of `parking_lot`.

pub mod mount;
pub mod vfs;
