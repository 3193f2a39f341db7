//! gzip, bzip2, zstd, zlib and LZ4's frames, each by its crate.
//!
//! Such a file is one or more members, as `cat` joins them. The crates decode one member each, and
//! this module goes on to the next, so that no rows are lost after the first. It also sorts their
//! errors into damage and failures of the storage.

use std::fmt::Display;
use std::io::{self, BufRead, ErrorKind, Read};
use std::ops::Range;

use bzip2::bufread::BzDecoder;
use flate2::bufread::{GzDecoder, ZlibDecoder};
use lzofs_format::AlignedBytes;
use lzofs_format::error::{Damage, Error, Outcome};
use lzofs_format::sniff::SolidCodec;
use ruzstd::decoding::errors::FrameDecoderError;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

const BUFFER: usize = 64 << 10;

/// The stored bytes, with what a decoder does not report about reading them.
struct Stored<R> {
    reader: R,
    buffer: AlignedBytes,
    unread: Range<usize>,
    offset: u64,
    has_ended: bool,
    failure: Option<Error>,
}

impl<R: Read> BufRead for Stored<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            match self.reader.read(&mut self.buffer) {
                Ok(len) => (self.unread, self.has_ended) = (0..len, len == 0),
                Err(error) => return Err(self.failure.insert(error.into()).clone().into()),
            }
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn consume(&mut self, len: usize) {
        self.offset += len as u64;
        self.unread.start += len;
    }
}

impl<R: Read> Read for Stored<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(into)?;
        self.consume(len);
        Ok(len)
    }
}

impl<R: Read> Stored<R> {
    /// What a decoder's error means.
    fn explain(&self, codec: SolidCodec, error: &dyn Display) -> io::Error {
        let (outcome, cause) = match self.has_ended {
            true => (
                Outcome::Truncated,
                format!("the {} stream is cut", codec.name()),
            ),
            false => (
                Outcome::Corrupt,
                format!("bad {} stream: {error}", codec.name()),
            ),
        };
        let damage = Damage::new(outcome, self.offset, cause).into();
        self.failure.clone().unwrap_or(damage).into()
    }

    /// Passes the zeros with which a tape or `dd` has padded the file, if they come next. Zeros
    /// that other bytes follow stand in place of a member.
    fn skip_padding(&mut self) -> io::Result<()> {
        let start = self.offset;
        loop {
            let bytes = self.fill_buf()?;
            let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
            match (zeros, bytes.is_empty()) {
                (0, false) if self.offset > start => {
                    let cause = "zeros stand in place of a member";
                    return Err(Error::from(Damage::new(Outcome::Corrupt, start, cause)).into());
                }
                (0, _) => return Ok(()),
                _ => self.consume(zeros),
            }
        }
    }

    /// Passes a frame of zstd or LZ4 that holds no content, if one comes next. No other frame starts
    /// with the first byte of its magic.
    fn skip_frame(&mut self) -> io::Result<bool> {
        if !matches!(self.fill_buf()?, [0x50..=0x5f, ..]) {
            return Ok(false);
        }
        let mut header = [0; 8];
        self.read_exact(&mut header)?;
        let [_, 0x2a, 0x4d, 0x18, len @ ..] = header else {
            return Err(io::Error::other("unknown magic"));
        };
        let len = u32::from_le_bytes(len).into();
        match io::copy(&mut self.take(len), &mut io::sink())? == len {
            true => Ok(true),
            false => Err(ErrorKind::UnexpectedEof.into()),
        }
    }
}

/// The decoder of one member, which gives the stored bytes back at its end.
enum Member<R: Read> {
    Gzip(GzDecoder<Stored<R>>),
    Zlib(ZlibDecoder<Stored<R>>),
    Bzip2(BzDecoder<Stored<R>>),
    Lz4(lz4_flex::frame::FrameDecoder<Stored<R>>),
    Zstd(Stored<R>, Box<FrameDecoder>),
}

impl<R: Read> Member<R> {
    fn start(codec: SolidCodec, mut stored: Stored<R>) -> io::Result<Self> {
        Ok(match codec {
            SolidCodec::Gzip => Self::Gzip(GzDecoder::new(stored)),
            SolidCodec::Zlib => Self::Zlib(ZlibDecoder::new(stored)),
            SolidCodec::Bzip2 => Self::Bzip2(BzDecoder::new(stored)),
            SolidCodec::Lz4Frames => Self::Lz4(lz4_flex::frame::FrameDecoder::new(stored)),
            SolidCodec::Zstd => {
                let mut decoder = Box::new(FrameDecoder::new());
                let started = decoder.init(&mut stored);
                started.map_err(|error| match error {
                    FrameDecoderError::WindowSizeTooBig { requested, max } => {
                        let cause = format!(
                            "its zstd window of {} MiB is past the limit of {} MiB; compress it \
                             with --long=27 at most",
                            requested.div_ceil(1 << 20),
                            max >> 20
                        );
                        Error::from(Damage::new(Outcome::Unreadable, stored.offset, cause)).into()
                    }
                    error => stored.explain(codec, &error),
                })?;
                Self::Zstd(stored, decoder)
            }
        })
    }

    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(into),
            Self::Zlib(decoder) => decoder.read(into),
            Self::Bzip2(decoder) => decoder.read(into),
            Self::Lz4(decoder) => decoder.read(into),
            Self::Zstd(stored, decoder) => read_zstd(stored, decoder, into),
        }
    }

    fn into_stored(self) -> Stored<R> {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Zlib(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Lz4(decoder) => decoder.into_inner(),
            Self::Zstd(stored, _) => stored,
        }
    }
}

/// `ruzstd` computes a frame's checksum, but leaves it to its caller to compare.
fn read_zstd(
    mut stored: impl Read,
    decoder: &mut FrameDecoder,
    into: &mut [u8],
) -> io::Result<usize> {
    while decoder.can_collect() == 0 && !decoder.is_finished() {
        let decoded = decoder.decode_blocks(&mut stored, BlockDecodingStrategy::UptoBlocks(1));
        decoded.map_err(io::Error::other)?;
    }
    let (len, stated) = (decoder.read(into)?, decoder.get_checksum_from_data());
    match len == 0 && stated.is_some() && stated != decoder.get_calculated_checksum() {
        true => Err(io::Error::other("the frame's checksum is wrong")),
        false => Ok(len),
    }
}

/// The content of all members. Must not be read again after an error.
pub struct SolidReader<R: Read> {
    codec: SolidCodec,
    /// Between two members.
    stored: Option<Stored<R>>,
    member: Option<Member<R>>,
}

impl<R: Read> SolidReader<R> {
    pub fn new(codec: SolidCodec, bytes: R) -> Self {
        let stored = Stored {
            reader: bytes,
            buffer: AlignedBytes::zeroed(BUFFER),
            unread: 0..0,
            offset: 0,
            has_ended: false,
            failure: None,
        };
        Self {
            codec,
            stored: Some(stored),
            member: None,
        }
    }

    /// `None` at the end of the file.
    fn next_member(&mut self) -> io::Result<Option<Member<R>>> {
        let Some(mut stored) = self.stored.take() else {
            return Ok(None);
        };
        while matches!(self.codec, SolidCodec::Zstd | SolidCodec::Lz4Frames)
            && (stored.skip_frame()).map_err(|error| stored.explain(self.codec, &error))?
        {}
        // As their own programs do. A file of nothing but zeros has lost its content.
        if matches!(self.codec, SolidCodec::Gzip | SolidCodec::Bzip2) && stored.offset > 0 {
            stored.skip_padding()?;
        }
        match stored.fill_buf()? {
            [] => Ok(None),
            _ => Member::start(self.codec, stored).map(Some),
        }
    }
}

impl<R: Read> Read for SolidReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while !into.is_empty() {
            if self.member.is_none() {
                self.member = self.next_member()?;
            }
            let Some(member) = &mut self.member else {
                break;
            };
            let read = member.read(into);
            if let Ok(len @ 1..) = read {
                return Ok(len);
            }
            self.stored = self.member.take().map(Member::into_stored);
            if let (Err(error), Some(stored)) = (read, &self.stored) {
                return Err(stored.explain(self.codec, &error));
            }
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;
    use crate::testing::text;

    fn member(codec: SolidCodec, content: &[u8]) -> Vec<u8> {
        let (mut file, level) = (Vec::new(), flate2::Compression::fast());
        match codec {
            SolidCodec::Gzip => flate2::write::GzEncoder::new(&mut file, level).write_all(content),
            SolidCodec::Zlib => {
                flate2::write::ZlibEncoder::new(&mut file, level).write_all(content)
            }
            SolidCodec::Bzip2 => {
                bzip2::write::BzEncoder::new(&mut file, bzip2::Compression::fast())
                    .write_all(content)
            }
            SolidCodec::Lz4Frames => {
                let info = lz4_flex::frame::FrameInfo::new().content_checksum(true);
                let encoder = lz4_flex::frame::FrameEncoder::with_frame_info(info, &mut file);
                encoder.auto_finish().write_all(content)
            }
            SolidCodec::Zstd => {
                file.write_all(&compress_to_vec(content, CompressionLevel::Fastest))
            }
        }
        .unwrap();
        file
    }

    fn read(codec: SolidCodec, file: impl Read) -> Result<Vec<u8>, Error> {
        let mut content = Vec::new();
        SolidReader::new(codec, file).read_to_end(&mut content)?;
        Ok(content)
    }

    struct Failing;

    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(Error::Changed.into())
        }
    }

    #[test]
    fn every_member_is_read_and_no_damage_passes() {
        use SolidCodec::*;
        let content = text(1, 600);
        for codec in [Gzip, Bzip2, Zstd, Zlib, Lz4Frames] {
            let first = member(codec, &content[..200]);
            let file = [first.clone(), member(codec, &content[200..])].concat();
            assert_eq!(read(codec, &file[..]).unwrap(), content, "{codec:?}");
            for at in (1..file.len()).filter(|&at| at != first.len()) {
                let cut = read(codec, &file[..at]);
                let is_truncated = matches!(&cut, Err(Error::Damaged(damage)) if damage.outcome == Outcome::Truncated);
                assert!(is_truncated, "{codec:?} cut at {at}: {cut:?}");
                let failed = read(codec, file[..at].chain(Failing));
                assert!(matches!(failed, Err(Error::Changed)), "{codec:?} at {at}");
                let mut flipped = file.clone();
                flipped[at] ^= 0x10;
                match read(codec, &flipped[..]) {
                    Ok(bytes) => assert_eq!(bytes, content, "{codec:?} flipped at {at}"),
                    Err(error) => assert!(matches!(error, Error::Damaged(_))),
                }
            }
        }
    }

    #[test]
    fn zeros_are_padding_only_at_the_end() {
        for codec in [SolidCodec::Gzip, SolidCodec::Bzip2] {
            let (member, zeros) = (member(codec, b"row\n"), vec![0; 3 * BUFFER]);
            let padded = [&member[..], &zeros].concat();
            assert_eq!(read(codec, &padded[..]).unwrap(), b"row\n");
            for damaged in [zeros, padded.repeat(2)] {
                assert!(matches!(read(codec, &damaged[..]), Err(Error::Damaged(_))));
            }
        }
    }

    #[test]
    fn a_zstd_window_past_the_limit_is_no_corruption() {
        let header_of_long_31 = b"\x28\xb5\x2f\xfd\x04\xa8\x01\0\0";
        let error = read(SolidCodec::Zstd, &header_of_long_31[..]).unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with("unreadable"), "{message}");
        assert!(message.contains("2048 MiB is past the limit of 128 MiB"));
    }

    #[test]
    fn skippable_frames_are_passed() {
        for codec in [SolidCodec::Zstd, SolidCodec::Lz4Frames] {
            let pair = [
                b"\x50\x2a\x4d\x18\x02\0\0\0ab",
                &member(codec, b"row\n")[..],
            ]
            .concat();
            assert_eq!(read(codec, &pair.repeat(2)[..]).unwrap(), b"row\nrow\n");
        }
    }
}
