//! Compressed bytes from standard input or another pipe.

use std::path::Path;

use lzofs_core::read::stream::{self, Event, Frames, Summary};
use lzofs_format::Ending;
use lzofs_format::error::{Error, Outcome, Result};
use lzofs_storage::local::StoppableInput;

/// Gives each good block to `sink`, and says how the input ended.
pub fn decompress<E: From<Error> + Send>(
    path: &Path,
    threads: usize,
    mut sink: impl FnMut(Event<'_>) -> std::result::Result<(), E> + Send,
) -> std::result::Result<Summary, E> {
    let input = StoppableInput::open(path).map_err(Error::from)?;
    let mut summary = stream::decompress(Frames::new(&input), || input.stop(), threads, &mut sink)?;
    refuse_if_empty(&input, summary.members, &mut summary.ending)?;
    Ok(summary)
}

/// An empty pipe is what a failed download looks like. A file of zero bytes is only odd.
pub fn refuse_if_empty(input: &StoppableInput, members: usize, ending: &mut Ending) -> Result<()> {
    if members == 0 && *ending == Ending::Clean && !input.file.metadata()?.is_file() {
        let cause = "the pipe is empty; the command that feeds it may have failed";
        *ending = Ending::damaged(Outcome::Unreadable, 0, cause);
    }
    Ok(())
}
