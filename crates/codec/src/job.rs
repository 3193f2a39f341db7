//! One block to decode, and what can be wrong with it.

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
    #[error("a length or an offset in the compressed data is impossible")]
    Malformed,
}

/// One block for [`Codec::decode_batch`](crate::Codec::decode_batch).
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
