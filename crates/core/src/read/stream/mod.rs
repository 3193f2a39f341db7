//! Decoding from start to end with no block map: pipes, and files that a scan would cost more
//! than it saves.

mod blocks;

mod frames;
mod object_reader;
mod solid;

pub use blocks::{Blocks, Decoders};
pub use frames::{CrcCheck, Frames, Summary};
pub use object_reader::ObjectReader;
pub use solid::SolidReader;

use std::io::Read;

use lzofs_codec::LANES;
use lzofs_format::Frame;
use lzofs_format::error::Error;
use lzofs_format::lzop::Header;
use lzofs_threads::ordered_pipeline;

use self::frames::{Piece, unpack};
use super::memory::Memory;

/// For all blocks in flight. One block may pass it.
const BUDGET: usize = 96 << 20;

pub enum Event<'a> {
    /// Hadoop's container has no header.
    Member(Option<Header>),
    Block(Frame, &'a [u8]),
}

/// Gives each member and each good block to `sink`, in order, and stops at the first block that is
/// not. It then calls `stop_input`, which must end a read that is waiting.
///
/// Unlike [`Blocks`], this never holds a decoded block back while it waits for input. But any
/// thread may read, so a library, which must read on its caller's thread, cannot use it.
pub fn decompress<E: From<Error> + Send>(
    mut frames: Frames<impl Read + Send>,
    stop_input: impl Fn() + Sync,
    threads: usize,
    mut sink: impl FnMut(Event<'_>) -> Result<(), E> + Send,
) -> Result<Summary, E> {
    let memory = Memory::new(BUDGET);
    let mut first = Vec::new();
    frames.fill(&memory, &mut first, LANES)?;
    ordered_pipeline(
        // A small input starts no thread.
        if frames.has_ended { 1 } else { threads },
        |batch: &mut Vec<Piece>| {
            batch.append(&mut first);
            Ok(!batch.is_empty() || frames.fill(&memory, batch, LANES)?)
        },
        || |batch: &mut Vec<Piece>| unpack(batch),
        |batch| {
            batch.drain(..).try_for_each(|piece| match piece {
                Piece::Member(header) => sink(Event::Member(header)),
                Piece::Block(block) => sink(Event::Block(block.frame, &block.content()?)),
            })
        },
        stop_input,
    )?;
    Ok(frames.summary)
}
