//! Turning a file's bytes into UTF-8, before anything looks for a delimiter in them.

use std::str::FromStr;

use encoding_rs::{DecoderResult, UTF_8};

use crate::error::quoted;
use crate::{BadValues, Problem};

pub const NOT_TEXT: &str =
    r#"Name the file's encoding, or pass bad_values="null" to replace such bytes"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Standard(&'static encoding_rs::Encoding),
    /// The web's standard takes this name for windows-1252. Java and Python do not.
    Latin1,
}

impl Default for Encoding {
    fn default() -> Self {
        Self::Standard(UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let dashed = name.to_ascii_lowercase().replace('_', "-");
        let label = match dashed.replace('-', "").as_str() {
            "latin1" | "l1" | "iso88591" => return Ok(Self::Latin1),
            // Python's names that the web's standard lacks, or gives to another encoding.
            "ascii" | "usascii" | "utf8sig" => "utf-8",
            "utf16" | "utf16le" => "utf-16le",
            "utf16be" => "utf-16be",
            "cp932" => "shift-jis",
            "cp936" => "gbk",
            "cp949" => "euc-kr",
            _ => &dashed,
        };
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        (found.map(Self::Standard)).ok_or("expected a name such as utf-8, latin-1, cp1252 or gbk")
    }
}

pub enum Transcoder {
    Standard(encoding_rs::Decoder),
    Latin1,
}

impl Encoding {
    /// How many bytes `transcoder` needs.
    pub(super) const HEAD: usize = 4;

    /// For a file that starts with `head`, whose byte-order mark wins and is taken off. UTF-8 that
    /// `may_hold_binary` fields gets none: it is checked later, when its fields are known.
    pub(super) fn transcoder(
        self,
        head: &mut Vec<u8>,
        may_hold_binary: bool,
    ) -> Result<Option<Transcoder>, Problem> {
        if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
            return Err(Problem::new("it is UTF-32", "Convert it to UTF-8 first"));
        }
        let marked = encoding_rs::Encoding::for_bom(head);
        head.drain(..marked.map_or(0, |(_, len)| len));
        Ok(
            match marked.map_or(self, |(found, _)| Self::Standard(found)) {
                Self::Standard(encoding) if encoding == UTF_8 && may_hold_binary => None,
                Self::Standard(encoding) => Some(Transcoder::Standard(
                    encoding.new_decoder_without_bom_handling(),
                )),
                Self::Latin1 => Some(Transcoder::Latin1),
            },
        )
    }
}

impl Transcoder {
    /// Adds the UTF-8 of `bytes` to `text`. Returns how many bad sequences it replaced.
    pub fn push(
        &mut self,
        mut bytes: &[u8],
        is_last: bool,
        bad_values: BadValues,
        text: &mut Vec<u8>,
    ) -> Result<u64, Problem> {
        let Self::Standard(decoder) = self else {
            text.extend_from_slice(encoding_rs::mem::decode_latin1(bytes).as_bytes());
            return Ok(0);
        };
        let (mut replaced, mut piece) = (0, [0; 4096]);
        loop {
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut piece, is_last);
            text.extend_from_slice(&piece[..written]);
            match result {
                DecoderResult::InputEmpty => return Ok(replaced),
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(len, after) if bad_values == BadValues::Error => {
                    let bad = &bytes[read.saturating_sub(usize::from(len + after))..read];
                    let what = format!("{} is not {}", quoted(bad), decoder.encoding().name());
                    return Err(Problem::new(what, NOT_TEXT));
                }
                DecoderResult::Malformed(..) => {
                    text.extend_from_slice("\u{fffd}".as_bytes());
                    replaced += 1;
                }
            }
            bytes = &bytes[read..];
        }
    }
}
