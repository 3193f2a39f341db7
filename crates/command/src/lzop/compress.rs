//! Compressing one input into one member.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use lzofs_core::write::{WriteFault, write_member};
use lzofs_format::lzop::{Label, flag};
use lzofs_storage::MAX_NAME;
use lzofs_storage::local::Attributes;

use super::input::Input;
use super::options::{Destination, Stored};
use super::output_name::OutputName;
use super::{Run, names};
use crate::failure::Failure;

impl Run<'_> {
    pub(super) fn compress(&mut self, input: &Input<'_>) -> Result<(), Failure> {
        let Some(place) = self.place_for_compressed(input) else {
            self.log.warn(
                input.name(),
                "already has a suffix of compressed files -- unchanged",
            );
            return Ok(());
        };
        let name: PathBuf = match (input.path, self.options.stored) {
            (Some(path), Stored::Path) => names::cleaned(path),
            _ => input.file_name().unwrap_or_default().into(),
        };
        if name.as_os_str().len() > MAX_NAME {
            return Err(Failure::about(input.name())(
                "-P stores a path of at most 255 bytes",
            ));
        }
        let label = self.label(input, name.as_os_str().as_bytes());
        let mut attributes = input.as_file().map(Attributes::like).unwrap_or_default();
        if let Some((atime, mtime)) = &mut attributes.atime_and_mtime {
            (atime.1, mtime.1) = (0, 0);
        }
        self.outputs.begin_member(input, &place, attributes)?;
        self.announce("compressing", input, &place);
        let written = write_member(
            self.options.packing,
            label,
            &input.source,
            || input.source.stop(),
            || self.options.threads.count(),
            |bytes, _| self.outputs.write(bytes),
        );
        written.map_err(|fault| match fault {
            WriteFault::Input(error) => Failure::about(input.name())(error),
            WriteFault::Output(error) => self.outputs.failure(error),
        })?;
        self.outputs.end_member()?;
        self.outputs.release(input, &mut self.log);
        Ok(())
    }

    /// `None` for an input whose name says that it is compressed.
    fn place_for_compressed(&self, input: &Input<'_>) -> Option<OutputName> {
        let Some(name) = input.file_name().filter(|_| !self.options.joins_outputs()) else {
            return Some(OutputName::Joint);
        };
        let suffix = self.options.suffix.as_deref();
        if self.options.force < 2 && names::without_suffix(name, suffix).is_some() {
            return None;
        }
        let name = names::joined(name, suffix.unwrap_or(".lzo".as_ref()));
        Some(input.place_for(name.into(), self.options))
    }

    fn label<'a>(&self, input: &Input<'_>, name: &'a [u8]) -> Label<'a> {
        let options = self.options;
        let flags = [
            (flag::STDIN, input.path.is_none()),
            (
                flag::STDOUT,
                matches!(options.destination, Destination::Stdout),
            ),
            (
                flag::MULTIPART,
                options.joins_outputs() && options.files.len() > 1,
            ),
            (flag::PATH, name.contains(&b'/')),
        ];
        let now = || {
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs()
        };
        Label {
            name,
            mode: input.as_file().map_or(0, |file| file.mode),
            mtime: input
                .as_file()
                .map_or_else(now, |file| file.version.mtime.0.max(0) as u64),
            flags: flags.iter().filter(|flag| flag.1).map(|flag| flag.0).sum(),
        }
    }
}
