//! Decompressing and testing.

use lzofs_core::read::stream::{self, Event, Frames};
use lzofs_format::STANDARD_BLOCK;
use lzofs_format::error::Error;
use lzofs_storage::local::Attributes;

use super::input::Input;
use super::members::{Member, Members};
use super::options::Mode;
use super::{Run, label};
use crate::failure::Failure;

/// Below this size, even asking how many cores there are costs more than they could save.
const SMALL_INPUT: u64 = STANDARD_BLOCK as u64 / 8;

enum Stop {
    Read(Error),
    Other(Failure),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Read(error)
    }
}

impl Run<'_> {
    pub(super) fn expand(&mut self, input: &Input<'_>) -> Result<(), Failure> {
        let errors_before = self.log.errors;
        let mut members = Members::new(input, self.options);
        // `None` while a member is skipped.
        let mut current: Option<Member> = None;
        let threads = match input.as_file() {
            Some(file) if file.size() < SMALL_INPUT => 1,
            _ => self.options.threads.count(),
        };
        let mut sink = |event: Event<'_>| match event {
            Event::Member(header) => {
                self.end_member(input, current.take())?;
                let member = members.next(header, &mut self.log)?;
                current = self.begin_member(input, member)?;
                Ok(())
            }
            Event::Block(_, content) => {
                let written = self.outputs.write(content);
                written.map_err(|error| self.outputs.failure(error))
            }
        };
        let frames = Frames::new(&input.source);
        let stop = || input.source.stop();
        let summary = stream::decompress(frames, stop, threads, |event| {
            sink(event).map_err(Stop::Other)
        })
        .map_err(|stop| match stop {
            Stop::Read(error) => Failure::about(input.name())(error),
            Stop::Other(failure) => failure,
        })?;
        let is_complete = members.end(&summary.ending, &mut self.log)?;
        self.end_member(input, current)?;
        self.members += members.count;
        if is_complete && self.log.errors == errors_before {
            self.outputs.release(input, &mut self.log);
        }
        Ok(())
    }

    /// A member that cannot be written is skipped, since later ones may go elsewhere.
    fn begin_member(
        &mut self,
        input: &Input<'_>,
        member: Member,
    ) -> Result<Option<Member>, Failure> {
        if self.options.mode == Mode::Test {
            return Ok(Some(member));
        }
        let attributes = self.attributes(input, &member);
        let begun = match member.obstacle {
            Some(obstacle) => Err(Failure::about(input.name())(obstacle)),
            None => self.outputs.begin_member(input, &member.place, attributes),
        };
        match begun {
            Ok(()) => {
                self.announce("decompressing", input, &member.place);
                Ok(Some(member))
            }
            Err(failure) if self.options.joins_outputs() => Err(failure),
            Err(failure) => {
                self.log.fail(failure);
                let (from, to) = (label(input.name()), label(&member.place.path(self.options)));
                self.log.note(1, format_args!("skipping {from} [{to}]"));
                Ok(None)
            }
        }
    }

    fn end_member(&mut self, input: &Input<'_>, member: Option<Member>) -> Result<(), Failure> {
        if let Some(member) = member.filter(|_| self.options.mode == Mode::Test) {
            let content = match self.options.verbosity {
                3.. => format!(" [{}]", label(&member.place.path(self.options))),
                _ => String::new(),
            };
            self.log.note(
                1,
                format_args!("testing {}{content} OK", label(input.name())),
            );
        }
        self.outputs.end_member()
    }

    /// What a header does not give comes from the compressed file.
    fn attributes(&self, input: &Input<'_>, member: &Member) -> Attributes {
        let file = input.as_file();
        let mode = member.mode().filter(|_| self.options.restores_mode);
        let mtime = member.mtime().filter(|_| self.options.restores_time);
        let times = match (mtime, file) {
            (Some(mtime), _) => Some((mtime, mtime)),
            (None, file) => file
                .map(|file| (file.atime.0, file.version.mtime.0))
                .filter(|times| times.1 != 0),
        };
        Attributes {
            mode: mode.or(file.map(|file| file.mode)),
            user_and_group: input.path.map(|_| (input.status.uid, input.status.gid)),
            atime_and_mtime: times.map(|(atime, mtime)| ((atime, 0), (mtime, 0))),
        }
    }
}
