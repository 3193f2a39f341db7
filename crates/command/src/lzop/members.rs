//! What decompressing, testing and listing share: where each member would go, and how a file ends.

use lzofs_format::Ending;
use lzofs_format::lzop::{Header, flag};

use super::input::Input;
use super::log::Log;
use super::names;
use super::options::{Mode, Options, Stored};
use super::output_name::OutputName;
use crate::failure::Failure;

const NOT_LZOP: &str = "not an lzop file";

/// The members of one input so far.
pub struct Members<'a> {
    input: &'a Input<'a>,
    options: &'a Options,
    pub count: usize,
    has_warned: bool,
}

pub struct Member {
    pub header: Header,
    pub place: OutputName,
    /// Why it cannot be written there.
    pub obstacle: Option<&'static str>,
}

/// Of one member, or of several.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    /// Of the payloads, without any framing.
    pub packed: u64,
    pub content: u64,
}

impl Member {
    /// The mode that standard input had says nothing about its content.
    pub fn mode(&self) -> Option<u32> {
        Some(self.header.mode).filter(|&mode| mode != 0 && self.header.flags & flag::STDIN == 0)
    }

    pub fn mtime(&self) -> Option<i64> {
        i64::try_from(self.header.mtime)
            .ok()
            .filter(|&time| time != 0)
    }
}

impl<'a> Members<'a> {
    pub fn new(input: &'a Input<'a>, options: &'a Options) -> Self {
        Self {
            input,
            options,
            count: 0,
            has_warned: false,
        }
    }

    pub fn next(&mut self, header: Option<Header>, log: &mut Log<'_>) -> Result<Member, Failure> {
        let (input, options) = (self.input, self.options);
        let failed = Failure::about(input.name());
        let header = header.ok_or_else(|| {
            failed("not an lzop file; `lzofs cat` reads Hadoop's LzoCodec framing")
        })?;
        self.count += 1;
        let is_multipart = self.count > 1 || header.flags & flag::MULTIPART != 0;
        let names_each = !options.joins_outputs();
        let stored = names::stored_path(&header, options.stored == Stored::Path)
            .filter(|_| is_multipart || options.stored != Stored::Unused);
        if is_multipart && names_each && stored.is_none() && options.mode != Mode::Test {
            return Err(failed(
                "multipart archive, but no name is stored; use -o or -c",
            ));
        }
        let is_expected =
            options.stored != Stored::Unused && (names_each || options.mode == Mode::Test);
        if is_multipart && !is_expected && !std::mem::replace(&mut self.has_warned, true) {
            let warning = match names_each && options.mode != Mode::Test {
                true => "multipart archive -- restoring file names",
                false => "this is a multipart archive (try option '-N')",
            };
            log.warn(input.name(), warning);
        }
        let (name, obstacle) = match (stored, input.file_name()) {
            (Some(path), _) if names::stays_inside(&path) => (path, None),
            (Some(path), _) => (path, Some("its stored name leads out of the output folder")),
            (None, Some(name)) => match names::without_suffix(name, options.suffix.as_deref()) {
                Some(plain) if names::stays_inside(plain.as_ref()) => (plain.into(), None),
                _ => (
                    names::joined(name, ".raw").into(),
                    (options.force < 2).then_some("unknown suffix -- ignored"),
                ),
            },
            (None, None) => (
                "<unknown>".into(),
                Some("the output has no name; use -N or -o"),
            ),
        };
        Ok(Member {
            header,
            place: match names_each {
                true => input.place_for(name, options),
                false => OutputName::Joint,
            },
            obstacle: obstacle.filter(|_| names_each),
        })
    }

    /// Returns whether the input is certain to have held no more.
    pub fn end(&self, ending: &Ending, log: &mut Log<'_>) -> Result<bool, Failure> {
        let name = self.input.name();
        match ending {
            Ending::Damaged { damage, .. } => Err(Failure::about(name)(damage.without_advice())),
            _ if self.count == 0 => Err(Failure::about(name)(NOT_LZOP)),
            // Tapes and disks are padded.
            Ending::Clean | Ending::Zeros { .. } => Ok(true),
            Ending::Garbage { .. } => {
                log.warn(name, ending.warnings(1).concat());
                Ok(false)
            }
            // lzop fails over neither, and scripts go by its exit codes.
            Ending::Suspect { damage, .. } => {
                log.warn(name, damage.without_advice());
                Ok(false)
            }
        }
    }
}
