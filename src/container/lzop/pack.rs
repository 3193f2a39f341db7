//! Writing, in the subset that both lzop and hadoop-lzo read.

use std::io;

use super::header::MAGIC;

pub const END_MARKER: [u8; 4] = [0; 4];

// hadoop-lzo refuses a member that needs a newer lzop than 0x1010, and warns of a newer writer.
const VERSION: u16 = 0x1010;
const LIBRARY_VERSION: u16 = 0x2000;
const VERSION_NEEDED: u16 = 0x0940;
const METHOD_LZO1X_1: u8 = 1;
const LEVEL: u8 = 5;
const FLAGS_UNIX_ADLER32: u32 = 0x0300_0001;

/// A header that announces an Adler-32 of each block. A name past 255 bytes is left out.
pub fn member_header(name: &[u8], mode: u32, mtime: u64) -> Vec<u8> {
    let name = if name.len() > 255 { &[] } else { name };
    let fields = [
        &VERSION.to_be_bytes()[..],
        &LIBRARY_VERSION.to_be_bytes(),
        &VERSION_NEEDED.to_be_bytes(),
        &[METHOD_LZO1X_1, LEVEL],
        &FLAGS_UNIX_ADLER32.to_be_bytes(),
        &mode.to_be_bytes(),
        &(mtime as u32).to_be_bytes(),
        &((mtime >> 32) as u32).to_be_bytes(),
        &[name.len() as u8],
        name,
    ]
    .concat();
    let checksum = simd_adler32::adler32(&fields.as_slice());
    [&MAGIC[..], &fields, &checksum.to_be_bytes()].concat()
}

/// A compressor with its working memory.
pub struct Packer(Box<minilzo_rs::LZO>);

impl Packer {
    pub fn new() -> io::Result<Self> {
        let compressor = minilzo_rs::LZO::init().map_err(io::Error::other)?;
        Ok(Self(Box::new(compressor)))
    }

    /// Replaces `frame` with the block for `data`, which must not be empty.
    pub fn pack(&mut self, data: &[u8], frame: &mut Vec<u8>) -> io::Result<()> {
        let compressed = self.0.compress(data).map_err(io::Error::other)?;
        let payload = if compressed.len() < data.len() {
            &compressed
        } else {
            data
        };
        frame.clear();
        frame.extend((data.len() as u32).to_be_bytes());
        frame.extend((payload.len() as u32).to_be_bytes());
        frame.extend(simd_adler32::adler32(&data).to_be_bytes());
        frame.extend_from_slice(payload);
        Ok(())
    }
}
