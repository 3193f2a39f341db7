//! A member's header.

use crate::Format;

pub const MAGIC: [u8; 9] = *b"\x89LZO\x00\r\n\x1a\n";

/// The limit on a header's extra field, which no known writer fills.
const MAX_EXTRA_FIELD: usize = 1 << 20;

const OLDEST_VERSION: u16 = 0x0900;
const FIRST_LONG_HEADER: u16 = 0x0940;
const NEWEST_KNOWN_VERSION: u16 = 0x1040;

/// The bits of [`Header::flags`], apart from those that announce the checksums of blocks.
pub mod flag {
    pub const STDIN: u32 = 0x4;
    pub const STDOUT: u32 = 0x8;
    pub const EXTRA_FIELD: u32 = 0x40;
    pub const MULTIPART: u32 = 0x400;
    pub const FILTER: u32 = 0x800;
    pub const HEADER_CRC32: u32 = 0x1000;
    /// The name has folders in it.
    pub const PATH: u32 = 0x2000;
    pub const RESERVED: u32 = 0x000F_C000;
    pub const UNIX: u32 = 0x0300_0000;
}

pub(super) fn checksum(is_crc32: bool, bytes: &[u8]) -> u32 {
    match is_crc32 {
        true => crc32fast::hash(bytes),
        false => simd_adler32::adler32(&bytes),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: u16,
    pub library_version: u16,
    pub version_needed: u16,
    pub method: u8,
    pub level: Option<u8>,
    pub flags: u32,
    pub format: Format,
    pub mode: u32,
    pub mtime: u64,
    pub name: Vec<u8>,
    /// Bytes from the magic to the first block.
    pub len: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    #[error("the file ends inside a header")]
    Incomplete { needed: usize },
    #[error("the header's checksum is wrong")]
    Checksum,
    #[error("written by lzop version {0:#06x}, which predates the format")]
    TooOld(u16),
    #[error("needs lzop version {0:#06x}, but the newest known is 0x1040")]
    TooNew(u16),
    #[error("unknown compression method {0}")]
    Method(u8),
    #[error("reserved header flags {0:#x} are set")]
    Reserved(u32),
    #[error("unknown filter {0}")]
    Filter(u32),
    #[error("the header's extra field of {0} bytes is past the limit of 1 MiB")]
    ExtraField(usize),
}

struct Fields<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Fields<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8], HeaderError> {
        let needed = self.at + len;
        let field = self.bytes.get(self.at..needed);
        self.at = needed;
        field.ok_or(HeaderError::Incomplete { needed })
    }

    fn number(&mut self, len: usize) -> Result<u32, HeaderError> {
        let digits = self.take(len)?.iter();
        Ok(digits.fold(0, |number, &digit| number << 8 | u32::from(digit)))
    }

    fn number_if(&mut self, present: bool, len: usize) -> Result<Option<u32>, HeaderError> {
        present.then(|| self.number(len)).transpose()
    }

    /// Reads the checksum that covers everything from `start` to itself.
    fn verify_since(&mut self, start: usize, flags: u32) -> Result<(), HeaderError> {
        let covered = &self.bytes[start..self.at];
        let actual = checksum(flags & flag::HEADER_CRC32 != 0, covered);
        if self.number(4)? != actual {
            return Err(HeaderError::Checksum);
        }
        Ok(())
    }
}

impl Header {
    /// Parses the header at the start of `bytes`, whose magic the caller has checked.
    pub fn parse(bytes: &[u8]) -> Result<Self, HeaderError> {
        let mut fields = Fields {
            bytes,
            at: MAGIC.len(),
        };
        let version = fields.number(2)? as u16;
        if version < OLDEST_VERSION {
            return Err(HeaderError::TooOld(version));
        }
        let long = version >= FIRST_LONG_HEADER;
        let library_version = fields.number(2)? as u16;
        let needed = fields.number_if(long, 2)?.unwrap_or(0) as u16;
        let method = fields.number(1)? as u8;
        let level = fields.number_if(long, 1)?.map(|level| level as u8);
        let flags = fields.number(4)?;
        let filter = fields.number_if(flags & flag::FILTER != 0, 4)?.unwrap_or(0);
        let mode = fields.number(4)?;
        let mtime_low = fields.number(4)?;
        let mtime_high = fields.number_if(long, 4)?.unwrap_or(0);
        let name_len = fields.number(1)?;
        let name = fields.take(name_len as usize)?.to_vec();
        fields.verify_since(MAGIC.len(), flags)?;

        if needed > NEWEST_KNOWN_VERSION {
            return Err(HeaderError::TooNew(needed));
        }
        if !(1..=3).contains(&method) {
            return Err(HeaderError::Method(method));
        }
        if flags & flag::RESERVED != 0 {
            return Err(HeaderError::Reserved(flags & flag::RESERVED));
        }
        let format = Format::new(flags, filter).ok_or(HeaderError::Filter(filter))?;
        if flags & flag::EXTRA_FIELD != 0 {
            let start = fields.at;
            let len = fields.number(4)? as usize;
            if len > MAX_EXTRA_FIELD {
                return Err(HeaderError::ExtraField(len));
            }
            fields.take(len)?;
            fields.verify_since(start, flags)?;
        }
        Ok(Self {
            version,
            library_version,
            version_needed: needed,
            method,
            level,
            flags,
            format,
            mode,
            mtime: u64::from(mtime_high) << 32 | u64::from(mtime_low),
            name,
            len: fields.at,
        })
    }

    /// The features in use that hadoop-lzo does not implement.
    pub fn refused_by_hadoop(&self) -> impl Iterator<Item = &'static str> {
        let features = [
            (self.flags & flag::FILTER != 0, "a filter"),
            (self.flags & flag::MULTIPART != 0, "the multipart flag"),
            (self.level.is_none(), "the header of lzop before 0.94"),
        ];
        features
            .into_iter()
            .filter_map(|(is_used, name)| is_used.then_some(name))
    }
}
