//! `lzofs lzop`: lzop's command line, files and exit codes, on our reader and writer.

mod arguments;
mod compress;
mod expand;
mod input;
mod list;
mod log;
mod members;
mod names;
mod options;
mod output;
mod output_name;
mod overwrite;
mod sparse;

pub use arguments::command;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use self::input::Input;
use self::log::Log;
use self::options::{Mode, Options};
use self::output::Outputs;
use self::output_name::OutputName;
use crate::failure::Failure;

/// Runs a whole command line, if it is one that is meant for lzop.
pub fn intercept(command_line: &[OsString]) -> Option<ExitCode> {
    let (program, rest) = command_line.split_first()?;
    if let Some("lzop" | "lzofs-lzop") = Path::new(program).file_name()?.to_str() {
        return Some(run(rest));
    }
    match rest.first()?.to_str()? {
        "lzop" => Some(run(&rest[1..])),
        "decompress" | "-d" => {
            let hint =
                "to decompress, use `lzofs lzop -d FILE`, `lzofs cat FILE` or `tar -I lzofs-lzop`";
            Some(Failure::usage(hint).report())
        }
        _ => None,
    }
}

/// `arguments` lack the program's name.
pub fn run(arguments: &[OsString]) -> ExitCode {
    let variable = std::env::var_os("LZOP").unwrap_or_default();
    let outcome = arguments::parse(&variable, arguments).and_then(|matches| {
        if matches.get_flag("license") {
            let license = concat!("lzofs is under the licence ", env!("CARGO_PKG_LICENSE"));
            return crate::streams::print(license).map(|()| ExitCode::SUCCESS);
        }
        Ok(Run::new(&Options::new(&matches)?).all_files())
    });
    // lzop keeps 2 for warnings.
    outcome.unwrap_or_else(|failure| match failure.report() {
        ExitCode::SUCCESS => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}

struct Run<'a> {
    options: &'a Options,
    log: Log<'a>,
    outputs: Outputs<'a>,
    /// How many were read so far.
    members: usize,
    listed: members::Sizes,
}

impl<'a> Run<'a> {
    fn new(options: &'a Options) -> Self {
        Self {
            options,
            log: Log::new(options),
            outputs: Outputs::new(options),
            members: 0,
            listed: members::Sizes::default(),
        }
    }

    fn all_files(mut self) -> ExitCode {
        let mut files = 0;
        for path in &self.options.files {
            match self.one_file(path) {
                Ok(was_read) => files += usize::from(was_read),
                Err(failure) => {
                    self.log.fail(failure);
                    self.outputs.abandon_member();
                }
            }
            if self.outputs.is_lost {
                break;
            }
        }
        self.outputs.finish(&mut self.log);
        match self.options.mode {
            Mode::List(style) => self
                .print_totals(style)
                .unwrap_or_else(|failure| self.log.fail(failure)),
            Mode::Test if self.members > 1 && self.log.errors == 0 => self.note_tested(files),
            _ => {}
        }
        self.log.exit_code()
    }

    /// Returns whether `path` leads to something that can be read.
    fn one_file(&mut self, path: &Path) -> Result<bool, Failure> {
        let Some(input) = Input::open(path, self.options)? else {
            self.log.warn(path, "not a regular file -- skipped");
            return Ok(false);
        };
        match self.options.mode {
            Mode::Compress => self.compress(&input)?,
            Mode::Decompress | Mode::Test => self.expand(&input)?,
            Mode::List(style) => self.list(&input, style)?,
        }
        Ok(true)
    }

    fn announce(&self, work: &str, input: &Input<'_>, place: &OutputName) {
        let (from, to) = (label(input.name()), label(&place.path(self.options)));
        self.log.note(2, format_args!("{work} {from} into {to}"));
    }

    fn note_tested(&self, files: usize) {
        let subject = if files == 1 { "file was" } else { "files were" };
        let members = match self.members {
            members if members == files => String::new(),
            members => format!(" [containing {members} files]"),
        };
        self.log.note(
            2,
            format_args!("{files} {subject} successfully tested{members}"),
        );
    }
}

/// A name for the lines that are worded as lzop's are.
fn label(path: &Path) -> String {
    String::from_utf8_lossy(&names::printable(path)).into_owned()
}
