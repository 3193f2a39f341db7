//! The values of the options that the commands and Python share.

use std::num::NonZeroU64;

use globset::{GlobBuilder, GlobMatcher};

use crate::split::{Escape, Quote};

/// `None` cuts at blocks.
#[derive(Clone, Copy)]
pub struct Delimiter(pub Option<u8>);

/// Of threads or connections.
pub fn count(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=1024).contains(count));
    count.ok_or_else(|| "expected a number from 1 to 1024".into())
}

pub fn size(text: &str) -> Result<u64, String> {
    let unit_at = text
        .find(|c: char| !c.is_ascii_digit())
        .unwrap_or(text.len());
    let (digits, unit) = text.split_at(unit_at);
    let shift = match unit.trim_start().to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let bytes = shift.and_then(|shift| digits.parse::<u64>().ok()?.checked_mul(1 << shift));
    bytes.ok_or_else(|| "expected a whole number of bytes, or a size such as 64M or 1GiB".into())
}

pub fn positive_size(text: &str) -> Result<NonZeroU64, String> {
    NonZeroU64::new(size(text)?).ok_or_else(|| "the size must be above zero".into())
}

/// `0x01`, or as Hive and Spark spell a byte: `\001`, `\u0001`, `\t`, `\n` or `\r`.
fn spelled_byte(text: &str) -> Option<u8> {
    let text = text.to_ascii_lowercase();
    let (digits, radix) = match text.as_bytes() {
        br"\t" => return Some(b'\t'),
        br"\n" => return Some(b'\n'),
        br"\r" => return Some(b'\r'),
        [b'0', b'x', ..] | [b'\\', b'u', b'0', b'0', b'0'..=b'7', _] => (&text[2..], 16),
        [b'\\', b'0'..=b'3', _, _] => (&text[1..], 8),
        _ => return None,
    };
    u8::from_str_radix(digits, radix).ok()
}

pub fn delimiter(text: &str) -> Result<Delimiter, String> {
    Ok(Delimiter(match text.to_ascii_lowercase().as_str() {
        "lf" => Some(b'\n'),
        "cr" => Some(b'\r'),
        "nul" => Some(0),
        "none" => None,
        other => Some(spelled_byte(other).ok_or("expected lf, cr, nul, 0xNN or none")?),
    }))
}

pub fn character(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" => Ok(b'\t'),
        b"backslash" => Ok(b'\\'),
        &[byte] => Ok(byte),
        _ => spelled_byte(text)
            .ok_or_else(|| "expected one ASCII character, tab, backslash or 0xNN".into()),
    }
}

pub fn escape(text: &str) -> Result<Escape, String> {
    let is_only_in_quotes = text == "quoted-backslash";
    let byte = character(if is_only_in_quotes { "backslash" } else { text });
    let hint = |_| "expected one ASCII character, backslash, quoted-backslash or 0xNN";
    Ok(Escape {
        byte: Some(byte.map_err(hint)?),
        is_only_in_quotes,
    })
}

pub fn quote(text: &str) -> Result<Quote, String> {
    match text.as_bytes() {
        b"none" => Ok(Quote::Ignored),
        b"double" => Ok(Quote::Followed(b'"')),
        b"single" => Ok(Quote::Followed(b'\'')),
        [b',' | b';' | b'\t' | b'|'] => Err("that character separates fields".into()),
        &[byte] => Ok(Quote::Followed(byte)),
        _ => Err("expected double, single, none or one ASCII character".into()),
    }
}

pub fn glob(text: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(text)
        .literal_separator(true)
        .build()?
        .compile_matcher())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_powers_of_1024_in_any_spelling() {
        for text in ["64M", "64MiB", "64mb", "64m", "65536K", "67108864"] {
            assert_eq!(size(text), Ok(64 << 20), "{text}");
        }
        for text in ["", "M", "-1", "1.5G", "64X", "99999999999T"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn delimiters_are_named_or_in_hex() {
        let parsed = ["lf", "cr", "nul", "0x1E", "none"].map(|text| delimiter(text).unwrap().0);
        assert_eq!(parsed, [Some(10), Some(13), Some(0), Some(0x1e), None]);
        let spelled = [r"\001", r"\u0001", r"\t", r"\174"].map(|text| character(text).unwrap());
        assert_eq!(spelled, *b"\x01\x01\t|");
        assert!(delimiter("0x100").is_err() && delimiter("crlf").is_err());
    }
}
