//! LZO1X, one block at a time: bytes in, bytes out. `docs/decoder.md` describes the format and the
//! design.

mod careful;
#[forbid(unsafe_code)]
mod compress;
mod cpu;
mod fast;
mod parse;
mod plan;
#[cfg(any(test, feature = "internals"))]
pub mod reference;
#[cfg(test)]
mod test_streams;
#[cfg(test)]
mod tests;

pub use compress::{Compressor, Effort};
#[cfg(feature = "internals")]
pub use cpu::{Decoder, decoders};

/// Why a stream does not decode to the expected length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the compressed data ends early")]
    InputEndsEarly,
    #[error("the compressed data has bytes after its end marker")]
    BytesAfterEnd,
    #[error("the compressed data decodes to too many bytes")]
    TooManyBytes,
    #[error("the compressed data decodes to too few bytes")]
    TooFewBytes,
    #[error("a match points before the start of the block")]
    MatchBeforeStart,
}

/// How many blocks [`decode_batch`] likes to get at once.
pub const LANES: usize = 2;

/// One block for [`decode_batch`].
pub struct Job<'a> {
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub result: Result<(), DecodeError>,
}

impl<'a> Job<'a> {
    /// The result starts as an error, so a job that never ran cannot pass for a decoded one.
    pub fn new(input: &'a [u8], output: &'a mut [u8]) -> Self {
        Self {
            input,
            output,
            result: Err(DecodeError::TooFewBytes),
        }
    }
}

/// Decodes any number of blocks, as [`decode`] would. A bad job does not affect the others.
pub fn decode_batch(jobs: &mut [Job<'_>]) {
    if let Some((_, fastest)) = cpu::decoders().next() {
        fastest(jobs);
    }
}

/// Decodes one block, which must fill `output` exactly.
///
/// Success overwrites all of `output`. After an error it may still hold its earlier bytes, moved
/// about, and must not be shown to anyone.
pub fn decode(input: &[u8], output: &mut [u8]) -> Result<(), DecodeError> {
    let mut jobs = [Job::new(input, output)];
    decode_batch(&mut jobs);
    jobs[0].result
}

/// The one output length for which [`decode`] accepts `input`, found without decoding.
pub fn decoded_len(input: &[u8]) -> Result<usize, DecodeError> {
    let mut parser = parse::Parser::new(input);
    let mut len = parser.opening_literals()?.len();
    while let Some(found) = parser.next_match()? {
        if found.distance > len {
            return Err(DecodeError::MatchBeforeStart);
        }
        let literals = parser.literals(found.trailing)?;
        len = len
            .checked_add(found.len)
            .and_then(|len| len.checked_add(literals.len()))
            .ok_or(DecodeError::TooManyBytes)?;
    }
    Ok(len)
}
