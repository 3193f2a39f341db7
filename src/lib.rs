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

#![cfg_attr(not(feature = "internals"), warn(missing_docs))]
// Without the mount, what only it calls is unused. The default build still reports dead code.
#![cfg_attr(not(feature = "mount"), allow(dead_code, unused_imports))]

mod api;
mod archive;
#[cfg(feature = "cli")]
mod cli;
mod container;
mod error;
mod index;
mod lzo1x;
#[cfg(feature = "mount")]
mod mount;
mod read;
mod split;
mod storage;
mod sys;
#[cfg(test)]
mod testing;
mod tree;
mod vfs;

pub use api::{Archive, ArchiveOptions, Index, Reader, Split, SplitOptions, SplitReader, Writer};

/// The `lzofs` binary's entry point. Not part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    cli::run(std::env::args_os().collect())
}

/// For the Python package, the benchmark and the fuzz targets. Not part of the library's interface.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub mod lzo1x {
        pub use crate::lzo1x::*;
    }
    pub mod archive {
        pub use crate::archive::{Library, Opened, PartId, PartReader, Reading, Settings};
    }
    pub mod error {
        pub use crate::error::*;
    }
    pub mod read {
        pub use crate::read::*;
    }
    pub mod split {
        pub use crate::split::*;
    }
    pub mod storage {
        pub use crate::storage::local::Links;
        pub use crate::storage::{
            Change, FileType, Folder, Found, Location, Object, Remotes, Status, Upload,
        };
    }
    pub mod sys {
        pub use crate::sys::*;
    }
    pub mod tree {
        pub use crate::tree::*;
    }
    #[cfg(feature = "cli")]
    pub mod cli {
        pub use crate::cli::{keywords::Keywords, run, warnings::forward_warnings};
    }

    pub use crate::container::crc;
    pub use crate::container::{Container, Ending, Unpack, unpack_batch};
    pub use crate::error::Error;
    pub use crate::index::{Scheduler, Table, decode_table, encode_table, hadoop, scan};
    pub use crate::read::stream::{Event, Frames, decompress};
    pub use crate::split::{SplitSize, compressed_ranges};
    pub use crate::storage::memory;
}
