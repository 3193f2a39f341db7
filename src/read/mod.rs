//! Decoded ranges of content. The mount, the commands and the library all read through here.

mod cache;
mod census;
mod content;
mod engine;
mod memory;
mod pace;
mod pieces;
mod prefetch;
mod source;
pub mod stream;
#[cfg(test)]
mod tests;
pub mod whole;

pub use cache::Decoded;
pub use content::Content;
pub use engine::Engine;
pub use pace::Pace;
pub use pieces::Pieces;
pub use source::Source;

use std::io;

use crate::container::lzop::{Damage, Outcome};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("the file was rewritten while it was open")]
    Changed,
    #[error(transparent)]
    Io(std::sync::Arc<io::Error>),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error.into())
    }
}

impl From<ReadError> for io::Error {
    fn from(error: ReadError) -> Self {
        let kind = match &error {
            ReadError::Damaged(damage) if damage.outcome == Outcome::Truncated => {
                io::ErrorKind::UnexpectedEof
            }
            ReadError::Damaged(_) => io::ErrorKind::InvalidData,
            ReadError::Changed => io::ErrorKind::StaleNetworkFileHandle,
            ReadError::Io(error) => error.kind(),
        };
        Self::new(kind, error)
    }
}
