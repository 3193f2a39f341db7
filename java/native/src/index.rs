//! Making a `.lzo.index`, and telling whether one belongs to its file.

use lzofs_format::error::{Error, Result, Tolerance};
use lzofs_format::hadoop_index::{self, Obstacle};
use lzofs_format::{BlockMap, Container, Input, Step, Walker};

use crate::java::Source;
use crate::window::{Stream, Window};

/// The bytes of a `.lzo.index`; `None` for a container that has none.
pub fn make(source: &mut Source<'_, '_>, tolerance: Tolerance) -> Result<Option<Vec<u8>>> {
    let input = &mut Stream(&mut Window::default(), source);
    // An index does not depend on the file's size, which is not known here.
    let (mut map, mut walker) = (BlockMap::empty(0), Walker::default());
    while !map.record(walker.skip(input)?)? {}
    match hadoop_index::check_indexable(&map, tolerance) {
        Ok(()) => Ok(Some(hadoop_index::encode(&map))),
        Err(Obstacle::NotLzop) => Ok(None),
        Err(Obstacle::Damaged(damage)) => Err(damage.into()),
        Err(obstacle) => Err(Error::failed(obstacle)),
    }
}

/// Whether the file's last block starts at `last`. For `None`, whether the file has no block.
pub fn is_last_block(
    source: &mut Source<'_, '_>,
    last: Option<u64>,
    tolerance: Tolerance,
) -> Result<bool> {
    let input = &mut Stream(&mut Window::default(), source);
    let mut walker = Walker::default();
    let format = match walker.skip(input)? {
        Step::Member(format, _) if format.container() == Container::Lzop => format,
        Step::End(ending) => return Ok(last.is_none() && ending.damage().is_none()),
        _ => return Ok(false),
    };
    if let Some(last) = last {
        walker = Walker::at_block(last, format);
        input.release_before(last);
        if !matches!(walker.skip(input)?, Step::Block { offset, .. } if offset == last) {
            return Ok(false);
        }
    }
    Ok(matches!(walker.skip(input)?, Step::End(ending) if ending.loss(tolerance).is_none()))
}
