//! The little XML that must be handled before `object_store` sees it.

use std::fmt::Write;

use lzofs_format::error::Error;
use quick_xml::escape::unescape;

use crate::backend::{Attempt, Fault};

/// The text of the first element of a name.
pub fn element(xml: &str, name: &str) -> Option<String> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(unescape(rest.split_once('<')?.0).ok()?.into_owned())
}

/// Rewrites each key of a listing in hexadecimal. `object_store` would fail the whole listing for
/// one key like `a//b`, and trim the slash that tells a folder's marker from a file.
pub fn disguise_keys(listing: &str) -> Attempt<String> {
    // Each of these would pass for a shorter listing.
    if !listing.contains("ListBucketResult") && !listing.contains("EnumerationResults") {
        return Err(Fault::passing("the server's reply is not a listing"));
    }
    if listing.contains("<IsTruncated>true<") && !listing.contains("<NextContinuationToken>") {
        return Err(Error::failed("the server cannot continue its listing").into());
    }
    let mut disguised = String::with_capacity(listing.len() * 3 / 2);
    for piece in listing.split_inclusive('<') {
        match piece.split_once('>') {
            Some((name @ ("Key" | "Prefix" | "Name"), text)) => {
                disguised.extend([name, ">"]);
                for byte in text.trim_end_matches('<').bytes() {
                    let _ = write!(disguised, "{byte:02x}");
                }
                disguised.push('<');
            }
            _ => disguised.push_str(piece),
        }
    }
    Ok(disguised)
}

pub fn reveal_key(disguised: &str) -> Option<String> {
    let byte = |at| u8::from_str_radix(disguised.get(at..at + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (0..disguised.len()).step_by(2).map(byte).collect();
    Some(unescape(str::from_utf8(&bytes?).ok()?).ok()?.into_owned())
}
