//! A file that was named, or standard input.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use lzofs_storage::Status;
use lzofs_storage::local::StoppableInput;

use super::options::{Destination, Options};
use super::output_name::OutputName;
use crate::failure::Failure;
use crate::streams::widen_pipe;

pub struct Input<'a> {
    pub source: StoppableInput,
    /// `None` for standard input.
    pub path: Option<&'a Path>,
    pub status: Status,
}

impl<'a> Input<'a> {
    /// `None` for a path that leads to no regular file.
    pub fn open(path: &'a Path, options: &Options) -> Result<Option<Self>, Failure> {
        let failed = Failure::about::<io::Error>(path);
        let is_stdin = path == "-";
        if is_stdin && options.force == 0 && io::stdin().is_terminal() {
            return Err(Failure::Failed(
                "standard input is a terminal; -f reads it".into(),
            ));
        }
        if !is_stdin && !path.metadata().map_err(&failed)?.is_file() {
            return Ok(None);
        }
        let source = StoppableInput::open(path).map_err(&failed)?;
        let status = Status::of(&source.file).map_err(&failed)?;
        if !status.is_file() {
            widen_pipe(&source.file);
        }
        let path = (!is_stdin).then_some(path);
        Ok(Some(Self {
            source,
            path,
            status,
        }))
    }

    /// For messages.
    pub fn name(&self) -> &'a Path {
        self.path.unwrap_or(Path::new("<stdin>"))
    }

    pub fn file_name(&self) -> Option<&'a OsStr> {
        self.path?.file_name()
    }

    /// A pipe has no attributes to hand on.
    pub fn as_file(&self) -> Option<&Status> {
        self.status.is_file().then_some(&self.status)
    }

    /// Where an output of this name goes, unless all go to one.
    pub fn place_for(&self, name: PathBuf, options: &Options) -> OutputName {
        let folder = match &options.destination {
            Destination::Folder(folder) => folder,
            _ => self.name().parent().unwrap_or(Path::new("")),
        };
        OutputName::Own {
            folder: folder.to_owned(),
            name,
        }
    }
}
