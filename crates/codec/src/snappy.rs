//! Raw Snappy, by the `snap` crate.

use crate::DecodeError;

/// A stream opens with its decoded length, so nothing else of it is looked at.
pub fn decoded_len(stream: &[u8]) -> Result<usize, DecodeError> {
    // Every byte of that length but the last has its top bit set.
    if stream.iter().all(|byte| byte & 0x80 != 0) {
        return Err(DecodeError::InputEndsEarly);
    }
    snap::raw::decompress_len(stream).map_err(|_| DecodeError::Malformed)
}

pub fn decode(input: &[u8], output: &mut [u8]) -> Result<(), DecodeError> {
    match snap::raw::Decoder::new().decompress(input, output) {
        Ok(len) if len == output.len() => Ok(()),
        Ok(_) | Err(snap::Error::HeaderMismatch { .. }) => Err(DecodeError::TooFewBytes),
        Err(snap::Error::BufferTooSmall { .. }) => Err(DecodeError::TooManyBytes),
        Err(_) => Err(DecodeError::Malformed),
    }
}
