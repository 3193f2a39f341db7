//! One block: its frame, and the way from its payload to verified bytes.

use lzofs_codec::{Codec, DecodeError, Job};

/// The block size that lzop writes, and the largest that it reads.
pub const STANDARD_BLOCK: usize = 256 << 10;
/// The limit on one decompressed block.
pub const MAX_BLOCK: usize = 64 << 20;
/// Hadoop's lengths are signed.
pub const MAX_GROUP: usize = i32::MAX as usize;
/// Two lengths and four checksums.
pub const MAX_FRAME_HEADER: usize = 24;

const MAX_FILTER_STRIDE: u32 = 16;

pub fn be_u32(bytes: &[u8], at: usize) -> Option<u32> {
    let field = bytes.get(at..)?.first_chunk()?;
    Some(u32::from_be_bytes(*field))
}

struct Checksum {
    flag: u32,
    name: &'static str,
    of_payload: bool,
    compute: fn(&[u8]) -> u32,
}

/// In the order in which frames hold them.
const CHECKSUMS: [Checksum; 4] = [
    Checksum {
        flag: 0x1,
        name: "adler32",
        of_payload: false,
        compute: |bytes| simd_adler32::adler32(&bytes),
    },
    Checksum {
        flag: 0x100,
        name: "crc32",
        of_payload: false,
        compute: crc32fast::hash,
    },
    Checksum {
        flag: 0x2,
        name: "compressed-adler32",
        of_payload: true,
        compute: |bytes| simd_adler32::adler32(&bytes),
    },
    Checksum {
        flag: 0x200,
        name: "compressed-crc32",
        of_payload: true,
        compute: crc32fast::hash,
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Lzop,
    /// That of Hadoop's block codecs, as in `.lzo_deflate`, `.snappy` and `.lz4` files.
    Hadoop,
    /// No container at all: plain text, taken as stored blocks with no headers.
    Plain,
}

/// How the blocks of a member are framed and compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    container: Container,
    codec: Codec,
    checksum_flags: u16,
    filter: u8,
}

impl Format {
    pub const PLAIN: Self = Self {
        container: Container::Plain,
        ..Self::hadoop(Codec::Lzo1x)
    };

    pub const fn hadoop(codec: Codec) -> Self {
        Self {
            container: Container::Hadoop,
            codec,
            checksum_flags: 0,
            filter: 0,
        }
    }

    /// From an lzop header; `None` for an unknown filter.
    pub fn new(flags: u32, filter: u32) -> Option<Self> {
        let known = CHECKSUMS.iter().fold(0, |all, sum| all | sum.flag);
        (filter <= MAX_FILTER_STRIDE).then_some(Self {
            container: Container::Lzop,
            codec: Codec::Lzo1x,
            checksum_flags: (flags & known) as u16,
            filter: filter as u8,
        })
    }

    pub fn container(self) -> Container {
        self.container
    }

    pub fn codec(self) -> Codec {
        self.codec
    }

    /// Whether every block has a checksum, stored ones too.
    pub fn has_checksums(self) -> bool {
        self.checksums(true).next().is_some()
    }

    pub fn flags(self) -> u32 {
        self.checksum_flags.into()
    }

    pub fn filter(self) -> u8 {
        self.filter
    }

    pub fn checksum_names(self) -> Vec<&'static str> {
        self.checksums(false).map(|sum| sum.name).collect()
    }

    fn checksums(self, stored: bool) -> impl Iterator<Item = &'static Checksum> {
        CHECKSUMS
            .iter()
            .filter(move |sum| self.flags() & sum.flag != 0 && !(stored && sum.of_payload))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error("a block of {0} bytes is past the limit of 64 MiB")]
    TooLarge(usize),
    #[error("impossible block lengths: {payload} bytes compressed, {decoded} decompressed")]
    Lengths { decoded: usize, payload: usize },
    #[error("the block's {0} checksum is wrong")]
    Checksum(&'static str),
    #[error("bad {} stream: {}", .0.name(), .1)]
    Stream(Codec, DecodeError),
}

/// The lengths of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub format: Format,
    pub decoded_len: usize,
    pub payload_len: usize,
    /// A later chunk of one of Hadoop's groups, which has no total in front of it.
    pub continues_group: bool,
}

impl Frame {
    /// Reads the two length fields at the start of `bytes`; missing ones count as zero.
    pub fn parse(format: Format, bytes: &[u8]) -> Result<Self, BlockError> {
        let frame = Self {
            format,
            decoded_len: be_u32(bytes, 0).unwrap_or(0) as usize,
            payload_len: be_u32(bytes, 4).unwrap_or(0) as usize,
            continues_group: false,
        };
        frame.checked()
    }

    /// The first chunk of one of Hadoop's groups, with the most that it may decode to.
    pub(crate) fn first_of_group(codec: Codec, head: &[u8]) -> Option<Self> {
        let total = be_u32(head, 0)? as usize;
        let frame = Self {
            format: Format::hadoop(codec),
            decoded_len: total.min(MAX_BLOCK),
            payload_len: be_u32(head, 4)? as usize,
            continues_group: false,
        };
        frame.checked().ok().filter(|_| total <= MAX_GROUP)
    }

    pub fn checked(self) -> Result<Self, BlockError> {
        let (decoded, payload) = (self.decoded_len, self.payload_len);
        let possible = match self.format.container {
            Container::Lzop => 1..=decoded,
            // Nothing is stored, so a chunk may grow by as much as its codec allows.
            Container::Hadoop => self.format.codec.stream_lens(decoded),
            Container::Plain => decoded..=decoded,
        };
        match possible.contains(&payload) && decoded > 0 {
            _ if decoded > MAX_BLOCK => Err(BlockError::TooLarge(decoded)),
            true => Ok(self),
            false => Err(BlockError::Lengths { decoded, payload }),
        }
    }

    pub fn is_stored(self) -> bool {
        self.payload_len == self.decoded_len && self.format.container != Container::Hadoop
    }

    pub fn has_checksum(self) -> bool {
        self.format.checksums(self.is_stored()).next().is_some()
    }

    /// Bytes before the payload.
    pub fn header_len(self) -> usize {
        let lengths = match self.format.container {
            Container::Plain => 0,
            _ if self.continues_group => 1,
            _ => 2,
        };
        4 * (lengths + self.format.checksums(self.is_stored()).count())
    }

    /// Bytes that the block takes in the file.
    pub fn total_len(self) -> usize {
        self.header_len() + self.payload_len
    }

    /// Tells a block from one that replaced it: a hash of its lengths, checksums and first bytes.
    pub fn fingerprint(self, bytes: &[u8]) -> u32 {
        // A scan of plain text reads none of it.
        if self.format == Format::PLAIN {
            return 0;
        }
        crc32fast::hash(&bytes[..self.total_len().min(MAX_FRAME_HEADER).min(bytes.len())])
    }

    fn payload(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.header_len()..]
    }

    /// Checks `data` against the frame's checksums of the payload, or of the decoded bytes.
    fn verify(self, bytes: &[u8], of_payload: bool, data: &[u8]) -> Result<(), BlockError> {
        for (position, sum) in self.format.checksums(self.is_stored()).enumerate() {
            if sum.of_payload == of_payload
                && be_u32(bytes, 8 + 4 * position) != Some((sum.compute)(data))
            {
                return Err(BlockError::Checksum(sum.name));
            }
        }
        Ok(())
    }

    fn unfilter_and_verify(self, bytes: &[u8], output: &mut [u8]) -> Result<(), BlockError> {
        let stride = usize::from(self.format.filter);
        if stride != 0 {
            for at in stride..output.len() {
                output[at] = output[at].wrapping_add(output[at - stride]);
            }
        }
        self.verify(bytes, false, output)
    }
}

/// A block to unpack. `bytes` has the frame's total length and `output` its decoded length.
pub struct Unpack<'a> {
    pub frame: Frame,
    pub bytes: &'a [u8],
    pub output: &'a mut [u8],
}

/// Decodes blocks of one file side by side, and verifies every checksum that they carry.
pub fn unpack_batch(blocks: &mut [Unpack<'_>]) -> Vec<Result<(), BlockError>> {
    let codec = blocks.first().map(|block| block.frame.format.codec);
    let codec = codec.unwrap_or_default();
    let mut results = Vec::with_capacity(blocks.len());
    let mut jobs = Vec::with_capacity(blocks.len());
    let mut job_owners = Vec::with_capacity(blocks.len());
    for (position, block) in blocks.iter_mut().enumerate() {
        let payload = block.frame.payload(block.bytes);
        results.push(block.frame.verify(block.bytes, true, payload));
        if block.frame.is_stored() {
            block.output.copy_from_slice(payload);
        } else if results[position].is_ok() {
            jobs.push(Job::new(payload, block.output));
            job_owners.push(position);
        }
    }
    codec.decode_batch(&mut jobs);
    for (job, owner) in jobs.into_iter().zip(job_owners) {
        results[owner] = job.result.map_err(|error| BlockError::Stream(codec, error));
    }
    for (block, result) in blocks.iter_mut().zip(&mut results) {
        *result = result.and_then(|()| block.frame.unfilter_and_verify(block.bytes, block.output));
    }
    results
}

/// For a block that failed to unpack: whether its payload is sound and its length field is not.
///
/// `None` when the payload decodes to another length but no checksum says which is at fault.
pub fn length_is_wrong(frame: Frame, bytes: &[u8]) -> Option<bool> {
    let payload = frame.payload(bytes);
    if frame.verify(bytes, true, payload).is_err() {
        return Some(false);
    }
    let codec = frame.format.codec;
    let true_len = codec
        .decoded_len(payload)
        .ok()
        .filter(|&len| len != frame.decoded_len && len <= MAX_BLOCK);
    let mut checksums = frame.format.checksums(frame.is_stored());
    if checksums.all(|sum| sum.of_payload) {
        return match true_len {
            Some(_) if !frame.has_checksum() => None,
            _ => Some(true_len.is_some()),
        };
    }
    // A stored block with a wrong length looks like a compressed one.
    let mut content = payload.to_vec();
    if let Some(len) = true_len {
        content.resize(len, 0);
        let mut job = [Job::new(payload, &mut content)];
        codec.decode_batch(&mut job);
        if job[0].result.is_err() {
            return Some(false);
        }
    }
    Some(frame.unfilter_and_verify(bytes, &mut content).is_ok())
}
