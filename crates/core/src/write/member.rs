//! Compressing a whole input into one member, on all cores.

use std::io::{self, Read};

use lzofs_format::lzop::{END_MARKER, Label, Packer, Packing};
use lzofs_format::{AlignedBytes, STANDARD_BLOCK};
use lzofs_threads::ordered_pipeline;

/// Writes all of `input` as one member. `sink` gets the header, each block and the end marker,
/// each with the bytes of content that it holds. After a fault, `stop_input` must end a read
/// that is waiting. `threads` is not asked about an input of less than a block.
pub fn write_member(
    packing: Packing,
    label: Label<'_>,
    mut input: impl Read + Send,
    stop_input: impl Fn() + Sync,
    threads: impl FnOnce() -> usize,
    mut sink: impl FnMut(&[u8], usize) -> io::Result<()> + Send,
) -> Result<(), WriteFault> {
    let mut first = Slot::default();
    first.fill(&mut input)?;
    sink(&packing.header(label), 0).map_err(WriteFault::Output)?;
    // A terminal would wait for a second end of input.
    let mut has_ended = first.len < STANDARD_BLOCK;
    let threads = if has_ended { 1 } else { threads() };
    let mut first = Some(first);
    ordered_pipeline(
        threads,
        |slot: &mut Slot| {
            match first.take() {
                Some(first) => *slot = first,
                None if has_ended => return Ok(false),
                None => slot.fill(&mut input)?,
            }
            has_ended = slot.len < STANDARD_BLOCK;
            Ok(slot.len > 0)
        },
        || {
            let mut packer = Packer::new(packing);
            move |slot: &mut Slot| packer.pack(&slot.buffer[..slot.len], &mut slot.frame)
        },
        |slot| sink(&slot.frame, slot.len).map_err(WriteFault::Output),
        stop_input,
    )?;
    sink(&END_MARKER, 0).map_err(WriteFault::Output)
}

/// The side on which writing a member failed.
pub enum WriteFault {
    Input(io::Error),
    Output(io::Error),
}

/// One block on its way.
#[derive(Default)]
struct Slot {
    buffer: AlignedBytes,
    len: usize,
    frame: Vec<u8>,
}

impl Slot {
    /// Unlike `read_to_end`, asks for the whole block at once and clears nothing.
    fn fill(&mut self, input: &mut impl Read) -> Result<(), WriteFault> {
        if self.buffer.is_empty() {
            self.buffer = AlignedBytes::zeroed(STANDARD_BLOCK);
        }
        self.len = 0;
        while self.len < STANDARD_BLOCK {
            match input.read(&mut self.buffer[self.len..]) {
                Ok(0) => break,
                Ok(len) => self.len += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(WriteFault::Input(error)),
            }
        }
        Ok(())
    }
}
