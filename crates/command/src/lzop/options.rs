//! What a command line asks for, once lzop's rules of precedence and conflict are applied.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::{ArgMatches, FromArgMatches};
use lzofs_format::lzop::{Checked, Packing};
use lzofs_storage::shown;

use super::arguments::{LEVELS, last_position};
use crate::Threads;
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Compress,
    Decompress,
    Test,
    List(Style),
}

/// Of a listing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Dated,
    WithSource,
    Ls {
        marks_programs: bool,
        hides_group: bool,
        quotes: bool,
    },
    Info,
}

impl Style {
    pub fn at_verbosity(verbosity: u8) -> Self {
        match verbosity {
            0 | 1 => Self::Plain,
            2 => Self::Dated,
            _ => Self::WithSource,
        }
    }

    pub fn like_ls(flags: &OsStr) -> Result<Self, Failure> {
        let flags = flags.as_bytes();
        if flags.iter().any(|flag| !b"FGQ".contains(flag)) {
            return Err(Failure::usage("the flags of --ls are F, G and Q"));
        }
        Ok(Self::Ls {
            marks_programs: flags.contains(&b'F'),
            hides_group: flags.contains(&b'G'),
            quotes: flags.contains(&b'Q'),
        })
    }
}

pub enum Destination {
    BesideInput,
    /// The empty path is the current folder.
    Folder(PathBuf),
    File(PathBuf),
    Stdout,
}

/// How much of a file's name goes into a header, or comes out of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stored {
    Unused,
    Name,
    Path,
}

pub struct Options {
    pub mode: Mode,
    /// Never empty. `-` stands alone.
    pub files: Vec<PathBuf>,
    pub destination: Destination,
    pub stored: Stored,
    /// With its dot.
    pub suffix: Option<OsString>,
    pub packing: Packing,
    pub force: u8,
    pub deletes_inputs: bool,
    pub restores_mode: bool,
    pub restores_time: bool,
    /// 0 is quiet, and 1 the default.
    pub verbosity: u8,
    pub shows_warnings: bool,
    pub ignores_warnings: bool,
    pub threads: Threads,
}

impl Options {
    pub fn new(matches: &ArgMatches) -> Result<Self, Failure> {
        let has = |id| matches.get_flag(id);
        if has("sysinfo") {
            return Err(Failure::usage("-I (--sysinfo) is not supported"));
        }
        let verbosity = match has("quiet") {
            true => 0,
            false => matches.get_count("verbose").saturating_add(1),
        };
        let mode = mode(matches, verbosity)?;
        let files = files(matches)?;
        let options = Self {
            mode,
            destination: destination(matches, mode, files[0] == *"-")?,
            files,
            stored: stored(matches),
            suffix: last_value(matches, "suffix").map(suffix).transpose()?,
            packing: packing(matches),
            force: matches.get_count("force"),
            deletes_inputs: has("unlink") && !has("keep") && mode.writes(),
            restores_mode: !has("no-mode"),
            restores_time: !has("no-time"),
            verbosity,
            shows_warnings: verbosity > 0 && !has("no-warn") && !has("ignore-warn"),
            ignores_warnings: has("ignore-warn"),
            threads: Threads::from_arg_matches(matches)?,
        };
        if options.deletes_inputs && has("stdout") && options.force == 0 {
            return Err(Failure::usage("-c with -U needs -f"));
        }
        let Packing {
            checked, filter, ..
        } = options.packing;
        if mode == Mode::Compress && checked == Checked::ContentAndPayload && filter != 0 {
            return Err(Failure::usage(
                "-CC with --filter is not supported: lzop cannot always read the result",
            ));
        }
        Ok(options)
    }

    /// Whether all inputs and members go to one output.
    pub fn joins_outputs(&self) -> bool {
        matches!(self.destination, Destination::File(_) | Destination::Stdout)
    }
}

impl Mode {
    pub fn writes(self) -> bool {
        matches!(self, Self::Compress | Self::Decompress)
    }
}

fn values<'a>(matches: &'a ArgMatches, id: &str) -> impl Iterator<Item = &'a OsString> + use<'a> {
    matches.get_many(id).into_iter().flatten()
}

fn last_value<'a>(matches: &'a ArgMatches, id: &str) -> Option<&'a OsString> {
    values(matches, id).last()
}

fn mode(matches: &ArgMatches, verbosity: u8) -> Result<Mode, Failure> {
    let has = |id| matches.get_flag(id);
    Ok(match last_value(matches, "ls") {
        _ if has("info") => Mode::List(Style::Info),
        Some(flags) => Mode::List(Style::like_ls(flags)?),
        None if has("list") => Mode::List(Style::at_verbosity(verbosity)),
        None if has("test") => Mode::Test,
        None if has("decompress") || has("extract") => Mode::Decompress,
        None => Mode::Compress,
    })
}

fn files(matches: &ArgMatches) -> Result<Vec<PathBuf>, Failure> {
    let files: Vec<PathBuf> = values(matches, "files").map(PathBuf::from).collect();
    let may_wait = || !io::stdin().is_terminal() || matches.get_count("force") > 0;
    match files.iter().filter(|file| *file == "-").count() {
        0 if !files.is_empty() => Ok(files),
        0 if matches.get_flag("no-stdin") || !may_wait() => {
            Err(Failure::usage("nothing to do: name a file, or see --help"))
        }
        dashes if dashes == files.len() => Ok(vec!["-".into()]),
        _ => Err(Failure::usage("- cannot be given together with files")),
    }
}

fn destination(matches: &ArgMatches, mode: Mode, is_stdin: bool) -> Result<Destination, Failure> {
    let files = values(matches, "output").map(|file| Destination::File(file.into()));
    let folders = values(matches, "path").map(|folder| Destination::Folder(folder.into()));
    let mut given: Vec<Destination> = files.chain(folders).collect();
    if matches.get_flag("extract") && !matches.contains_id("path") {
        given.push(Destination::Folder(PathBuf::new()));
    }
    given.extend(matches.get_flag("stdout").then_some(Destination::Stdout));
    match given.pop() {
        _ if !given.is_empty() => Err(Failure::usage(
            "only one of -c, -o and -p can be given, and -x includes -p",
        )),
        Some(Destination::File(file)) if file == *"" => Err(Failure::usage("-o needs a name")),
        Some(Destination::Folder(_)) if is_stdin && mode == Mode::Compress => Err(Failure::usage(
            "-p needs a file to compress; use -o with standard input",
        )),
        Some(Destination::Folder(folder)) if folder != *"" && !folder.is_dir() => {
            Err(Failure::about(&folder)("is not a folder"))
        }
        Some(destination) => Ok(destination),
        None if is_stdin => Ok(Destination::Stdout),
        None => Ok(Destination::BesideInput),
    }
}

fn stored(matches: &ArgMatches) -> Stored {
    let counts = |id| last_position(matches, id) > last_position(matches, "no-name");
    match counts("name") {
        _ if counts("with-path") || counts("extract") => Stored::Path,
        true => Stored::Name,
        false => Stored::Unused,
    }
}

fn suffix(given: &OsString) -> Result<OsString, Failure> {
    let bytes = given.as_bytes();
    let letters = bytes.strip_prefix(b".").unwrap_or(bytes);
    if matches!(letters, [] | [b'-', ..])
        || letters.iter().any(|byte| b"./\\+*?= \t".contains(byte))
    {
        return Err(Failure::usage(format!("invalid suffix {}", shown(given))));
    }
    Ok([".".as_ref(), OsStr::from_bytes(letters)]
        .into_iter()
        .collect())
}

fn packing(matches: &ArgMatches) -> Packing {
    let levels = LEVELS.iter().zip(1..);
    let given = levels.filter_map(|(id, level)| Some((last_position(matches, id)?, level)));
    let level = given.max().map_or(Packing::default().level, |last| last.1);
    Packing {
        level,
        checked: match matches.get_count("checksum") {
            2.. => Checked::ContentAndPayload,
            _ if matches.get_flag("no-checksum") && level < 7 => Checked::Nothing,
            _ => Checked::Content,
        },
        uses_crc32: matches.get_flag("crc32"),
        filter: matches.get_one("filter").copied().unwrap_or(0),
    }
}
