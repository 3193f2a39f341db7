//! Where the text comes from.

use std::path::PathBuf;

use lzofs_format::error::Result;

use crate::{Error, Problem};

/// A file of a table, or one part of it that starts with the file's header.
pub trait Input: Send + Sync {
    /// For messages.
    fn path(&self) -> PathBuf;

    /// The number of the part, if that is not the file's first.
    fn later_part(&self) -> Option<u64> {
        None
    }

    /// The names and values of its `k=v` folders.
    fn partition(&self) -> &[(String, Option<String>)];

    /// Makes the first request. It is called ahead of time, on another thread.
    fn open(&self) -> Result<Box<dyn Content>>;
}

/// Decompressed bytes, from the first to the last.
pub trait Content: Send {
    /// Adds some to `into`, up to a few hundred KiB. Returns false at the end.
    fn read(&mut self, into: &mut Vec<u8>) -> Result<bool>;
}

impl dyn Input + '_ {
    pub(crate) fn failed(&self, cause: lzofs_format::error::Error) -> Error {
        let path = self.path();
        Error::Read { path, cause }
    }

    /// `line` counts from 1.
    pub(crate) fn refused(&self, line: Option<u64>, problem: Problem) -> Error {
        let place = match (line, self.later_part()) {
            (None, _) => String::new(),
            (Some(line), None) => format!(", line {line}"),
            (Some(line), Some(part)) => format!(", line {line} of part {part}"),
        };
        Error::Text {
            path: self.path(),
            place,
            problem,
        }
    }
}
