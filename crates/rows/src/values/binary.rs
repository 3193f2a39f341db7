//! Binary values, which text holds as base64.

use std::borrow::Cow;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};

/// Takes what Java's decoder does, except that it lets half of the padding pass.
const DECODER: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let is_half_padded = text.ends_with(b"=") && !text.len().is_multiple_of(4);
    DECODER.decode(text).ok().filter(|_| !is_half_padded)
}

/// Hive keeps the bytes of a text that is not base64. But Hive 2.3 also decodes texts that are
/// only nearly so, such as `hello`, which 4.0 keeps. Those are given back.
pub fn as_in_hive(text: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>, Cow<'_, [u8]>> {
    if let Some(bytes) = from_base64(&text) {
        return Ok(bytes.into());
    }
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let is_nearly_base64 = (text.iter()).all(|byte| is_digit(&byte) || b"= \t\r\n".contains(byte));
    let digits = text
        .iter()
        .take_while(|&&byte| byte != b'=')
        .filter(is_digit);
    match is_nearly_base64 && digits.count() >= 2 {
        true => Err(text),
        false => Ok(text),
    }
}
