//! How a file's content is stored, as its name and its first bytes say.
//!
//! A file that is opened by itself must be in blocks, so that a wrong file is an error. A table's file
//! may also be plain text, or solid, as gzip is.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use lzofs_codec::Codec;
use lzofs_format::Walker;
use lzofs_format::error::{Damage, Error, Outcome};
use lzofs_format::lzop::MAGIC;
use lzofs_format::sniff::{self, SolidCodec};
use lzofs_storage::is_volume_name;

use crate::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// lzop's container, or Hadoop's with this codec.
    Blocks(Codec),
    Text,
    /// It has no blocks that decode alone, so it is one part and cannot be scanned.
    Solid(SolidCodec),
}

const SOLID_SUFFIXES: [(&[u8], SolidCodec); 4] = [
    (b".gz", SolidCodec::Gzip),
    (b".bz2", SolidCodec::Bzip2),
    (b".zst", SolidCodec::Zstd),
    (b".deflate", SolidCodec::Zlib),
];

pub const CODEC_SUFFIXES: [(&[u8], Codec); 2] =
    [(b".snappy", Codec::Snappy), (b".lz4", Codec::Lz4)];

/// The codec other than LZO that Hadoop picks for this name.
pub fn hadoop_codec(name: &[u8]) -> Option<Codec> {
    let known = CODEC_SUFFIXES.iter().find(|known| name.ends_with(known.0));
    known.map(|known| known.1)
}

pub fn without_codec_suffix(name: &[u8]) -> Option<&[u8]> {
    CODEC_SUFFIXES
        .iter()
        .find_map(|known| name.strip_suffix(known.0))
}

/// A name without the suffix of any codec.
pub fn plain_name(name: &[u8]) -> Vec<u8> {
    let solid = || {
        SOLID_SUFFIXES
            .iter()
            .find_map(|known| name.strip_suffix(known.0))
    };
    let other = || {
        without_codec_suffix(name)
            .or_else(solid)
            .unwrap_or(name)
            .to_vec()
    };
    names::plain_name(name).unwrap_or_else(other)
}

impl Compression {
    pub const LZO: Self = Self::Blocks(Codec::Lzo1x);

    /// Hadoop's container does not name its codec, so the suffix picks it, as in Hadoop.
    pub fn of_name(name: &[u8]) -> Self {
        Self::Blocks(hadoop_codec(name).unwrap_or_default())
    }

    /// Fails with the name of a format that holds no text.
    pub fn in_table(name: &[u8], head: &[u8]) -> Result<Self, &'static str> {
        if let Some(format) = sniff::binary_table_format(head) {
            return Err(format);
        }
        let by_suffix = SOLID_SUFFIXES.iter().find(|known| name.ends_with(known.0));
        let is_in_blocks = head.starts_with(&MAGIC)
            || names::is_source_name_in_any_case(name)
            // A piece from the middle of a set may look like text.
            || is_volume_name(OsStr::from_bytes(name));
        match SolidCodec::of(head).or(by_suffix.map(|known| known.1)) {
            _ if is_in_blocks => Ok(Self::of_name(name)),
            Some(codec) => Ok(Self::Solid(codec)),
            None if hadoop_codec(name).is_some() => Ok(Self::of_name(name)),
            None => sniff::other_than_text(head).map_or(Ok(Self::Text), Err),
        }
    }

    pub fn is_solid(self) -> bool {
        matches!(self, Self::Solid(_))
    }

    /// In zstd and LZ4 they are optional.
    pub fn always_has_checksums(self) -> bool {
        use SolidCodec::{Bzip2, Gzip, Zlib};
        matches!(self, Self::Solid(Gzip | Bzip2 | Zlib))
    }

    /// The walk from the start of the file or, for a solid one, of what it decodes to.
    pub fn walker(self) -> Walker {
        match self {
            Self::Blocks(codec) => Walker::AtStart(codec),
            Self::Text | Self::Solid(_) => Walker::plain(),
        }
    }
}

/// The error for a table's file of a `format` that holds no text.
pub fn refusal(format: &str) -> Error {
    let advice = match format {
        sniff::LZO_SEQUENCE_FILE => "Hadoop reads it with the lzofs jar",
        _ => "exclude it to read the rest",
    };
    let cause = format!("it is {format}, which lzofs does not read; {advice}");
    Damage::new(Outcome::Unreadable, 0, cause).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_may_start_with_the_letters_of_a_magic() {
        for text in [
            "ORCA,1\n",
            "PAR1,x\n",
            "BZh9,1\n",
            "Obj\x01a\n",
            "RCF\x01b\n",
            "SEQ\x01c\n",
        ] {
            assert_eq!(
                Compression::in_table(b"a", text.as_bytes()),
                Ok(Compression::Text)
            );
        }
        assert_eq!(
            Compression::in_table(b"a", b"caf\xe9\0\n"),
            Ok(Compression::Text)
        );
    }

    #[test]
    fn what_is_not_text_is_named() {
        let noise = Vec::from_iter((0..512_u32).map(|at| (at * 97 + 130) as u8));
        for (head, format) in [
            (&b"ORC\x11\0\0\n\x06\x12\x04"[..], "ORC"),
            (b"PAR1\x15\x04\x15\x10", "Parquet"),
            (b"Obj\x01\x04\x16avro.schema", "Avro"),
            (b"RCF\x01\x01\0\0\0\x01", "an RCFile"),
            (
                b"SEQ\x06\x19org.apache.hadoop.io.Text\0",
                "a Hadoop SequenceFile",
            ),
            (b"\xfd7zXZ\0", "xz"),
            (&noise, "binary data"),
        ] {
            assert_eq!(Compression::in_table(b"000000_0", head), Err(format));
        }
        assert!(
            Compression::in_table(b"a.snappy.tmp", b"\0\0\0\x05\0\0\0\x07\x05\x10hello").is_err()
        );
    }
}
