//! LZO1X, one block at a time: bytes in, bytes out. `docs/decoder.md` describes the format and the
//! design.

#[forbid(unsafe_code)]
mod blend;
mod careful;
#[forbid(unsafe_code)]
mod compress;
mod cpu;
#[forbid(unsafe_code)]
mod fast;
#[cfg(test)]
mod guard_tests;
mod lane;
mod parse;
mod plan;
pub mod reference;
mod steps;
#[cfg(target_arch = "x86_64")]
#[forbid(unsafe_code)]
mod steps_avx2;
#[cfg(test)]
mod test_streams;
#[cfg(test)]
mod tests;
mod width;

pub use compress::{Compressor, Effort};
pub use cpu::{Decoder, decoders};

use crate::{DecodeError, Job};

/// Decodes any number of blocks, as [`decode`] would. A bad job does not affect the others.
pub fn decode_batch(jobs: &mut [Job<'_>]) {
    (cpu::CHOSEN)(jobs);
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
