//! lzop's command line and its `LZOP` variable, as clap reads them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, value_parser};

use crate::Threads;
use crate::failure::Failure;

pub const LEVELS: [&str; 9] = ["1", "2", "3", "4", "5", "6", "7", "8", "9"];

const NOT_IN_VARIABLE: [&str; 14] = [
    "decompress",
    "extract",
    "test",
    "list",
    "ls",
    "info",
    "license",
    "sysinfo",
    "stdout",
    "output",
    "path",
    "suffix",
    "force",
    "filter",
];

const LONG_WITH_VALUE: [&str; 5] = ["--output", "--path", "--suffix", "--filter", "--threads"];

fn flag(long: &'static str, short: impl Into<Option<char>>, help: &'static str) -> Arg {
    let named = Arg::new(long).long(long).short(short.into());
    named.action(ArgAction::SetTrue).help(help)
}

fn counted(long: &'static str, short: char, help: &'static str) -> Arg {
    flag(long, short, help).action(ArgAction::Count)
}

fn valued(long: &'static str, short: impl Into<Option<char>>, help: &'static str) -> Arg {
    let arg = flag(long, short, help).action(ArgAction::Append);
    arg.allow_hyphen_values(true)
        .value_parser(value_parser!(OsString))
}

fn level(id: &'static str) -> Arg {
    let arg = Arg::new(id)
        .short(id.chars().next())
        .action(ArgAction::SetTrue);
    match id {
        "1" => arg
            .long("fast")
            .help("Compress fast; -2 to -6 do the same, and are the default"),
        "9" => arg
            .long("best")
            .help("Compress hardest; -7 and -8 take less time"),
        _ => arg.hide(true),
    }
}

fn commands() -> impl Iterator<Item = Arg> {
    LEVELS.into_iter().map(level).chain([
        flag("decompress", 'd', "Decompress").alias("uncompress"),
        flag(
            "extract",
            'x',
            "Decompress under the stored paths, as -dPp does",
        ),
        flag("test", 't', "Decode everything and check it"),
        flag("list", 'l', "List the members"),
        valued(
            "ls",
            None,
            "List as ls -ln does; F marks programs, G drops the group, Q quotes",
        )
        .value_name("FLAGS")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value(""),
        flag("info", None, "List the members with their header fields"),
        flag("license", 'L', "Print the licence"),
        flag("sysinfo", 'I', "").hide(true),
    ])
}

fn options() -> impl IntoIterator<Item = Arg> {
    [
        flag("stdout", 'c', "Write to standard output").alias("to-stdout"),
        valued("output", 'o', "Write everything to FILE").value_name("FILE"),
        valued(
            "path",
            'p',
            "Write into DIR, given as -pDIR; -p alone is the current folder",
        )
        .value_name("DIR"),
        valued("suffix", 'S', "Use this in place of .lzo").value_name("SUFFIX"),
        counted(
            "force",
            'f',
            "Overwrite, and use a terminal; twice, accept any suffix",
        ),
        flag(
            "keep",
            'k',
            "Keep the inputs, which is the default; overrides -U",
        ),
        flag(
            "unlink",
            'U',
            "Delete each input once its output is on disk",
        )
        .alias("delete"),
        flag(
            "no-name",
            'n',
            "Name an output after its input, which is the default",
        ),
        flag("name", 'N', "Restore the stored name"),
        flag("with-path", 'P', "Store or restore the path too").long(None),
        flag("no-mode", None, "Do not restore the stored mode"),
        flag("no-time", None, "Do not restore the stored time"),
        flag(
            "no-checksum",
            'F',
            "Store no checksums; those that are there are always verified",
        ),
        counted(
            "checksum",
            'C',
            "Store checksums; twice, of the compressed bytes too",
        )
        .overrides_with("no-checksum"),
        flag("crc32", None, "Use CRC-32 in place of Adler-32"),
        flag(
            "filter",
            None,
            "Compress the differences of bytes that lie N apart, up to 16",
        )
        .action(ArgAction::Set)
        .value_name("N")
        .value_parser(value_parser!(u8).range(0..=16)),
        flag("quiet", 'q', "Print no warnings, titles or totals").alias("silent"),
        counted("verbose", 'v', "Name each file, and list more").overrides_with("quiet"),
        flag("no-warn", None, "Print no warnings"),
        flag(
            "ignore-warn",
            None,
            "Print no warnings, and never exit with 2",
        ),
        flag("no-stdin", None, "Read standard input only if - is given"),
        flag("no-color", None, "")
            .aliases(["color", "mono"])
            .hide(true),
    ]
}

pub fn command() -> Command {
    let files = Arg::new("files")
        .value_name("FILE")
        .action(ArgAction::Append)
        .value_parser(value_parser!(OsString))
        .help("What to read; none or - is standard input");
    let help = flag("help", 'h', "Print help").short_alias('H');
    Threads::augment_args(Command::new("lzop"))
        .about("Take lzop's command line, and work on all cores")
        .version(concat!(env!("CARGO_PKG_VERSION"), " of lzofs, in place of lzop 1.04"))
        .args_override_self(true)
        .infer_long_args(true)
        .disable_help_flag(true)
        .max_term_width(100)
        .arg(files)
        .args(options())
        .arg(help.action(ArgAction::Help))
        .next_help_heading("Modes")
        .args(commands())
        .after_help(
            "lzofs-lzop does the same and starts sooner, and either may be linked as lzop. The LZOP \
             variable holds default options. lzop.md, in the documents of lzofs, lists how this \
             differs from lzop.

Examples:
  tar -I lzofs-lzop -cf backup.tar.lzo /home
  lzofs lzop -d disk.img.lzo

Exit codes: 0 success, 1 failure, damaged data or usage, 2 a warning.",
        )
}

/// Parses the words of the `LZOP` variable and then `arguments`, which lack the program's name.
pub fn parse(variable: &OsStr, arguments: &[OsString]) -> Result<ArgMatches, Failure> {
    let words = variable.as_bytes().split(u8::is_ascii_whitespace);
    let defaults: Vec<&OsStr> = words
        .filter(|word| !matches!(*word, b"" | b"--"))
        .map(OsStr::from_bytes)
        .collect();
    if let Some(word) = defaults.iter().find(|word| !may_be_default(word)) {
        let word = lzofs_storage::shown(word);
        return Err(Failure::usage(format!(
            "{word} is not allowed in the LZOP variable"
        )));
    }
    Ok(read(
        defaults
            .into_iter()
            .chain(arguments.iter().map(AsRef::as_ref)),
    )?)
}

fn may_be_default(word: &OsStr) -> bool {
    read([word].into_iter()).is_ok_and(|matches| {
        let mut refused = NOT_IN_VARIABLE.iter().chain(&["files"]);
        refused.all(|id| last_position(&matches, id).is_none())
    })
}

fn read<'a>(words: impl Iterator<Item = &'a OsStr>) -> Result<ArgMatches, clap::Error> {
    let command = command().bin_name("lzofs lzop").no_binary_name(true);
    command.try_get_matches_from(mark_attached_values(words))
}

/// Where an option was last given, for those of which the later one wins.
pub fn last_position(matches: &ArgMatches, id: &str) -> Option<usize> {
    let is_given = matches.value_source(id) == Some(ValueSource::CommandLine);
    matches.indices_of(id).filter(|_| is_given)?.next_back()
}

/// Puts `=` before the value that is attached to a short option. Without it, clap would give a
/// bare `-p` the next word, and drop the `=` of `-o=x`.
fn mark_attached_values<'a>(mut words: impl Iterator<Item = &'a OsStr>) -> Vec<OsString> {
    let mut marked = Vec::new();
    while let Some(word) = words.next() {
        let mut word = word.as_bytes().to_vec();
        let untouched = match &word[..] {
            b"--" => usize::MAX,
            [b'-', b'-', ..] => {
                let is_abbreviated = |long: &&str| long.as_bytes().starts_with(&word);
                LONG_WITH_VALUE.iter().any(is_abbreviated).into()
            }
            [b'-', ..] => match word.iter().position(|letter| b"oSp".contains(letter)) {
                Some(at) if at + 1 == word.len() && word[at] != b'p' => 1,
                Some(at) => {
                    word.insert(at + 1, b'=');
                    0
                }
                None => 0,
            },
            _ => 0,
        };
        marked.push(OsString::from_vec(word));
        marked.extend(words.by_ref().take(untouched).map(OsStr::to_owned));
    }
    marked
}
