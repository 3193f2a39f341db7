//! Writing members. The default settings give the subset that both lzop and hadoop-lzo read.

use lzofs_codec::lzo1x::{Compressor, Effort};

use super::header::{self, MAGIC, flag};

pub const END_MARKER: [u8; 4] = [0; 4];

// hadoop-lzo refuses a member that needs a newer lzop than 0x1010, and warns of a newer writer.
const VERSION: u16 = 0x1010;
const LIBRARY_VERSION: u16 = 0x2000;

/// What the checksums of a block cover.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checked {
    Nothing,
    Content,
    ContentAndPayload,
}

/// How the blocks of a member are made.
#[derive(Clone, Copy)]
pub struct Packing {
    /// From 1 to 9, as in lzop.
    pub level: u8,
    pub checked: Checked,
    /// In place of Adler-32.
    pub uses_crc32: bool,
    /// The stride of the byte delta; 0 is none.
    pub filter: u8,
}

impl Default for Packing {
    fn default() -> Self {
        Self {
            level: 3,
            checked: Checked::Content,
            uses_crc32: false,
            filter: 0,
        }
    }
}

/// What a header says about where the content came from.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    /// Left out if it is longer than 255 bytes.
    pub name: &'a [u8],
    pub mode: u32,
    pub mtime: u64,
    pub flags: u32,
}

impl Label<'_> {
    /// With no mode, lzop gives the content that of the compressed file.
    pub const PIPE: Self = Self {
        name: b"",
        mode: 0,
        mtime: 0,
        flags: flag::STDIN,
    };
}

impl Packing {
    pub fn effort(self) -> Effort {
        match self.level {
            7.. => Effort::Best(self.level),
            _ => Effort::Fast,
        }
    }

    pub fn header(self, label: Label<'_>) -> Vec<u8> {
        let name = if label.name.len() > 255 {
            &[]
        } else {
            label.name
        };
        let flags = self.flags() | label.flags;
        let version_needed: u16 = match flags {
            _ if flags & (flag::HEADER_CRC32 | flag::PATH) != 0 => 0x1001,
            _ if flags & flag::FILTER != 0 => 0x0950,
            _ => 0x0940,
        };
        let method_and_level = match self.level {
            1 => [2, 1],
            7.. => [3, self.level],
            _ => [1, 5],
        };
        let filter = u32::from(self.filter).to_be_bytes();
        let fields = [
            &VERSION.to_be_bytes()[..],
            &LIBRARY_VERSION.to_be_bytes(),
            &version_needed.to_be_bytes(),
            &method_and_level,
            &flags.to_be_bytes(),
            if self.filter == 0 { &[] } else { &filter },
            &label.mode.to_be_bytes(),
            &(label.mtime as u32).to_be_bytes(),
            &((label.mtime >> 32) as u32).to_be_bytes(),
            &[name.len() as u8],
            name,
        ]
        .concat();
        [&MAGIC[..], &fields, &self.checksum(&fields)].concat()
    }

    fn flags(self) -> u32 {
        let (of_header, of_content, of_payload) = match self.uses_crc32 {
            true => (flag::HEADER_CRC32, 0x100, 0x200),
            false => (0, 0x1, 0x2),
        };
        let of_blocks = match self.checked {
            Checked::Nothing => 0,
            Checked::Content => of_content,
            Checked::ContentAndPayload => of_content | of_payload,
        };
        let filter = if self.filter == 0 { 0 } else { flag::FILTER };
        flag::UNIX | of_header | of_blocks | filter
    }

    fn checksum(self, bytes: &[u8]) -> [u8; 4] {
        header::checksum(self.uses_crc32, bytes).to_be_bytes()
    }
}

/// Makes blocks, and keeps its working memory between them.
pub struct Packer {
    packing: Packing,
    compressor: Compressor,
    filtered: Vec<u8>,
}

impl Packer {
    pub fn new(packing: Packing) -> Self {
        Self {
            packing,
            compressor: Compressor::new(packing.effort()),
            filtered: Vec::new(),
        }
    }

    /// Replaces `frame` with the block for `content`, which must not be empty.
    pub fn pack(&mut self, content: &[u8], frame: &mut Vec<u8>) {
        let packing = self.packing;
        let filtered = match usize::from(packing.filter) {
            0 => content,
            stride => {
                let (first, later) = content.split_at(stride.min(content.len()));
                let deltas = std::iter::zip(later, content).map(|(a, b)| a.wrapping_sub(*b));
                first.clone_into(&mut self.filtered);
                self.filtered.extend(deltas);
                &self.filtered
            }
        };
        let compressed = self.compressor.compress(filtered);
        let is_stored = compressed.len() >= content.len();
        let payload = if is_stored { filtered } else { compressed };
        frame.clear();
        frame.extend((content.len() as u32).to_be_bytes());
        frame.extend((payload.len() as u32).to_be_bytes());
        if packing.checked != Checked::Nothing {
            frame.extend(packing.checksum(content));
        }
        if packing.checked == Checked::ContentAndPayload && !is_stored {
            frame.extend(packing.checksum(payload));
        }
        frame.extend_from_slice(payload);
    }
}
