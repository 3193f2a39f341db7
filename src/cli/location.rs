//! A path or a URL as an argument.

use std::ffi::OsStr;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::error::ErrorKind;
use lzofs_storage::Location;

/// Unlike clap's own parsers, does not repeat a bad value, which may hold a secret.
#[derive(Clone)]
pub struct LocationParser;

impl TypedValueParser for LocationParser {
    type Value = Location;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Location, clap::Error> {
        let text = PathBufValueParser::new().parse_ref(command, arg, value)?;
        let location = Location::parse(text.as_os_str());
        location.map_err(|error| clap::Error::raw(ErrorKind::InvalidValue, format!("{error}\n")))
    }
}
