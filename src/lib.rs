//! Reads and writes `.lzo` files as lzop and hadoop-lzo do, in parallel and with seeking.
//!
//! | This crate | In place of |
//! |---|---|
//! | [`Reader`] | `LzopInputStream`, `LzoInputStream` |
//! | [`Writer`] | `LzopOutputStream`, `LzoOutputStream` |
//! | [`Index`] | `LzoIndex` |
//! | [`Archive::splits`], [`Reader::splits`] | `LzoTextInputFormat` |
//!
//! Every failure is a [`std::io::Error`]. Its kind is `UnexpectedEof` for a truncated file,
//! `InvalidData` for a corrupt one or one that is not lzop, and `StaleNetworkFileHandle` for one
//! that was rewritten while it was open.

#![warn(missing_docs)]

mod api;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use api::{Archive, ArchiveOptions, Index, Reader, Split, SplitOptions, SplitReader, Writer};

/// Runs the example of the manual as a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;

/// The storage clients that this build has.
const CONNECT: Option<lzofs_storage::Connect> = {
    #[cfg(any(feature = "hdfs", feature = "remote"))]
    let connect = Some(lzofs_remote::connect as _);
    #[cfg(not(any(feature = "hdfs", feature = "remote")))]
    let connect = None;
    connect
};
