//! What can go wrong, and the words for it.

use std::fmt::{self, Display, Write};
use std::path::PathBuf;

use lzofs_storage::shown;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The options, the DDL or the schema are at fault.
    #[error("{0}")]
    Options(String),
    /// A file's bytes could not be had.
    #[error("{}: {cause}", shown(path))]
    Read {
        path: PathBuf,
        cause: lzofs_format::error::Error,
    },
    /// A file's text is not what the options say.
    #[error("{}{place}: {problem}", shown(path))]
    Text {
        path: PathBuf,
        /// Such as `, line 7`, or nothing for the whole file.
        place: String,
        problem: Problem,
    },
}

impl Error {
    pub(crate) fn is_interruption(&self) -> bool {
        matches!(
            self,
            Self::Read {
                cause: lzofs_format::error::Error::Interrupted,
                ..
            }
        )
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub column: Option<String>,
    /// May quote the user's text.
    pub what: String,
    /// Names options by their Python keywords, and holds nothing of the user's.
    pub remedy: &'static str,
}

impl Problem {
    pub(crate) fn new(what: impl Into<String>, remedy: &'static str) -> Self {
        Self {
            column: None,
            what: what.into(),
            remedy,
        }
    }

    pub(crate) fn in_column(self, name: &str) -> Self {
        Self {
            column: Some(name.to_owned()),
            ..self
        }
    }

    pub(crate) fn at(self, offset: usize) -> Box<Fault> {
        Box::new(Fault {
            offset,
            problem: self,
        })
    }
}

impl Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.column {
            write!(out, "in column {}, ", quoted(name))?;
        }
        write!(out, "{}. {}", self.what, self.remedy)
    }
}

/// A problem at an offset in a chunk.
#[derive(Debug)]
pub(crate) struct Fault {
    pub offset: usize,
    pub problem: Problem,
}

pub(crate) type Faulty<T> = std::result::Result<T, Box<Fault>>;

/// The start of a user's text, with no control character that a terminal would obey.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    const MOST_SHOWN: usize = 80;
    let text = text.as_ref();
    let mut shown = String::from('\'');
    for piece in text[..text.len().min(MOST_SHOWN)].utf8_chunks() {
        for character in piece.valid().chars() {
            match character {
                '"' | '\'' | '\\' => shown.push(character),
                _ => shown.extend(character.escape_debug()),
            }
        }
        let _ = write!(shown, "{}", piece.invalid().escape_ascii());
    }
    shown + if text.len() > MOST_SHOWN { "'..." } else { "'" }
}
