//! Raw LZ4 blocks, by the `lz4_flex` crate.
//!
//! A block is a run of sequences: a token, literals, a two-byte distance and a match. The token holds
//! four bits of each length. The last sequence ends after its literals.

use lz4_flex::block::{DecompressError, decompress_into};

use crate::DecodeError;

const MIN_MATCH: usize = 4;

/// A block does not state its decoded length, and the crate can tell it only by decoding into a
/// buffer that is large enough. This adds up the sequences, and allocates nothing.
pub fn decoded_len(mut stream: &[u8]) -> Result<usize, DecodeError> {
    let mut len = 0;
    loop {
        let token = take(&mut stream, 1)?[0];
        let literals = length(token >> 4, &mut stream)?;
        len += take(&mut stream, literals)?.len();
        if stream.is_empty() {
            return Ok(len);
        }
        let distance = take(&mut stream, 2)?;
        if !(1..=len).contains(&u16::from_le_bytes([distance[0], distance[1]]).into()) {
            return Err(DecodeError::MatchBeforeStart);
        }
        len += MIN_MATCH + length(token & 15, &mut stream)?;
    }
}

fn take<'a>(stream: &mut &'a [u8], len: usize) -> Result<&'a [u8], DecodeError> {
    stream.split_off(..len).ok_or(DecodeError::InputEndsEarly)
}

/// Four bits that are all set go on in bytes, up to the first that is not 255.
fn length(bits: u8, stream: &mut &[u8]) -> Result<usize, DecodeError> {
    let (mut len, mut goes_on) = (usize::from(bits), bits == 15);
    while goes_on {
        let byte = take(stream, 1)?[0];
        (len, goes_on) = (len + usize::from(byte), byte == u8::MAX);
    }
    Ok(len)
}

pub fn decode(input: &[u8], output: &mut [u8]) -> Result<(), DecodeError> {
    match decompress_into(input, output) {
        Ok(len) if len == output.len() => Ok(()),
        Ok(_) => Err(DecodeError::TooFewBytes),
        Err(DecompressError::OutputTooSmall { .. }) => Err(DecodeError::TooManyBytes),
        Err(DecompressError::OffsetOutOfBounds) => Err(DecodeError::MatchBeforeStart),
        Err(_) => Err(DecodeError::Malformed),
    }
}
