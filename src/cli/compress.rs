use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_command::Threads;
use lzofs_command::streams::raw_stdout;
use lzofs_core::client::{Client, Settings, Source};
use lzofs_core::part::{Access, stored_bytes};
use lzofs_core::write::{Output, WriteFault, write_member};
use lzofs_core::{crc, hadoop_index};
use lzofs_format::error::{self, Error};
use lzofs_format::lzop::{Label, Packing};
use lzofs_storage::local::{Attributes, Lasting, NewFile, StoppableInput, is_same_file, leads_to};
use lzofs_storage::{FileType, Folder, Location, Scheme, Status, Upload};

use super::failure::Failure;
use super::location::LocationParser;
use super::options::StorageOptions;
use super::report;
use super::signals::{self, Heeding};

/// Compress on all cores, into files that lzop and hadoop-lzo read
#[derive(clap::Args)]
#[command(after_help = "The inputs are kept.

Examples:
  lzofs compress --index *.csv
  pg_dump sales | lzofs compress -o s3://backups/sales.sql.lzo")]
pub struct Args {
    /// Files or URLs; - is standard input
    #[arg(value_name = "FILE", default_value = "-", value_parser = LocationParser)]
    files: Vec<Location>,

    /// A file or URL; - is standard output [default: FILE.lzo, or standard output for a pipe]
    #[arg(short, long, value_name = "FILE", value_parser = LocationParser)]
    output: Option<Location>,

    /// Also write the output's .lzo.index
    #[arg(long)]
    index: bool,

    /// Replace an output that exists
    #[arg(short, long)]
    force: bool,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    storage: StorageOptions,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let client = Client::new(Settings {
        remote: args.storage.remote(),
        connect: crate::CONNECT,
        ..Settings::default()
    });
    if let [file] = &args.files[..] {
        return compress(args, &client, file);
    }
    if args.output.is_some() || args.files.iter().any(Location::is_dash) {
        return Err(Failure::usage(
            "-o and standard input take one input, since Hadoop reads only a file's first member",
        ));
    }
    let mut outcome = Ok(());
    for file in &args.files {
        if let Err(failure) = compress(args, &client, file) {
            failure.report();
            outcome = Err(Failure::Reported);
        }
    }
    outcome
}

fn default_output(input: &Location) -> Result<Location, Failure> {
    match input {
        _ if input.is_dash() => Ok(input.clone()),
        Location::Path(path) => Ok(Location::Path(path.with_added_extension("lzo"))),
        Location::Url(url) if url.scheme == Scheme::Web => Err(Failure::usage(
            "a web server cannot be written to; name an output with -o",
        )),
        Location::Url(url) => Location::parse(format!("{}.lzo", url.with_secrets()).as_ref())
            .map_err(Failure::about(&input.name())),
    }
}

fn compress(args: &Args, client: &Arc<Client>, source: &Location) -> Result<(), Failure> {
    let output = args
        .output
        .clone()
        .map_or_else(|| default_output(source), Ok)?;
    let (path, shown_output) = (output.as_path(), output.name());
    let stdout = Status::of(io::stdout()).map_err(Failure::of_output)?;
    let is_stdout = output.is_dash() || path.is_some_and(|path| leads_to(path, &stdout));
    let device = path
        .and_then(|path| path.metadata().ok())
        .filter(|meta| !meta.is_file());
    if args.index && (is_stdout || device.is_some()) {
        return Err(Failure::usage(
            "--index needs a regular output file; name one with -o",
        ));
    }
    if is_stdout && io::stdout().is_terminal() && !args.force {
        return Err(Failure::usage(
            "compressed data would go to the terminal; use -o FILE",
        ));
    }
    let input = Input::open(source, client).map_err(Failure::about(&source.name()))?;
    let stream = match device {
        _ if is_stdout && stdout.is_file() && is_same_file(&input.status, &stdout) => {
            return Err(Failure::about(&input.shown)("is also the output"));
        }
        _ if is_stdout => raw_stdout()?,
        Some(disk) if disk.file_type().is_block_device() && !args.force => {
            return Err(Failure::about(&shown_output)(
                "is a disk; --force overwrites it",
            ));
        }
        // A device or a FIFO is written to, never replaced.
        Some(_) => {
            let stream = File::options().write(true).open(&shown_output);
            stream.map_err(Failure::about(&shown_output))?
        }
        None if path.is_some() => return write_file(args, client, &input, &output),
        None => {
            let upload = || write_file(args, client, &input, &output);
            return signals::put_off_during(|| input.stop(), upload);
        }
    };
    input
        .compress_to(&stream, &args.threads, Failure::of_output)
        .map(drop)
}

fn write_file(
    args: &Args,
    client: &Arc<Client>,
    input: &Input,
    output: &Location,
) -> Result<(), Failure> {
    let shown = output.name();
    let shown_index = PathBuf::from(hadoop_index::index_name(shown.as_os_str()));
    let failed = Failure::about::<Error>(&shown);
    let io_failed = Failure::about::<io::Error>(&shown);
    let (folder, name) = output.parent(&client.remotes()).map_err(&failed)?;
    let is_taken = |name: &OsStr, shown: &Path| match folder
        .stat(name)
        .map_err(Failure::about(shown))?
    {
        Some(old) if input.is(&*folder, name, &old) => {
            Err(Failure::about(shown)("is also the input"))
        }
        Some(_) if !args.force => Err(Failure::about(shown)("already exists; --force replaces it")),
        old => Ok(old.is_some()),
    };
    let replaces = is_taken(&name, &shown)?;
    let had_index = is_taken(&hadoop_index::index_name(&name), &shown_index)?;
    let crc_name = crc::name_for(&name);
    if args.force {
        is_taken(&crc_name, &shown.with_file_name(&crc_name))?;
    }
    let upload: Box<dyn Upload> = match output.as_path() {
        Some(path) => {
            let mut new = NewFile::at(path, Attributes::default()).map_err(&io_failed)?;
            new.attributes = input.attributes_for(&new.file);
            // A power cut must not take both the old file and the new.
            if replaces {
                new.lasting = Lasting::BytesAndName;
            }
            Box::new(new)
        }
        None => Box::new(Heeding(folder.put(&name, None).map_err(&failed)?)),
    };
    let mut output = Output {
        folder,
        name,
        upload,
        may_replace: args.force,
    };
    let index = input.compress_to(&mut output, &args.threads, &io_failed)?;
    output
        .finish((args.index || had_index).then_some(index))
        .map_err(failed)
}

enum Origin {
    Local(StoppableInput),
    Remote(Arc<Client>, Source),
}

struct Input {
    source: Origin,
    shown: PathBuf,
    /// Only of a regular file that was named.
    name: Option<OsString>,
    status: Status,
}

impl Input {
    fn open(location: &Location, client: &Arc<Client>) -> error::Result<Self> {
        let (status, name, source) = match location.as_path() {
            Some(path) => {
                let input = StoppableInput::open(path)?;
                let name = path
                    .file_name()
                    .filter(|_| path != "-")
                    .map(OsStr::to_owned);
                (Status::of(&input.file)?, name, Origin::Local(input))
            }
            None => {
                let source = client.open_at(location)?;
                (
                    source.known.status,
                    Some(source.name().to_owned()),
                    Origin::Remote(Arc::clone(client), source),
                )
            }
        };
        if status.file_type() == FileType::Directory {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Ok(Self {
            source,
            shown: location.name(),
            name: name.filter(|_| status.is_file()),
            status,
        })
    }

    /// Whether it is the entry of this name and status.
    fn is(&self, folder: &dyn Folder, name: &OsStr, status: &Status) -> bool {
        match &self.source {
            Origin::Local(_) => is_same_file(&self.status, status),
            Origin::Remote(_, own) => own.path == folder.address().join(name),
        }
    }

    /// The owner and mode of a remote file are made up, and not to be handed on.
    fn local_file(&self) -> Option<&Status> {
        (self.name.is_some() && matches!(self.source, Origin::Local(_))).then_some(&self.status)
    }

    fn bytes(&self) -> error::Result<Box<dyn Read + Send + '_>> {
        Ok(match &self.source {
            Origin::Local(input) => Box::new(input),
            Origin::Remote(client, source) => {
                let through = Access::Through(0..u64::MAX);
                Box::new(Heeding(stored_bytes(
                    client,
                    source,
                    0..u64::MAX,
                    &through,
                )?))
            }
        })
    }

    /// Ends a read that waits for a pipe.
    fn stop(&self) {
        if let Origin::Local(input) = &self.source {
            input.stop();
        }
    }

    /// Returns the index of what it wrote.
    fn compress_to(
        &self,
        mut output: impl Write + Send,
        threads: &Threads,
        output_failed: impl Fn(io::Error) -> Failure,
    ) -> Result<Vec<u8>, Failure> {
        let label = self.name.as_ref().map_or(Label::PIPE, |name| Label {
            name: name.as_bytes(),
            mode: self.local_file().map_or(0, |file| file.mode),
            mtime: self.status.version.mtime.0.max(0) as u64,
            flags: 0,
        });
        let bar = report::progress(self.name.as_ref().map(|_| self.status.size()));
        let (mut index, mut offset) = (Vec::new(), 0);
        let written = write_member(
            Packing::default(),
            label,
            self.bytes().map_err(Failure::about(&self.shown))?,
            || self.stop(),
            || threads.count(),
            |bytes, content_len| {
                if content_len > 0 {
                    index.extend(hadoop_index::encode_offsets([offset].into_iter()));
                }
                offset += bytes.len() as u64;
                bar.inc(content_len as u64);
                output.write_all(bytes)
            },
        );
        match written {
            Ok(()) => Ok(index),
            Err(WriteFault::Input(error)) => Err(Failure::about(&self.shown)(error)),
            Err(WriteFault::Output(error)) => Err(output_failed(error)),
        }
    }

    fn attributes_for(&self, output: &File) -> Attributes {
        let Some(input) = self.local_file() else {
            return Attributes::default();
        };
        // The group's bits are meant for that group alone.
        let mode = match std::os::unix::fs::fchown(output, None, Some(input.gid)) {
            Ok(()) => input.mode,
            Err(_) => input.mode & 0o707 | (input.mode & 0o7) << 3,
        };
        Attributes {
            mode: Some(mode),
            ..Attributes::like(input)
        }
    }
}
