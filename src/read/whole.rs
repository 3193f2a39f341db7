//! Reading a long range from start to end, as the commands do.

use std::ops::Range;
use std::sync::Arc;

use super::{Engine, Pace, ReadError, Source};

/// Gives `range` to `sink` in order, block by block, up to the first fault.
pub fn for_each_chunk<E: From<ReadError>>(
    engine: &Arc<Engine>,
    source: &Arc<Source>,
    range: Range<u64>,
    mut sink: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let table = &source.content.table;
    let pace = Pace::sequential(range.end);
    let mut position = range.start;
    while position < range.end {
        let Some(index) = source.content.block_at(position).map_err(ReadError::from)? else {
            break;
        };
        let span = table.block(index).content();
        let end = span.end.min(range.end);
        let block = engine.block(source, &pace, index)?;
        sink(&block[(position - span.start) as usize..(end - span.start) as usize])?;
        position = end;
    }
    Ok(())
}
