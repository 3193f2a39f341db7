//! Where members go. A file gets its name or its new bytes only when they are whole, and an input
//! is deleted only after that.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use lzofs_core::write::Output;
use lzofs_format::error::{Error, if_present};
use lzofs_storage::local::{self, Attributes, Lasting, Links, NewFile, is_same_file, leads_to};
use lzofs_storage::{FileType, Status, Upload, Version, shown};
use rustix::fs::{self, OFlags};
use rustix::io::Errno;

use super::input::Input;
use super::log::Log;
use super::options::{Destination, Mode, Options};
use super::output_name::OutputName;
use super::overwrite::{self, Overwrite};
use super::sparse;
use crate::failure::Failure;
use crate::streams::raw_stdout;

const EXISTS: &str = "already exists; not overwritten without -f";
const IS_INPUT: &str = "is also an input";

enum Target {
    /// Standard output, a device or a FIFO.
    Stream(File),
    New(Box<NewFile>, Place),
}

/// Where a new file's bytes end up.
struct Place {
    /// Past any link that was followed.
    path: PathBuf,
    /// The file that is there, if it is to be written into.
    existing: Option<File>,
}

struct OpenOutput {
    target: Target,
    path: PathBuf,
    len: u64,
}

pub struct Outputs<'a> {
    options: &'a Options,
    current: Option<OpenOutput>,
    is_in_member: bool,
    /// The file of `-o` was given up, so there is nowhere left to write.
    pub is_lost: bool,
    /// Inputs to delete once the current output is finished.
    spent: Vec<(PathBuf, Version)>,
}

impl<'a> Outputs<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            current: None,
            is_in_member: false,
            is_lost: false,
            spent: Vec::new(),
        }
    }

    /// `attributes` are for an output that holds this input alone.
    pub fn begin_member(
        &mut self,
        input: &Input<'_>,
        place: &OutputName,
        attributes: Attributes,
    ) -> Result<(), Failure> {
        if let Some(OpenOutput {
            target: Target::New(new, _),
            ..
        }) = &mut self.current
            && self.options.files.len() == 1
        {
            new.attributes = of_joint_file(input);
        }
        if self.current.is_none() {
            let path = place.path(self.options);
            let target = match (place, &self.options.destination) {
                (OutputName::Own { folder, name }, _) => {
                    self.create(input, folder, name, attributes)
                }
                (OutputName::Joint, Destination::File(path)) => {
                    self.open_named(input, path, attributes)
                }
                (OutputName::Joint, _) => self.checked_stream(input, raw_stdout()?),
            };
            let target = target.map_err(Failure::about(&path))?;
            self.current = Some(OpenOutput {
                target,
                path,
                len: 0,
            });
        }
        self.is_in_member = true;
        Ok(())
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(output) = &mut self.current else {
            return Ok(());
        };
        match &mut output.target {
            Target::Stream(stream) => stream.write_all(bytes)?,
            Target::New(new, _) if self.options.mode == Mode::Decompress => {
                sparse::write_at(&new.file, bytes, output.len)?;
            }
            Target::New(new, _) => new.write_all(bytes)?,
        }
        output.len += bytes.len() as u64;
        Ok(())
    }

    /// What an error of [`write`](Self::write) means to the user.
    pub fn failure(&self, error: io::Error) -> Failure {
        match &self.current {
            Some(output) if error.kind() != io::ErrorKind::BrokenPipe => {
                Failure::about(&output.path)(error)
            }
            _ => Failure::of_output(error),
        }
    }

    pub fn end_member(&mut self) -> Result<(), Failure> {
        self.is_in_member = false;
        match self.options.joins_outputs() {
            true => Ok(()),
            false => self.finish_current(),
        }
    }

    /// After a failure: drops a file that holds only part of a member.
    pub fn abandon_member(&mut self) {
        let is_file = |output: &mut OpenOutput| matches!(output.target, Target::New(..));
        if std::mem::take(&mut self.is_in_member) && self.current.take_if(is_file).is_some() {
            self.is_lost = self.options.joins_outputs();
            self.spent.clear();
        }
    }

    /// Says that all of `input` has been written.
    pub fn release(&mut self, input: &Input<'_>, log: &mut Log<'_>) {
        if let Some(path) = input.path.filter(|_| self.options.deletes_inputs) {
            self.spent.push((path.to_owned(), input.status.version));
        }
        if !self.options.joins_outputs() {
            self.finish(log);
        }
    }

    pub fn finish(&mut self, log: &mut Log<'_>) {
        let spent = std::mem::take(&mut self.spent);
        if let Err(failure) = self.finish_current() {
            return log.fail(failure);
        }
        for (path, then) in spent {
            // Deleting another link to the file moves its ctime.
            let is_as_read = |now: Version| now == then || then.differs_in_ctime_alone(now);
            let deleted =
                fs::stat(&path).and_then(|now| match is_as_read(Status::from(now).version) {
                    true => fs::unlink(&path).map(|()| true),
                    false => Ok(false),
                });
            match deleted {
                Ok(true) | Err(Errno::NOENT) => {}
                Ok(false) => log.warn(&path, "not deleted, since it changed after it was opened"),
                Err(errno) => log.warn(&path, format_args!("not deleted: {errno}")),
            }
        }
    }

    fn finish_current(&mut self) -> Result<(), Failure> {
        let Some(OpenOutput { target, path, len }) = self.current.take() else {
            return Ok(());
        };
        let finished = match target {
            Target::New(new, place) => self.finish_file(new, place, len),
            Target::Stream(stream) if self.options.deletes_inputs => match fs::fsync(stream) {
                // A pipe has no disk behind it.
                Err(Errno::INVAL) => Ok(()),
                synced => synced.map_err(Error::from),
            },
            Target::Stream(_) => Ok(()),
        };
        finished.map_err(Failure::about(&path))
    }

    fn finish_file(&self, mut new: Box<NewFile>, place: Place, len: u64) -> Result<(), Error> {
        new.file.set_len(len)?;
        if self.options.deletes_inputs {
            new.lasting = Lasting::BytesAndName;
        }
        let may_replace = self.options.force > 0;
        let upload: Box<dyn Upload> = match place.existing {
            Some(existing) => Box::new(Overwrite {
                staged: new,
                existing,
            }),
            None => new,
        };
        if self.options.mode != Mode::Compress {
            return upload.finish(may_replace);
        }
        let (folder, name) = local::parent(&place.path, Links::ToFiles)?;
        Output {
            folder,
            name,
            upload,
            may_replace,
        }
        .finish(None)
    }

    fn is_an_input(&self, input: &Input<'_>, file: &Status) -> bool {
        let mut named = self.options.files.iter().filter(|path| *path != "-");
        is_same_file(&input.status, file) || named.any(|path| leads_to(path, file))
    }

    fn checked_stream(&self, input: &Input<'_>, stream: File) -> io::Result<Target> {
        let status = Status::of(&stream)?;
        if status.is_file() && self.is_an_input(input, &status) {
            return Err(io::Error::other(IS_INPUT));
        }
        if self.options.force == 0 && stream.is_terminal() {
            return Err(io::Error::other(
                "data is not written to a terminal without -f",
            ));
        }
        Ok(Target::Stream(stream))
    }

    /// The file of `-o`. The user named it, so a link is followed and a device is written to.
    fn open_named(
        &self,
        input: &Input<'_>,
        path: &Path,
        mut attributes: Attributes,
    ) -> io::Result<Target> {
        if input.path.is_none() || self.options.files.len() > 1 {
            attributes = of_joint_file(input);
        }
        match path.symlink_metadata() {
            Ok(_) if self.options.force == 0 => return Err(io::Error::other(EXISTS)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let is_stdout = |file| Status::of(io::stdout()).is_ok_and(|out| is_same_file(&out, file));
        let place = match &fs::stat(path).map(Status::from) {
            Ok(file) if file.is_file() && self.is_an_input(input, file) => {
                return Err(io::Error::other(IS_INPUT));
            }
            Ok(file) if !file.is_file() || is_stdout(file) => {
                return File::create(path).map(Target::Stream);
            }
            Ok(_) => Place {
                existing: Some(overwrite::open(fs::CWD, path, OFlags::empty())?),
                // `/dev/fd/N` may lead to a file that has no name.
                path: if_present(path.canonicalize().map_err(Error::from))?.unwrap_or(path.into()),
            },
            Err(_) => Place {
                path: path.into(),
                existing: None,
            },
        };
        let beside = NewFile::at(&place.path, attributes);
        place.into_target(beside, attributes)
    }

    /// A file whose name was derived or stored. No link below `folder` is followed.
    fn create(
        &self,
        input: &Input<'_>,
        folder: &Path,
        name: &Path,
        attributes: Attributes,
    ) -> io::Result<Target> {
        let path = folder.join(name);
        let (parent, name) = (name.parent(), name.file_name().unwrap_or_default());
        let folder = descend(folder, parent.unwrap_or(Path::new("")))?;
        let refuse = |refusal| Err(io::Error::other(refusal));
        let existing = match Status::at(&folder, name.as_ref()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) => None,
            Ok(_) if self.options.force == 0 => return refuse(EXISTS),
            Ok(old) if is_same_file(&old, &input.status) => return refuse(IS_INPUT),
            Ok(old) if old.is_file() => {
                Some(overwrite::open(&folder, name.as_ref(), OFlags::NOFOLLOW)?)
            }
            Ok(old) if old.file_type() == FileType::Symlink => None,
            Ok(_) => return refuse("exists, and is not a regular file"),
        };
        let beside = NewFile::within(folder.into(), name, attributes);
        Place { path, existing }.into_target(beside, attributes)
    }
}

impl Place {
    /// `beside` is a new file in this place's folder.
    fn into_target(
        self,
        beside: io::Result<NewFile>,
        attributes: Attributes,
    ) -> io::Result<Target> {
        let new = match beside {
            Err(_) if self.existing.is_some() => overwrite::stage_elsewhere(attributes),
            beside => beside,
        };
        Ok(Target::New(new?.into(), self))
    }
}

/// No one time or owner is right for a file that joins several members.
fn of_joint_file(first_input: &Input<'_>) -> Attributes {
    Attributes {
        mode: first_input.as_file().map(|file| file.mode),
        ..Attributes::default()
    }
}

/// Opens `below` in `top`, making the folders that are missing.
fn descend(top: &Path, below: &Path) -> io::Result<OwnedFd> {
    let (flags, no_mode) = (
        OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
        fs::Mode::empty(),
    );
    let mut folder = fs::open(Path::new(".").join(top), flags, no_mode)?;
    for name in below {
        match fs::mkdirat(&folder, name, fs::Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(errno) => return Err(errno.into()),
        }
        folder = match fs::openat(&folder, name, flags | OFlags::NOFOLLOW, no_mode) {
            Err(Errno::NOTDIR | Errno::LOOP) => {
                let cause = format!(
                    "{} is not a folder, and links are not followed",
                    shown(name)
                );
                return Err(io::Error::other(cause));
            }
            opened => opened?,
        };
    }
    Ok(folder)
}
