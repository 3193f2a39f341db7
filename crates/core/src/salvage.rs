//! Salvage of a source. The ordinary stream reads it on all cores for as long as it is sound.

use std::io::Read;
use std::sync::Arc;

use lzofs_format::Pipe;
use lzofs_format::error::Error;
use lzofs_format::salvage::{Salvage, Saved};

use crate::client::{Client, Source};
use crate::read::stream::{Event, Frames, ObjectReader, decompress};
use crate::read::{PagedFile, Reading};

/// Gives all that can be saved to `sink`, in order.
pub fn of_source<E: From<Error> + Send>(
    client: &Client,
    source: &Source,
    mut sink: impl FnMut(Saved<'_>) -> Result<(), E> + Send,
) -> Result<Salvage, E> {
    let object = source.unpaged.with_holes_as_zeros();
    let object = object.unwrap_or_else(|| Arc::clone(&source.unpaged));
    if !object.profile().can_seek {
        return of_pipe(object.read_through()?, sink);
    }
    let object = PagedFile::wrap(&object, &client.engine, Reading::Anywhere);
    let mut salvage = Salvage::default();
    let frames = Frames::new(ObjectReader::new(Arc::clone(&object), 0));
    let frames = frames.of_file(source.name(), &*object);
    let streamed = decompress(
        frames,
        || {},
        client.settings.threads,
        |event| {
            match event {
                Event::Member(header) => {
                    header.iter().for_each(|header| salvage.pass_header(header))
                }
                Event::Block(frame, content) => {
                    salvage.pass_block(frame);
                    sink(Saved::Content(content)).map_err(Stop::Sink)?;
                }
            }
            Ok(())
        },
    );
    let damage = match streamed {
        Ok(summary) => summary.ending.damage().cloned(),
        Err(Stop::Read(Error::Damaged(damage))) => Some(damage),
        Err(Stop::Read(error)) => return Err(error.into()),
        Err(Stop::Sink(error)) => return Err(error),
    };
    if let Some(damage) = damage {
        let offset = salvage.take_over(damage.offset);
        let mut rest = Pipe::new(ObjectReader::new(object, offset));
        rest.start_at(offset);
        salvage.finish(&mut rest, sink)?;
    }
    Ok(salvage)
}

/// The same for bytes that can be read only once, on one core.
pub fn of_pipe<E: From<Error>>(
    input: impl Read,
    sink: impl FnMut(Saved<'_>) -> Result<(), E>,
) -> Result<Salvage, E> {
    let mut salvage = Salvage::default();
    salvage.finish(&mut Pipe::new(input), sink)?;
    Ok(salvage)
}

enum Stop<E> {
    Read(Error),
    Sink(E),
}

impl<E> From<Error> for Stop<E> {
    fn from(error: Error) -> Self {
        Self::Read(error)
    }
}
