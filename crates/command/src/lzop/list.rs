//! `-l`, `--ls` and `--info`, in lzop's columns. They read the framing and decode nothing.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use lzofs_format::lzop::Header;
use lzofs_format::{Pipe, Step, Walker, error};

use super::input::Input;
use super::members::{Member, Members, Sizes};
use super::options::Style;
use super::{Run, label, names};
use crate::failure::Failure;

const TITLE: &str = "method      compressed  uncompr. ratio uncompressed_name";
const DATED_TITLE: &str = "\
Method         Length    Packed  Ratio     Date    Time   Name
------         ------    ------  -----     ----    ----   ----";
const DATED_RULE: &str = "              -------   -------  -----                    ----";

/// In seconds. `ls` gives the time of day, in place of the year, from this long ago.
const HALF_A_YEAR: i64 = 180 * 24 * 3600;
const CLOCK_SKEW: i64 = 3600;

impl Sizes {
    fn columns(self, style: Style, method: &str) -> String {
        let (first, second) = match style {
            Style::Plain => (self.packed, self.content),
            _ => (self.content, self.packed),
        };
        let permille = (u128::from(self.packed) * 1000 + u128::from(self.content / 2))
            .checked_div(self.content.into())
            .unwrap_or(0);
        format!(
            "{method:11} {first:9} {second:9} {:3}.{}%",
            permille / 10,
            permille % 10
        )
    }
}

/// Lets a walk pass over the payloads without reading them.
struct Seeking<'a> {
    file: &'a File,
    size: u64,
    buffer: Vec<u8>,
}

impl lzofs_format::Input for Seeking<'_> {
    fn peek(&mut self, offset: u64, len: usize) -> error::Result<&[u8]> {
        let len = self.size.saturating_sub(offset).min(len as u64);
        self.buffer.resize(len as usize, 0);
        self.file.read_exact_at(&mut self.buffer, offset)?;
        Ok(&self.buffer)
    }

    fn reaches(&mut self, end: u64) -> error::Result<bool> {
        Ok(end <= self.size)
    }
}

impl Run<'_> {
    pub(super) fn list(&mut self, input: &Input<'_>, style: Style) -> Result<(), Failure> {
        if input.path.is_none() {
            return self.walk(input, style, Pipe::new(&input.source));
        }
        let bytes = Seeking {
            file: &input.source.file,
            size: input.status.size(),
            buffer: Vec::new(),
        };
        self.walk(input, style, bytes)
    }

    fn walk(
        &mut self,
        input: &Input<'_>,
        style: Style,
        mut bytes: impl lzofs_format::Input,
    ) -> Result<(), Failure> {
        let (mut members, mut walker) = (Members::new(input, self.options), Walker::default());
        let mut current: Option<(Member, Sizes)> = None;
        loop {
            match walker
                .step(&mut bytes)
                .map_err(Failure::about(input.name()))?
            {
                Step::Member(_, header) => {
                    self.print_member(input, style, current.take())?;
                    current = Some((members.next(header, &mut self.log)?, Sizes::default()));
                }
                Step::Block { offset, frame, .. } => {
                    bytes.release_before(offset);
                    if let Some((_, sizes)) = &mut current {
                        sizes.packed += frame.payload_len as u64;
                        sizes.content += frame.decoded_len as u64;
                    }
                }
                Step::End(ending) => {
                    members.end(&ending, &mut self.log)?;
                    return self.print_member(input, style, current);
                }
            }
        }
    }

    fn print_member(
        &mut self,
        input: &Input<'_>,
        style: Style,
        member: Option<(Member, Sizes)>,
    ) -> Result<(), Failure> {
        let Some((member, sizes)) = member else {
            return Ok(());
        };
        let title = match style {
            _ if self.members > 0 || self.options.verbosity == 0 => String::new(),
            Style::Plain => format!("{TITLE}\n"),
            Style::Dated => format!("{DATED_TITLE}\n"),
            _ => String::new(),
        };
        self.members += 1;
        self.listed.packed += sizes.packed;
        self.listed.content += sizes.content;
        let (before, after) = around_name(input, style, &member, sizes);
        let name = member.place.path(self.options);
        let name = names::printable(&name);
        print(&[title.as_bytes(), before.as_bytes(), &name, after.as_bytes()].concat())
    }

    pub(super) fn print_totals(&self, style: Style) -> Result<(), Failure> {
        let (sizes, count) = (self.listed.columns(style, ""), self.members);
        let totals = match style {
            _ if count < 2 || self.options.verbosity == 0 => return Ok(()),
            Style::Plain => format!("{sizes} (totals -- {count} files)"),
            Style::Dated => format!("{DATED_RULE}\n{sizes}{:20}{count} files", ""),
            _ => return Ok(()),
        };
        print(totals.as_bytes())
    }
}

fn print(line: &[u8]) -> Result<(), Failure> {
    io::stdout()
        .write_all(&[line, b"\n"].concat())
        .map_err(Failure::of_output)
}

/// What stands before and after a member's name.
fn around_name(input: &Input<'_>, style: Style, member: &Member, sizes: Sizes) -> (String, String) {
    let columns = sizes.columns(style, &method(&member.header));
    let mode = member.mode().unwrap_or(0o644);
    let dated = || format!("{columns}  {:16}  ", local_time(member.mtime(), "%F %R"));
    match style {
        Style::Plain => (format!("{columns} "), String::new()),
        Style::Dated => (dated(), String::new()),
        Style::Info => (dated(), header_fields(member)),
        Style::WithSource => {
            let (time, source) = (local_time(member.mtime(), "%F %T"), label(input.name()));
            (
                format!("{}  {time:19}  {source:20} ", permissions(mode)),
                String::new(),
            )
        }
        Style::Ls {
            marks_programs,
            hides_group,
            quotes,
        } => {
            let [user, group] = match input.path {
                Some(_) => [input.status.uid, input.status.gid].map(|id| id.to_string()),
                None => ["user", "group"].map(String::from),
            };
            let group = if hides_group {
                String::new()
            } else {
                format!("{group:8} ")
            };
            let now = Timestamp::now().as_second();
            let mtime = member.mtime().unwrap_or(now);
            let age = now.saturating_sub(mtime);
            let is_recent = (-CLOCK_SKEW..=HALF_A_YEAR).contains(&age);
            let time = local_time(
                Some(mtime),
                if is_recent { "%b %e %R" } else { "%b %e  %Y" },
            );
            let quote = if quotes { "\"" } else { "" };
            let mark = if marks_programs && mode & 0o111 != 0 {
                "*"
            } else {
                ""
            };
            let (mode, size) = (permissions(mode), sizes.content);
            (
                format!("{mode}   1 {user:8} {group}{size:8} {time:12} {quote}"),
                format!("{quote}{mark}"),
            )
        }
    }
}

fn method(header: &Header) -> String {
    match (header.method, header.level) {
        (1, _) => "LZO1X-1".to_owned(),
        (2, _) => "LZO1X-1(15)".to_owned(),
        (_, Some(level @ 1..=9)) => format!("LZO1X-999/{level}"),
        _ => "LZO1X-999".to_owned(),
    }
}

fn header_fields(member: &Member) -> String {
    let header = &member.header;
    let [writer, library, needed] = [
        header.version,
        header.library_version,
        header.version_needed,
    ]
    .map(|version| format!("{:x}.{:03x}", version >> 12, version & 0xfff));
    let filter = match header.format.filter() {
        0 => String::new(),
        stride => format!("  Fi: {stride:3}"),
    };
    format!(
        "\n   {writer} {library} {needed}  Fl: {:#010x}  Mo: {:012o}  Me: {}/{}  OS: {:2}{filter}",
        header.flags,
        member.mode().unwrap_or(0),
        header.method,
        header.level.unwrap_or(0),
        header.flags >> 24,
    )
}

fn permissions(mode: u32) -> String {
    let bits = (0..10).rev().map(|bit| mode >> bit & 1 == 1);
    let letters = std::iter::zip("-rwxrwxrwx".chars(), bits);
    letters
        .map(|(letter, is_set)| if is_set { letter } else { '-' })
        .collect()
}

/// Empty for a time that is unknown, or past the year 9999.
fn local_time(seconds: Option<i64>, format: &str) -> String {
    let time = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    time.map(|time| {
        time.to_zoned_datetime(TimeZone::system())
            .strftime(format)
            .to_string()
    })
    .unwrap_or_default()
}
