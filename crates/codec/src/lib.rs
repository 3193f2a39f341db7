//! One compressed block: bytes in, bytes out. Everything above knows a compression method only as
//! a [`Codec`]. The unsafe code of the decoder lives here.

mod job;
mod lz4;
pub mod lzo1x;
mod snappy;

pub use job::{DecodeError, Job};

use std::ops::RangeInclusive;

/// How many blocks [`Codec::decode_batch`] likes to get at once.
pub const LANES: usize = 2;

/// How the payload of a block is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codec {
    #[default]
    Lzo1x,
    /// Raw, as in Hadoop's chunks, with none of Snappy's own framing.
    Snappy,
    /// A raw block, with none of LZ4's own framing.
    Lz4,
}

impl Codec {
    /// The length of the longest [`end_marker`](Self::end_marker).
    pub const MAX_END_MARKER: usize = 3;

    pub fn name(self) -> &'static str {
        match self {
            Self::Lzo1x => "LZO1X",
            Self::Snappy => "Snappy",
            Self::Lz4 => "LZ4",
        }
    }

    /// The last bytes of every stream. They help to find where a block ends, where there are any.
    pub fn end_marker(self) -> &'static [u8] {
        match self {
            Self::Lzo1x => b"\x11\x00\x00",
            Self::Snappy | Self::Lz4 => b"",
        }
    }

    /// Whether a stream can end where `bytes` do.
    pub fn can_end(self, bytes: &[u8]) -> bool {
        bytes.ends_with(self.end_marker())
    }

    /// How long the stream for `decoded_len` bytes, one or more, can be.
    pub fn stream_lens(self, decoded_len: usize) -> RangeInclusive<usize> {
        match self {
            Self::Lzo1x => 5..=decoded_len + decoded_len / 16 + 67,
            Self::Snappy => 3..=decoded_len + decoded_len / 6 + 32,
            Self::Lz4 => 2..=decoded_len + decoded_len / 255 + 16,
        }
    }

    /// The one output length for which `stream` can decode.
    pub fn decoded_len(self, stream: &[u8]) -> Result<usize, DecodeError> {
        match self {
            Self::Lzo1x => lzo1x::decoded_len(stream),
            Self::Snappy => snappy::decoded_len(stream),
            Self::Lz4 => lz4::decoded_len(stream),
        }
    }

    /// Each job's input must fill its output exactly. A bad job does not affect the others.
    pub fn decode_batch(self, jobs: &mut [Job<'_>]) {
        let decode = match self {
            Self::Lzo1x => return lzo1x::decode_batch(jobs),
            Self::Snappy => snappy::decode,
            Self::Lz4 => lz4::decode,
        };
        for job in jobs {
            job.result = decode(job.input, job.output);
        }
    }
}
