//! Which keys can be asked for, and the little else that all clients share.

use std::io::ErrorKind;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Scheme, Url, is_valid_name};

/// Longer than any storage allows.
pub const MAX_KEY: usize = 8000;

/// The path within a site, with no slash at either end. A web URL is a site with one file.
pub fn key_of(url: &Url) -> Result<&str> {
    if url.scheme == Scheme::Web {
        let address = url.with_secrets().split(['?', '#']).next();
        let name = address.and_then(|address| address.split('/').skip(3).last());
        return Ok(name.filter(|name| is_usable(name)).unwrap_or("download"));
    }
    let key = url.authority_and_key().1;
    if key.is_empty() {
        return Ok(key);
    }
    let key = key.strip_suffix('/').unwrap_or(key);
    match key.len() <= MAX_KEY && key.split('/').all(is_usable) {
        true => Ok(key),
        false => Err(unusable_key()),
    }
}

/// `object_store` cannot ask for a key with a control character.
pub fn is_usable(name: &str) -> bool {
    is_valid_name(name.as_bytes()) && !name.contains(|c: char| c == '/' || c.is_ascii_control())
}

/// Of the environment. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn unusable_key() -> Error {
    invalid("the key has a name that is empty, too long, . or .., or holds a control character")
}

pub fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

pub fn absent() -> Error {
    rustix::io::Errno::NOENT.into()
}

pub fn taken() -> Error {
    rustix::io::Errno::EXIST.into()
}
