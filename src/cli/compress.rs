use std::fs::{File, FileTimes, Permissions};
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::cat::raw_stdout;
use super::failure::Failure;
use super::options::Threads;
use super::report;
use crate::index::hadoop;
use crate::lzop::{END_MARKER, Packer, STANDARD_BLOCK, member_header};
use crate::read::Source;
use crate::sys::{self, AtomicFile, ordered_pipeline};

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
    file: File,
    /// For messages.
    path: &'a Path,
    /// Only of a regular file that was named.
    metadata: Option<std::fs::Metadata>,
    threads: usize,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let input_path = args.file.as_deref().filter(|path| *path != "-");
    let beside_input = input_path.map(|path| path.with_added_extension("lzo"));
    let output_path = args
        .output
        .clone()
        .or(beside_input)
        .filter(|path| path != "-");
    if output_path.is_none() && args.index {
        return Err(Failure::usage(
            "--index needs an output file; name one with -o",
        ));
    }
    if output_path.is_none() && io::stdout().is_terminal() && !args.force {
        return Err(Failure::usage(
            "compressed data would go to the terminal; use -o FILE",
        ));
    }
    let path = input_path.unwrap_or(Path::new("-"));
    let input = Input::open(input_path, args.threads.count()).map_err(Failure::about(path))?;
    match output_path {
        None => input.compress_to(&raw_stdout()?, Failure::of_output),
        // A device or a FIFO is written to, never replaced.
        Some(path) if path.metadata().is_ok_and(|meta| !meta.is_file()) => {
            let output = File::options()
                .write(true)
                .open(&path)
                .map_err(Failure::about(&path))?;
            input.compress_to(&output, Failure::of_output)
        }
        Some(path) => write_file(args, &input, &path),
    }
}

fn write_file(args: &Args, input: &Input<'_>, path: &Path) -> Result<(), Failure> {
    let failed = Failure::about::<io::Error>(path);
    let index_path = PathBuf::from(hadoop::index_name(path.as_os_str()));
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    if let Some(taken) = [path, &index_path]
        .into_iter()
        .find(|path| !args.force && exists(path))
    {
        return Err(Failure::about(taken)("already exists; --force replaces it"));
    }
    let identity = |meta: std::fs::Metadata| (meta.dev(), meta.ino());
    if path.metadata().map(identity).ok()
        == Some(input.file.metadata().map(identity).map_err(&failed)?)
    {
        return Err(Failure::about(path)("is also the input"));
    }

    let (dir, name) = sys::open_parent(path).map_err(&failed)?;
    let output = AtomicFile::create(&dir).map_err(&failed)?;
    input.compress_to(&output.file, &failed)?;
    input.copy_attributes_to(&output.file);
    match args.force {
        true => output.replace(name),
        false => output.add(name),
    }
    .map_err(&failed)?;

    // The index of a file that was replaced would make Hadoop misread the new one.
    if args.index || exists(&index_path) {
        let content = &Source::open(path, false).map_err(&failed)?.content;
        hadoop::write(&dir, name, &content.status, &hadoop::encode(&content.table))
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
    fn open(path: Option<&'a Path>, threads: usize) -> io::Result<Self> {
        let file = match path {
            Some(path) => File::open(path)?,
            None => io::stdin().as_fd().try_clone_to_owned()?.into(),
        };
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Ok(Self {
            file,
            path: path.unwrap_or(Path::new("-")),
            metadata: (path.is_some() && metadata.is_file()).then_some(metadata),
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
                let mut block = (&self.file).take(STANDARD_BLOCK as u64);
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
            None => 0o666 & !umask(),
        };
        let _ = output.set_permissions(Permissions::from_mode(mode));
    }
}

/// The only way to read the mask is to set it.
fn umask() -> u32 {
    let mask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    rustix::process::umask(mask);
    mask.bits()
}
