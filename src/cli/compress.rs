use std::fs::{File, FileTimes, Permissions};
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::cat::raw_stdout;
use super::failure::Failure;
use super::options::Threads;
use super::report;
use crate::container::STANDARD_BLOCK;
use crate::container::lzop::{END_MARKER, Packer, member_header};
use crate::index::{self, Scheduler, hadoop};
use crate::storage::Status;
use crate::storage::local::{AtomicFile, StoppableInput};
use crate::sys::ordered_pipeline;

/// Compress on all cores, into a file that lzop and hadoop-lzo read
#[derive(clap::Args)]
#[command(after_help = "The input is kept.

Examples:
  lzofs compress --index big.csv
  pg_dump sales | lzofs compress -o sales.sql.lzo")]
pub struct Args {
    /// What to compress [default: standard input]
    file: Option<PathBuf>,

    /// Where to write; - is standard output [default: FILE.lzo, or standard output for a pipe]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also write the output's .lzo.index
    #[arg(long)]
    index: bool,

    /// Replace an output that exists
    #[arg(short, long)]
    force: bool,

    #[command(flatten)]
    threads: Threads,
}

struct Input<'a> {
    source: StoppableInput,
    /// For messages.
    path: &'a Path,
    /// Only of a regular file that was named.
    metadata: Option<std::fs::Metadata>,
    threads: usize,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let input_path = args.file.as_deref().unwrap_or(Path::new("-"));
    let output_path = match &args.output {
        Some(path) => path.clone(),
        None if input_path == "-" => input_path.to_owned(),
        None => input_path.with_added_extension("lzo"),
    };
    let is_stdout = output_path == *"-" || leads_to(&output_path, io::stdout());
    let device = output_path.metadata().ok().filter(|meta| !meta.is_file());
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
    let input =
        Input::open(input_path, args.threads.count()).map_err(Failure::about(input_path))?;
    if is_stdout {
        let output = raw_stdout()?;
        if input.metadata.is_some() && leads_to(input_path, &output) {
            return Err(Failure::about(input_path)("is also the output"));
        }
        return input.compress_to(&output, Failure::of_output);
    }
    match device {
        Some(disk) if disk.file_type().is_block_device() && !args.force => {
            Err(Failure::about(&output_path)(
                "is a disk; --force overwrites it",
            ))
        }
        // A device or a FIFO is written to, never replaced.
        Some(_) => {
            let output = File::options().write(true).open(&output_path);
            input.compress_to(
                &output.map_err(Failure::about(&output_path))?,
                Failure::of_output,
            )
        }
        None => write_file(args, &input, &output_path),
    }
}

fn leads_to(path: &Path, open_file: impl AsFd) -> bool {
    let identity = path.metadata().map(|meta| (meta.dev(), meta.ino()));
    identity.is_ok_and(|id| Status::of(open_file).is_ok_and(|open| open.version.identity == id))
}

fn write_file(args: &Args, input: &Input<'_>, path: &Path) -> Result<(), Failure> {
    let failed = Failure::about::<io::Error>(path);
    let index_path = PathBuf::from(hadoop::index_name(path.as_os_str()));
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    for target in [path, &index_path] {
        if leads_to(target, &input.source.file) {
            return Err(Failure::about(target)("is also the input"));
        }
        if exists(target) && !args.force {
            return Err(Failure::about(target)(
                "already exists; --force replaces it",
            ));
        }
    }

    let (dir, name) = crate::storage::local::open_parent(path).map_err(&failed)?;
    let output = AtomicFile::create(&dir).map_err(&failed)?;
    input.compress_to(&output.file, &failed)?;
    input.copy_attributes_to(&output.file);
    // The index of the old file would make Hadoop misread the new one.
    let had_index = args.force && exists(&index_path);
    if had_index {
        std::fs::remove_file(&index_path).map_err(Failure::about(&index_path))?;
    }
    match args.force && exists(path) {
        // A power cut must not take both the old file and the new.
        true => output.file.sync_all().and_then(|()| output.replace(name)),
        false => output.add(name),
    }
    .map_err(&failed)?;

    if args.index || had_index {
        crate::storage::local::parent(path, crate::storage::local::Links::ToFiles)
            .and_then(|(folder, name)| {
                let file = folder.open(&name)?;
                let table = index::scan(&*file, None, Scheduler::default().awaited_turn())?;
                hadoop::write(&*folder, &name, file.status(), &hadoop::encode(&table))
            })
            .map_err(Failure::about(&index_path))?;
    }
    Ok(())
}

struct Slot {
    packer: Packer,
    data: Vec<u8>,
    frame: Vec<u8>,
}

impl<'a> Input<'a> {
    fn open(path: &'a Path, threads: usize) -> io::Result<Self> {
        let source = StoppableInput::open(path)?;
        let metadata = source.file.metadata()?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Ok(Self {
            source,
            path,
            metadata: (path != "-" && metadata.is_file()).then_some(metadata),
            threads,
        })
    }

    fn header(&self) -> Vec<u8> {
        match (&self.metadata, self.path.file_name()) {
            (Some(meta), Some(name)) => {
                member_header(name.as_bytes(), meta.mode(), meta.mtime().max(0) as u64)
            }
            _ => member_header(b"", 0o100_644, 0),
        }
    }

    fn compress_to(
        &self,
        mut output: &File,
        output_failed: impl Fn(io::Error) -> Failure + Sync,
    ) -> Result<(), Failure> {
        let input_failed = Failure::about::<io::Error>(self.path);
        let bar = report::progress(self.metadata.as_ref().map(std::fs::Metadata::len));
        output.write_all(&self.header()).map_err(&output_failed)?;
        ordered_pipeline(
            self.threads,
            || {
                Ok(Slot {
                    packer: Packer::new().map_err(&input_failed)?,
                    data: Vec::with_capacity(STANDARD_BLOCK),
                    frame: Vec::new(),
                })
            },
            |slot| {
                slot.data.clear();
                let mut block = (&self.source).take(STANDARD_BLOCK as u64);
                Ok(block.read_to_end(&mut slot.data).map_err(&input_failed)? > 0)
            },
            |slot| {
                slot.packer
                    .pack(&slot.data, &mut slot.frame)
                    .map_err(&input_failed)
            },
            |slot| {
                bar.inc(slot.data.len() as u64);
                output.write_all(&slot.frame).map_err(&output_failed)
            },
            || self.source.stop(),
        )?;
        output.write_all(&END_MARKER).map_err(&output_failed)
    }

    /// As lzop does. Some network filesystems keep none of them, which is no failure.
    fn copy_attributes_to(&self, output: &File) {
        let mode = match &self.metadata {
            Some(meta) => {
                let _ = meta
                    .modified()
                    .and_then(|at| output.set_times(FileTimes::new().set_modified(at)));
                // The group's bits are meant for that group alone.
                match std::os::unix::fs::fchown(output, None, Some(meta.gid())) {
                    Ok(()) => meta.mode() & 0o777,
                    Err(_) => meta.mode() & 0o707 | (meta.mode() & 0o7) << 3,
                }
            }
            None => 0o666 & !crate::storage::local::umask(),
        };
        let _ = output.set_permissions(Permissions::from_mode(mode));
    }
}
